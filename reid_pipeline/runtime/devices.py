"""Which device networks run on, and the precisions that each offers."""

import ctypes
import platform
import sys
from typing import Literal, get_args

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.environment import CUDA_DRIVER

Device = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "fp32", "fp16", "bf16", "int8"]

PRECISIONS = {"cpu": ("fp32", "bf16", "int8"), "cuda": ("fp32", "fp16", "bf16"), "mps": ("fp32", "fp16")}

gpus_in_use: list[int] = []
"""The CUDA devices that this process runs networks on. Video may be decoded there too."""


def choose_device(device: str) -> str:
    if device not in get_args(Device):
        raise ReidError(f"unknown device '{device}': choose from {', '.join(get_args(Device))}")
    if device == "cpu":
        return device
    gpu = _find_gpu()
    if device not in ("auto", gpu):
        raise ReidError(f"the device '{device}' is not available to PyTorch on this machine")
    return gpu or "cpu"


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
