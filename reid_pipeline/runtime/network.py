"""The one way to run a network: OpenVINO on a CPU, PyTorch on a GPU."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.blueprint import Blueprint, NetworkFile
from reid_pipeline.runtime.devices import PRECISIONS, gpus_in_use
from reid_pipeline.runtime.environment import restrained

if TYPE_CHECKING:
    import torch

    from reid_pipeline.core.records import Floats, Pixels

log = logging.getLogger(__name__)


class Network(Protocol):
    device: str
    precision: str

    def run(self, images: Sequence[Pixels]) -> list[Floats]:
        """One output for each RGB image (H, W, 3), whatever else is in the batch. Safe to call from many threads."""


def settle_float_precision(device: str, precision: str) -> str:
    """The precision of a network that is not quantised. `device` is one that `choose_device` returned."""
    if precision not in ("auto", *PRECISIONS[device]):
        raise ReidError(f"no precision '{precision}' on {device}: choose from auto, {', '.join(PRECISIONS[device])}")
    if device != "cpu":
        return "fp16" if precision == "auto" else precision
    from reid_pipeline.runtime.cpu import float_precision

    return float_precision(precision)


def load_network(blueprint: Blueprint, device: str, precision: str) -> Network:
    settled = settle_float_precision(device, precision)
    if device != "cpu" and (module := torch_module(blueprint)) is not None:
        from reid_pipeline.runtime.cuda import claim_gpus
        from reid_pipeline.runtime.gpu import GpuNetwork

        if device == "cuda":
            gpus_in_use[:] = claim_gpus()
        devices = [f"cuda:{gpu}" for gpu in gpus_in_use] if device == "cuda" else [device]
        return GpuNetwork(blueprint, module, devices, settled)
    from reid_pipeline.runtime.cpu import CpuNetwork

    return CpuNetwork(blueprint, precision if device == "cpu" else "fp32")


def torch_module(blueprint: Blueprint) -> torch.nn.Module | None:
    """None for a file that only OpenVINO can run."""
    if not isinstance(blueprint.source, NetworkFile):
        with restrained():
            return blueprint.source()
    from reid_pipeline.runtime.network_files import read_standardised
    from reid_pipeline.runtime.torch_graph import TorchGraph, UnsupportedOperation

    try:
        return TorchGraph(read_standardised(blueprint.source, blueprint.size))
    except UnsupportedOperation as error:
        log.warning("%s runs on the CPU, because it has %s.", blueprint.label, error)
        return None
