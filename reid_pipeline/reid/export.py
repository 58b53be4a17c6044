"""Write an embedder in a form that other programs can run."""

import warnings
from pathlib import Path

import torch

from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.checkpoints import load_model, save_model
from reid_pipeline.reid.outputs import new_file
from reid_pipeline.reid.slimming import slim


def export_model(
    embedder: str | Path | None, to: str | Path, *, infrared: bool = False, overwrite: bool = False
) -> None:
    """As .safetensors or .onnx. An ONNX file holds one stem: the infrared one if `infrared`."""
    with new_file(Path(to), (".onnx", ".safetensors"), overwrite) as draft:
        model = load_model(resolve_embedder(embedder))
        if draft.suffix == ".onnx":
            _write_onnx(model, draft, infrared)
        else:
            save_model(model, draft, half=False)


def _write_onnx(model: ReidModel, path: Path, infrared: bool) -> None:
    import onnx

    model.set_submodule("stem", model.stem_for(infrared))
    spec = model.spec.model_copy(update={"two_stream": False, "frame_pooling": "mean"})
    with warnings.catch_warnings(action="ignore"):  # The tracer's, about its own retirement.
        torch.onnx.export(
            slim(model),
            (torch.zeros(1, 3, spec.height, spec.width),),
            path,
            input_names=["crops"],
            output_names=["embeddings"],
            dynamic_axes={"crops": {0: "batch"}, "embeddings": {0: "batch"}},
            dynamo=False,
        )
    exported = onnx.load(path)
    onnx.helper.set_model_props(exported, {"spec": spec.model_dump_json()})
    onnx.save(exported, path)
