"""The network that a training run starts from."""

import re

from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.checkpoints import load_model
from reid_pipeline.reid.foreign import is_foreign
from reid_pipeline.reid.model import build_model
from reid_pipeline.reid.slimming import narrow_to, slim
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.transformer import HUB_NAME, Siglip
from reid_pipeline.runtime.weights import hub_file

_IMAGE_ENCODER = "vision_model."
_MAY_START_FRESH = ("NL_", "global_pool.", "reduction.", "bottleneck.")
_SHAPING = ("architecture", "depth", "ibn", "stem_relu", "height", "width")


def starting_model(spec: ModelSpec, start_from: str) -> ReidModel:
    model = build_model(spec)
    if start_from == "random":
        return model
    if start_from == "imagenet" and isinstance(model, Siglip):
        with safe_open(hub_file(HUB_NAME, "model.safetensors"), "pt") as stored:
            names = [name for name in stored.keys() if name.startswith(_IMAGE_ENCODER)]  # noqa: SIM118 (not a dict)
            model.load_published({name.removeprefix(_IMAGE_ENCODER): stored.get_tensor(name) for name in names})
        return model
    advice = ""
    if start_from == "imagenet":
        # torchvision's first weights, as the authors used. Newer recipes' weights fine-tune far worse here.
        resnet = load_file(hub_file(f"timm/resnet{spec.depth}.tv_in1k", "model.safetensors"))
        source = {re.sub(r"^(conv1|bn1)\.", r"stem.\1.", name): tensor for name, tensor in resnet.items()}
    else:
        if is_foreign(path := resolve_embedder(start_from)):
            raise ReidError(f"cannot start from {start_from}: an ONNX or OpenVINO model can only be a 'teacher'")
        earlier = load_model(path)
        its_own = ", ".join(f"{name}: {getattr(earlier.spec, name)}".lower() for name in _SHAPING)
        advice = f". Its own is model: {{{its_own}}}"
        source = (slim(earlier) if earlier.spec.ibn == spec.ibn else earlier).state_dict()
        narrow_to(model, source)

    for name, tensor in model.state_dict().items():
        found = _counterpart(name, source)
        if found is not None and found.shape == tensor.shape:
            tensor.copy_(found)
        elif not name.startswith(_MAY_START_FRESH) and not name.endswith("num_batches_tracked"):
            raise ReidError(f"cannot start from {start_from}: it has no {name} that fits the recipe's model{advice}")
    return model


def _counterpart(name: str, source: dict[str, Tensor]) -> Tensor | None:
    """An infrared stem can start as the visible one, and an IBN layer as the two halves of a batch norm."""
    if name in source:
        return source[name]
    whole = source.get(re.sub(r"^infrared_|(?<=\.)(IN|BN)\.", "", name))
    if whole is None or whole.ndim == 0 or name.startswith("infrared_"):
        return whole
    return whole.chunk(2)[0 if ".IN." in name else 1]
