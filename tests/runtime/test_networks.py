from pathlib import Path

import numpy as np
import pytest
import torch

from reid_pipeline.core.geometry import unit
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.checkpoints import load_model
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.reid.model import normalise
from reid_pipeline.reid.slimming import slim
from reid_pipeline.runtime.blueprint import Blueprint
from reid_pipeline.runtime.gpu import GpuNetwork
from reid_pipeline.runtime.sample_photo import sample_crops

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "precision", "least_cosine"),
    [
        ("cpu", "fp32", 0.99999),
        ("cpu", "auto", 0.999),
        ("cpu", "int8", 0.95),
        pytest.param("cuda", "fp32", 0.9999, marks=needs_cuda),
        pytest.param("cuda", "auto", 0.999, marks=needs_cuda),
    ],
)
def test_embeddings_agree_with_pytorch_whatever_the_batch(device, precision, least_cosine):
    model = load_model(resolve_embedder(None))
    crops = sample_crops(5, (model.spec.height, model.spec.width), count=6)
    with torch.no_grad():
        exact = model(normalise(torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2) / 255, model.spec)).numpy()
    embedder = Embedder(None, device, precision)
    together = embedder.embed(crops)
    assert (unit(together) * unit(exact)).sum(1).mean() > least_cosine
    assert np.array_equal(embedder.embed(crops[5:]), together[5:])


@pytest.mark.slow
def test_the_gpu_code_in_half_precision_agrees_with_openvino_even_on_a_cpu():
    embedder = Embedder(None, "cpu", "fp32")
    spec, crops = embedder.spec, sample_crops(5, (embedder.spec.height, embedder.spec.width), count=2)
    blueprint = Blueprint("agw", "", Path(), (spec.height, spec.width), mean=spec.mean, std=spec.std, gpu_batch=2)
    half = GpuNetwork(blueprint, slim(load_model(resolve_embedder(None))), ["cpu"], "fp16").run(crops)
    assert (unit(np.stack(half)) * unit(embedder.embed(crops))).sum(1).min() > 0.9999
