"""Crops in, embeddings out, on any device."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reid_pipeline.errors import ReidError
from reid_pipeline.records import Floats, ModelRecord, Pixels
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.colour import correct_colours
from reid_pipeline.reid.spec import ModelSpec, resize_crop
from reid_pipeline.runtime.network import Blueprint, Network, Quantisation, choose_device, load_network
from reid_pipeline.runtime.sample_photo import sample_crops
from reid_pipeline.runtime.weights import file_sha256, remembered

if TYPE_CHECKING:
    from reid_pipeline.reid.model import ReidModel

# GeM cubes its input and the BNNeck magnifies small differences: neither survives int8.
FLOAT_LAYERS = (".*global_pool.*", ".*bottleneck.*", ".*reduction.*", ".*NL_.*")


class Embedder:
    def __init__(self, name_or_path: str | Path | None = None, device: str = "auto", precision: str = "auto") -> None:
        self._path = resolve_embedder(name_or_path)
        self._sha256 = file_sha256(self._path)
        self._is_onnx = self._path.suffix.lower() == ".onnx"
        self._device = choose_device(device)
        self._precision = precision
        self.spec = ModelSpec.model_validate_json(
            remembered(f"spec {self._path.name} {self._sha256}", partial(_spec_json, self._path, self._is_onnx))
        )
        self._visible = self._load(infrared=False)
        self._infrared = self._load(infrared=True) if self.spec.two_stream else self._visible
        device = "cpu" if self._is_onnx else self._device
        self.record = ModelRecord(
            self._path.name, self._sha256, device, self._visible.precision, two_stream=self.spec.two_stream
        )

    def embed(self, crops: Sequence[Pixels], infrared: bool = False, cameras: Sequence[str] = ()) -> Floats:
        """BNNeck outputs (N, D) of RGB crops of any size. Adapted weights use `cameras`: each crop's camera id.

        They are not scaled to unit length. The BNNeck is affine, so their mean is AGW+: frame features averaged
        before the BNNeck.
        """
        if not len(crops):
            return np.zeros((0, self.spec.embedding_width), np.float32)
        if cameras and not infrared:
            crops = correct_colours(crops, cameras, self.spec.cameras)
        network = self._infrared if infrared else self._visible
        embeddings = np.stack(network.run([resize_crop(crop, self.spec) for crop in crops])).reshape(len(crops), -1)
        if not np.isfinite(embeddings).all():
            raise ReidError(f"{self._path.name} overflows in {network.precision}: use --precision fp32")
        return embeddings

    def _load(self, infrared: bool) -> Network:
        size = (self.spec.height, self.spec.width)
        # int8 costs more than a point of mAP, so it has to be asked for. An ONNX file's fragile layers are unknown.
        quantised = self._precision == "int8" and not self._is_onnx
        blueprint = Blueprint(
            label=self._path.name,
            key=f"slim embedder {self._sha256} {self.spec.model_dump_json()} {infrared}",
            source=self._path if self._is_onnx else partial(_load_module, self._path, infrared),
            size=size,
            mean=self.spec.mean,
            std=self.spec.std,
            quantisation=Quantisation(partial(sample_crops, size=size), FLOAT_LAYERS) if quantised else None,
            cpu_batch=1 if self._is_onnx else 2,  # An ONNX file may be fixed at one image.
            gpu_batch=64,
            replayable=True,
        )
        return load_network(blueprint, self._device, self._precision)


def _spec_json(path: Path, is_onnx: bool) -> str:
    return (_onnx_spec(path) if is_onnx else _load_module(path, False).spec).model_dump_json()


def _load_module(path: Path, infrared: bool) -> ReidModel:
    from reid_pipeline.reid.checkpoints import load_model
    from reid_pipeline.reid.slimming import slim

    model = slim(load_model(path))
    model.set_submodule("stem", model.stem_for(infrared))
    return model


def _onnx_spec(path: Path) -> ModelSpec:
    """A file from `models export` carries its spec. Others are taken to want ImageNet-normalised RGB."""
    import openvino as ov

    from reid_pipeline.runtime.cpu import core

    try:
        model = core().read_model(path)
    except RuntimeError as error:
        raise ReidError(f"{path} is not a readable ONNX model") from error
    if model.has_rt_info(["framework", "spec"]):
        return ModelSpec.model_validate_json(model.get_rt_info(["framework", "spec"]).astype(str))
    shape = model.inputs[0].get_partial_shape()
    if len(model.inputs) != 1 or not shape.compatible(ov.PartialShape([-1, 3, -1, -1])):
        raise ReidError(f"{path} should have one input of shape (batch, 3, height, width), not {shape}")
    sides = {"height": shape[2], "width": shape[3]}
    return ModelSpec.model_validate({name: side.get_length() for name, side in sides.items() if side.is_static})
