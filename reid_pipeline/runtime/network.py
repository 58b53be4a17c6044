"""The one way to run a network: OpenVINO on a CPU, PyTorch on a GPU."""

from __future__ import annotations

import ctypes
import logging
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, get_args

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.environment import restrained

if TYPE_CHECKING:
    import torch

    from reid_pipeline.core.records import Floats, Pixels

log = logging.getLogger(__name__)

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "fp32", "fp16", "bf16", "int8"]

_PRECISIONS = {"cpu": ("fp32", "bf16", "int8"), "cuda": ("fp32", "fp16", "bf16"), "mps": ("fp32", "fp16")}
CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"

gpus_in_use: list[int] = []
"""The CUDA devices that this process runs networks on. Video may be decoded there too."""


@dataclass(frozen=True)
class Quantisation:
    """How to make an int8 copy of a network, and how to tell whether it is good enough."""

    samples: Callable[[int], list[Pixels]]
    """Typical inputs, given a seed."""
    float_layers: tuple[str, ...]
    """Patterns of layer names that stay in floating point."""
    agrees: Callable[[list[Floats], list[Floats]], bool] | None = None
    """Given the float and the int8 outputs, whether `auto` precision may use int8."""


@dataclass(frozen=True)
class NetworkFile:
    """An ONNX or OpenVINO IR file. It is run on one image at a time, since many are fixed at that."""

    path: Path
    bgr: bool = False


@dataclass(frozen=True)
class Blueprint:
    """A network before it is loaded, so that a cached conversion needs no PyTorch."""

    label: str
    key: str
    """Changes whenever the network's outputs would."""
    source: Callable[[], torch.nn.Module] | NetworkFile
    """A picklable builder of a module that takes normalised RGB as (N, 3, H, W), or a file."""
    size: tuple[int, int]
    """Height and width of the input."""
    any_size: bool = False
    mean: Sequence[float] = (0.0, 0.0, 0.0)
    std: Sequence[float] = (1.0, 1.0, 1.0)
    """Of RGB values in 0-1."""
    quantisation: Quantisation | None = None
    cpu_batch: int = 1
    gpu_batch: int = 8
    replayable: bool = False
    """Whether it can be recorded as a CUDA graph: it never waits for the device, nor branches on its data."""
    least_score: float | None = None
    """For an output of rows that end in a score. A GPU gives only rows that reach this, with their numbers appended."""


class Network(Protocol):
    device: str
    precision: str

    def run(self, images: Sequence[Pixels]) -> list[Floats]:
        """One output for each RGB image (H, W, 3), whatever else is in the batch. Safe to call from many threads."""


def choose_device(device: str) -> str:
    if device not in get_args(Device):
        raise ReidError(f"unknown device '{device}': choose from {', '.join(get_args(Device))}")
    if device == "cpu":
        return device
    gpu = _find_gpu()
    if device not in ("auto", gpu):
        raise ReidError(f"the device '{device}' is not available to PyTorch on this machine")
    return gpu or "cpu"


def settle_float_precision(device: str, precision: str) -> str:
    """The precision of a network that is not quantised. `device` is one that `choose_device` returned."""
    if precision not in ("auto", *_PRECISIONS[device]):
        raise ReidError(f"no precision '{precision}' on {device}: choose from auto, {', '.join(_PRECISIONS[device])}")
    if device != "cpu":
        return "fp16" if precision == "auto" else precision
    from reid_pipeline.runtime.cpu import has_bf16

    return "bf16" if precision != "fp32" and has_bf16() else "fp32"


def load_network(blueprint: Blueprint, device: str, precision: str) -> Network:
    float_precision = settle_float_precision(device, precision)
    if device != "cpu" and (module := torch_module(blueprint)) is not None:
        from reid_pipeline.runtime.cuda import claim_gpus
        from reid_pipeline.runtime.gpu import GpuNetwork

        if device == "cuda":
            gpus_in_use[:] = claim_gpus()
        devices = [f"cuda:{gpu}" for gpu in gpus_in_use] if device == "cuda" else [device]
        return GpuNetwork(blueprint, module, devices, float_precision)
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


def _find_gpu() -> str | None:
    """Imports PyTorch, which takes seconds, only where a GPU's driver is present."""
    if sys.platform == "darwin":
        if platform.machine() != "arm64":
            return None
        import torch

        return "mps" if torch.backends.mps.is_available() else None
    try:
        ctypes.CDLL(CUDA_DRIVER)
    except OSError:
        return None
    from reid_pipeline.runtime.cuda import has_usable_gpu

    return "cuda" if has_usable_gpu() else None
