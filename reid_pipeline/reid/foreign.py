"""Embedders that other programs wrote, as ONNX or OpenVINO IR: find out what input each one takes."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from reid_pipeline.config.yaml_file import Strict, load_config
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.geometry import unit
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.runtime.blueprint import NetworkFile
from reid_pipeline.runtime.sample_photo import sample_crops
from reid_pipeline.runtime.weights import file_sha256

if TYPE_CHECKING:
    from reid_pipeline.runtime.openvino_core import ov

SUFFIXES = (".onnx", ".xml")
_BYTES = {"mean": (0.0,) * 3, "std": (1 / 255,) * 3}
_CLEARLY_BETTER = 1.25


class StatedInput(Strict):
    """What a user can say in <model>.input.yaml, beside the model. The fields are those of `ModelSpec`."""

    colours: Literal["rgb", "bgr"] | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    height: int | None = Field(default=None, ge=32)
    width: int | None = Field(default=None, ge=16)
    resize: Literal["bilinear", "bicubic", "lanczos"] | None = None


def is_foreign(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def fingerprint(path: Path) -> str:
    """Of everything that decides the embeddings. That of a lone file is its SHA-256."""
    parts = [file_sha256(path)]
    if path.suffix.lower() == ".xml":
        if not (weights := path.with_suffix(".bin")).is_file():
            raise ReidError(f"{path} needs its weights beside it, as {weights.name}")
        parts.append(file_sha256(weights))
    if is_foreign(path) and (stated := _stated(path)):
        parts.append(repr(stated))
    return parts[0] if len(parts) == 1 else hashlib.sha256("".join(parts).encode()).hexdigest()


def foreign_spec(path: Path) -> ModelSpec:
    """A file from `models export` carries its spec. Of others, whatever the user has not stated is tried out."""
    from reid_pipeline.runtime.network_files import read_as_stored, read_standardised, stated_size

    stored, stated = read_as_stored(NetworkFile(path)), _stated(path)
    if stored.has_rt_info(["framework", "spec"]):
        own = ModelSpec.model_validate_json(stored.get_rt_info(["framework", "spec"]).astype(str))
        return ModelSpec.model_validate(own.model_dump() | stated)
    spec = ModelSpec.model_validate(stated_size(stored) | stated)
    model = read_standardised(NetworkFile(path, spec.colours == "bgr"), (spec.height, spec.width))
    found: dict[str, Any] = {"reduced_width": int(np.prod(model.output().shape))}
    if not stated.keys() & _BYTES.keys():
        # The custom of the format holds unless the network clearly does better otherwise. Some ignore the scale.
        is_ir = path.suffix.lower() == ".xml"
        on_bytes, on_normalised = _separation(model, spec.model_copy(update=_BYTES)), _separation(model, spec)
        takes_integers = not stored.input().get_element_type().is_real()
        if takes_integers or on_bytes > on_normalised * (1 / _CLEARLY_BETTER if is_ir else _CLEARLY_BETTER):
            found |= _BYTES | {"colours": "bgr" if is_ir else "rgb"}  # Open Model Zoo's take OpenCV's bytes.
    return ModelSpec.model_validate(spec.model_dump() | found | stated)


def _stated(path: Path) -> dict[str, Any]:
    file = path.with_suffix(".input.yaml")
    return load_config(file, StatedInput).model_dump(exclude_none=True) if file.is_file() else {}


def _separation(model: "ov.Model", spec: ModelSpec) -> float:
    """How much farther apart it puts different outfits than two views of one, with this scaling of its input."""
    from reid_pipeline.runtime.openvino_core import core

    network = core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    crops = np.stack(sample_crops(0, (spec.height, spec.width), count=12)) / 255
    views = []
    for pixels in (crops, 0.85 * np.roll(crops[:, :, ::-1], spec.height // 32, axis=1)):
        images = ((pixels - spec.mean) / spec.std).transpose(0, 3, 1, 2).astype(np.float32)
        views.append(unit(np.stack([network([image[None]])[0].ravel() for image in images])))
    distances = 1 - views[0] @ views[1].T
    # A network that gives everyone the same embedding would otherwise divide rounding errors.
    return float(np.nan_to_num(distances.mean() / (distances.diagonal().mean() + 0.02)))
