"""Crops in, embeddings out, on any device."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Floats, ModelRecord, Pixels
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.colour import correct_colours
from reid_pipeline.reid.foreign import fingerprint, foreign_spec, is_foreign
from reid_pipeline.reid.spec import ModelSpec, resize_crop
from reid_pipeline.runtime.blueprint import Blueprint, NetworkFile, Quantisation
from reid_pipeline.runtime.devices import choose_device
from reid_pipeline.runtime.network import Network, load_network
from reid_pipeline.runtime.sample_photo import sample_crops
from reid_pipeline.runtime.weights import remembered

if TYPE_CHECKING:
    from reid_pipeline.reid.base_model import ReidModel

# GeM cubes its input and the BNNeck magnifies small differences: neither survives int8.
FLOAT_LAYERS = (".*global_pool.*", ".*bottleneck.*", ".*reduction.*", ".*NL_.*")


class Embedder:
    def __init__(self, name_or_path: str | Path | None = None, device: str = "auto", precision: str = "auto") -> None:
        self._path = resolve_embedder(name_or_path)
        self._fingerprint = fingerprint(self._path)
        self._device = choose_device(device)
        self._precision = precision
        self.spec = ModelSpec.model_validate_json(
            remembered(f"input {self._path.name} {self._fingerprint}", partial(_spec_json, self._path))
        )
        self._visible = self._load(infrared=False)
        self._infrared = self._load(infrared=True) if self.spec.two_stream else self._visible
        device = self._visible.device
        self.record = ModelRecord(
            self._path.name, self._fingerprint, device, self._visible.precision, two_stream=self.spec.two_stream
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
        size, foreign = (self.spec.height, self.spec.width), is_foreign(self._path)
        file = NetworkFile(self._path, self.spec.colours == "bgr")
        # int8 costs more than a point of mAP, so it has to be asked for. A foreign file's fragile layers are unknown.
        quantised = self._precision == "int8" and not foreign
        blueprint = Blueprint(
            label=self._path.name,
            key=f"slim embedder {self._fingerprint} {self.spec.model_dump_json()} {infrared}",
            source=file if foreign else partial(_load_module, self._path, infrared),
            size=size,
            mean=self.spec.mean,
            std=self.spec.std,
            quantisation=Quantisation(partial(sample_crops, size=size), FLOAT_LAYERS) if quantised else None,
            cpu_batch=1 if foreign else 2,
            gpu_batch=64,
            replayable=True,
        )
        return load_network(blueprint, self._device, self._precision)


def _spec_json(path: Path) -> str:
    return (foreign_spec(path) if is_foreign(path) else _load_module(path, False).spec).model_dump_json()


def _load_module(path: Path, infrared: bool) -> ReidModel:
    from reid_pipeline.reid.checkpoints import load_model
    from reid_pipeline.reid.slimming import slim

    model = slim(load_model(path))
    model.set_submodule("stem", model.stem_for(infrared))
    return model
