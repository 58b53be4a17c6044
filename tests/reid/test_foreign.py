"""ONNX and OpenVINO embedders that other programs wrote."""

import hashlib
import warnings

import numpy as np
import pytest
import torch
from torch import nn

from reid_pipeline import Embedder, ReidError
from reid_pipeline.core.geometry import unit
from reid_pipeline.reid import catalog
from reid_pipeline.reid.checkpoints import load_model
from reid_pipeline.reid.foreign import fingerprint, foreign_spec
from reid_pipeline.reid.layers import GeM, InstanceBatchNorm, NonLocal
from reid_pipeline.reid.model import normalise
from reid_pipeline.runtime.blueprint import Blueprint, NetworkFile
from reid_pipeline.runtime.gpu import GpuNetwork
from reid_pipeline.runtime.network import torch_module
from reid_pipeline.runtime.openvino_core import core, ov
from reid_pipeline.runtime.sample_photo import sample_crops


def write(module, shape, path):
    onnx = path.with_suffix(".onnx")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), (torch.zeros(shape),), onnx, dynamo=False)
    if path.suffix == ".xml":
        ov.save_model(core().read_model(onnx), path)
    return path


class FromBytes(nn.Module):
    def __init__(self, model, channels_last, bgr):
        super().__init__()
        self.model, self.channels_last, self.bgr = model, channels_last, bgr

    def forward(self, x):
        x = x.permute(0, 3, 1, 2) if self.channels_last else x
        return self.model(normalise((x[:, [2, 1, 0]] if self.bgr else x) / 255, self.model.spec))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "channels_last", "bgr"), [("zoo.xml", False, True), ("keras.onnx", True, False)])
def test_a_network_that_takes_bytes_is_recognised_and_embeds_as_its_source(tmp_path, name, channels_last, bgr):
    source = load_model(catalog.LIGHT_WEIGHTS)
    size = source.spec.height, source.spec.width
    path = write(
        FromBytes(source, channels_last, bgr), (1, *size, 3) if channels_last else (1, 3, *size), tmp_path / name
    )
    crops = sample_crops(3, size, count=3)
    with torch.no_grad():
        expected = source(normalise(torch.tensor(np.stack(crops)).permute(0, 3, 1, 2) / 255, source.spec)).numpy()
    embedder = Embedder(path, "cpu", "fp32")
    assert (unit(embedder.embed(crops)) * unit(expected)).sum(1).min() > 0.999
    assert embedder.embed([]).shape == (0, expected.shape[1])


@pytest.mark.slow
def test_a_network_that_takes_normalised_input_is_left_so(tmp_path):
    source = load_model(catalog.LIGHT_WEIGHTS)
    spec = foreign_spec(write(source, (1, 3, source.spec.height, source.spec.width), tmp_path / "plain.xml"))
    assert (spec.colours, spec.mean, spec.std) == ("rgb", source.spec.mean, source.spec.std)


def test_what_the_user_states_decides_and_makes_it_another_embedder(tmp_path):
    path = write(nn.Sequential(nn.Conv2d(3, 5, 32), nn.Flatten()), (1, 3, 32, 32), tmp_path / "net.onnx")
    plain = fingerprint(path)
    assert plain == hashlib.sha256(path.read_bytes()).hexdigest()
    (tmp_path / "net.input.yaml").write_text("colours: bgr\nmean: [0.5, 0.5, 0.5]\nstd: [0.5, 0.5, 0.5]\n")
    spec = foreign_spec(path)
    assert (spec.colours, spec.mean, spec.height, spec.embedding_width) == ("bgr", (0.5,) * 3, 32, 5)
    assert fingerprint(path) != plain
    (tmp_path / "net.input.yaml").write_text("height: 12\n")
    with pytest.raises(ReidError, match="height"):
        foreign_spec(path)


def test_a_graph_without_its_weights_or_with_other_input_is_refused(tmp_path):
    path = write(nn.Linear(4, 4), (1, 4), tmp_path / "net.xml")
    assert catalog.resolve_embedder(path.with_suffix(".bin")) == path
    with pytest.raises(ReidError, match="three-colour images"):
        foreign_spec(path)
    path.with_suffix(".bin").unlink()
    with pytest.raises(ReidError, match=r"needs its weights beside it, as net\.bin"):
        fingerprint(path)


@pytest.mark.parametrize("name", ["net.onnx", "net.xml"])
def test_the_gpu_path_gives_a_batch_what_the_source_gives(tmp_path, name):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 8, 3, 2, 1), InstanceBatchNorm(8), nn.PReLU(8), nn.MaxPool2d(3, 2, 1), NonLocal(8, 2)]
    layers += [nn.Conv2d(8, 8, 3, groups=4), nn.Sigmoid(), nn.AvgPool2d(2), GeM(3, False), nn.Linear(8, 6)]
    source = nn.Sequential(*layers, nn.BatchNorm1d(6))
    file = NetworkFile(write(source, (1, 3, 48, 32), tmp_path / name), bgr=True)
    blueprint, crops = Blueprint("net", "", file, (48, 32), gpu_batch=4), sample_crops(0, (48, 32), count=3)
    found = GpuNetwork(blueprint, torch_module(blueprint), ["cpu"], "fp32").run(crops)
    expected = source(torch.tensor(np.stack(crops)).flip(3).permute(0, 3, 1, 2) / 255).detach().numpy()
    assert np.stack(found) == pytest.approx(expected, abs=2e-3)


def test_a_network_with_an_unknown_operation_stays_on_the_cpu(tmp_path):
    file = NetworkFile(write(nn.Sequential(nn.Softplus(), nn.Flatten()), (1, 3, 32, 32), tmp_path / "net.onnx"))
    assert torch_module(Blueprint("net", "", file, (32, 32))) is None
