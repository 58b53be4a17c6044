"""Translate the authors' and FastReID's checkpoints: rename their tensors, and work out which network they hold."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.resnet import STAGE_BLOCKS
from reid_pipeline.reid.spec import ModelSpec

# Classifiers, stored preprocessing, and the parts of whole ResNets that the authors' models carry but never call.
_UNUSED = re.compile(
    r"classifier\.|heads\.(classifier\.|weight$)|pixel_(mean|std)$|base\.fc\."
    r"|(visible_module\.visible|thermal_module\.thermal)\.(layer|fc)|base_resnet\.base\.(conv1|bn1|fc)\."
)
_RENAMES = (
    (r"^visible_module\.visible\.", "stem."),
    (r"^thermal_module\.thermal\.", "infrared_stem."),
    (r"^(base_resnet\.base|base|backbone)\.", ""),
    (r"^(conv1|bn1)\.", r"stem.\1."),
    (r"\.g\.0\.", ".g."),
    (r"^heads\.pool_layer\.", "global_pool."),
    (r"^heads\.(bnneck|bottleneck\.0)\.", "bottleneck."),
    (r"^reduc\.0\.", "reduction."),
)


def translate(stored: Mapping[str, Tensor], file_name: str) -> tuple[ModelSpec, dict[str, Tensor]]:
    """The network that a published checkpoint holds, and its tensors under our names."""
    stored = {name.removeprefix("module."): tensor for name, tensor in stored.items()}
    tensors = {_rename(name): tensor for name, tensor in stored.items() if not _UNUSED.match(name)}
    spec = ModelSpec(**_architecture(tensors), **_conventions(stored, file_name))
    if not spec.learn_gem_power:
        tensors.setdefault("global_pool.p", torch.tensor([spec.gem_power]))
    return spec, tensors


def _rename(name: str) -> str:
    for pattern, replacement in _RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def _architecture(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    """What the shapes reveal."""
    blocks = tuple(len({name.split(".")[1] for name in tensors if name.startswith(f"layer{i}.")}) for i in range(1, 5))
    bottlenecks = "layer1.0.conv3.weight" in tensors
    depths = [depth for depth, counts in STAGE_BLOCKS.items() if counts == blocks and (depth >= 50) == bottlenecks]
    if not depths or "stem.conv1.weight" not in tensors:
        raise ReidError("it does not hold an AGW ResNet-18, 34, 50 or 101 (ResNeSt is not supported)")
    widths = [len(tensors.get(f"NL_{stage}.0.theta.weight", ())) for stage in (2, 3)]
    return {
        "depth": depths[0],
        "ibn": "layer1.0.bn1.IN.weight" in tensors,
        "non_local_width": widths[0] if widths[0] == widths[1] else "half",
        "reduced_width": len(tensors.get("reduction.weight", ())) or None,
    }


def _conventions(stored: Mapping[str, Tensor], file_name: str) -> dict[str, Any]:
    """What no shape reveals, and follows from the code that wrote the file."""
    if "backbone.conv1.weight" in stored:
        return _fastreid_conventions(stored, file_name)
    if "thermal_module.thermal.conv1.weight" in stored:
        size = {"height": 288, "width": 144, "resize": "lanczos"}
        return {"two_stream": True, "stem_relu": True, "learn_gem_power": False, **size}
    if "reduc.0.weight" in stored:
        return {"stem_relu": True, "frame_pooling": "gem", "clip_length": 6}
    if "global_pool.p" not in stored and not any(".NL_" in name for name in stored):
        return {"gem_power": 1.0, "learn_gem_power": False}  # The BagTricks baseline.
    return {}


def _fastreid_conventions(stored: Mapping[str, Tensor], file_name: str) -> dict[str, Any]:
    recent = "heads.weight" in stored or "pixel_mean" not in stored
    conventions: dict[str, Any] = {"stem_relu": True, "stem_ceil_pool": recent, "resize": "bicubic"}
    for field in ("mean", "std"):
        if f"pixel_{field}" in stored:
            conventions[field] = tuple((stored[f"pixel_{field}"].flatten().double() / 255).tolist())
    if "sbs" in file_name.lower():
        conventions["height"] = 384
    if "heads.pool_layer.p" not in stored:
        if not any(".NL_" in name for name in stored):
            conventions |= {"gem_power": 1.0, "learn_gem_power": False}  # BoT pools by average.
        elif recent:
            conventions["learn_gem_power"] = False
    return conventions
