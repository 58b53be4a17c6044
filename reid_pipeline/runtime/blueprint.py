"""A network before it is loaded: what to build, and what input it takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

    from reid_pipeline.core.records import Floats, Pixels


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
