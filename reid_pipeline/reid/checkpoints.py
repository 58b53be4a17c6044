"""Save and load networks. Our files are safetensors that carry their `ModelSpec`."""

from collections.abc import Mapping
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from reid_pipeline.config.yaml_file import describe
from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.model import build_model
from reid_pipeline.reid.published import translate
from reid_pipeline.reid.slimming import narrow_to
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.torch_files import read_torch_file
from reid_pipeline.runtime.weights import appearing_whole

SPEC_KEY = "reid_pipeline.spec"


def load_model(path: str | Path) -> ReidModel:
    """Load our own, the authors' or FastReID's checkpoint, in float32 and ready for inference."""
    try:
        spec, tensors = _read(Path(path))
        with torch.device("meta"):  # Random initialisation would take longer than reading the file.
            model = narrow_to(build_model(spec), tensors)
        model.load_state_dict(_matching(model.state_dict(), tensors), assign=True)
    except (OSError, SafetensorError, ReidError) as error:
        raise ReidError(f"cannot load the embedder {path}: {error}") from error
    except ValidationError as error:
        raise ReidError(f"cannot load the embedder {path}: in its metadata, {describe(error)[1]}") from error
    return model.eval()


def save_model(model: ReidModel, path: str | Path, half: bool = True) -> None:
    """Write a network atomically. `half` stores the large tensors as float16, which halves the file."""
    tensors = {
        name: (tensor.half() if half and tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in model.state_dict().items()
    }
    with appearing_whole(Path(path)) as draft:
        draft.write_bytes(save(tensors, metadata={SPEC_KEY: model.spec.model_dump_json()}))


def _read(path: Path) -> tuple[ModelSpec, Mapping[str, Tensor]]:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    if not is_safetensors:
        return translate(read_torch_file(path), path.name)

    with safe_open(path, "pt") as stored:
        metadata = stored.metadata() or {}
        tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118 (not a dict)
    if SPEC_KEY in metadata:
        return ModelSpec.model_validate_json(metadata[SPEC_KEY]), tensors
    spec, tensors = translate(tensors, path.name)
    size = {side: metadata[f"input_{side}"] for side in ("height", "width") if f"input_{side}" in metadata}
    return ModelSpec.model_validate(spec.model_dump() | size), tensors


def _matching(wanted: Mapping[str, Tensor], stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The stored tensors in the wanted types. Anything missing is an error: it would run, and rank badly."""
    counters = {name: torch.tensor(0) for name in wanted if name.endswith(".num_batches_tracked")}
    found = counters | dict(stored)
    problems = {
        "missing": [name for name in wanted if name not in found],
        "unexpected": [name for name in found if name not in wanted],
        "of the wrong shape": [name for name in wanted if name in found and found[name].shape != wanted[name].shape],
        "not finite": [name for name, tensor in found.items() if not tensor.isfinite().all()],
    }
    for problem, names in problems.items():
        if names:
            others = f" (and {len(names) - 1} more)" if len(names) > 1 else ""
            raise ReidError(f"the tensor {names[0]} is {problem}{others}")
    return {name: found[name].to(tensor.dtype, copy=True) for name, tensor in wanted.items()}
