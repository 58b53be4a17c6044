"""The few calls that only a real CUDA device can answer."""

import ctypes
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import torch
from torch import Tensor

from reid_pipeline.core.errors import first_line
from reid_pipeline.runtime.environment import CUDA_DRIVER

log = logging.getLogger(__name__)

_BLOCKING_SYNC = 4  # CU_CTX_SCHED_BLOCKING_SYNC


@cache
def has_usable_gpu() -> bool:
    """PyTorch lists a GPU that is too old or too new for its build, and fails only when it launches a kernel."""
    if not torch.cuda.is_available():
        return False
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        log.warning(
            "PyTorch %s cannot use this machine's GPU: %s. See pytorch.org for a build that supports it.",
            torch.__version__,
            first_line(error),
        )
        return False
    return True


@contextmanager
def true_fp32() -> Iterator[None]:
    """By default cuDNN rounds the inputs of float32 convolutions to TF32, which has the digits of half precision."""
    backends = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)  # type: ignore[attr-defined]
    earlier = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, precision in zip(backends, earlier, strict=True):
            backend.fp32_precision = precision


@cache
def claim_gpus() -> list[int]:
    """The current GPU, and all others of its model. Another model would round differently, by luck of scheduling."""
    first, name = torch.cuda.current_device(), torch.cuda.get_device_name
    gpus = [first, *(gpu for gpu in range(torch.cuda.device_count()) if gpu != first and name(gpu) == name(first))]
    for gpu in gpus:
        _sleep_while_waiting(gpu)
    return gpus


def _sleep_while_waiting(gpu: int) -> None:
    """Else each thread that waits for the GPU spins on a core, and FFmpeg refuses to share PyTorch's context."""
    with suppress(OSError, AttributeError):
        driver, handle = ctypes.CDLL(CUDA_DRIVER), ctypes.c_int()
        if driver.cuDeviceGet(ctypes.byref(handle), gpu) == 0:
            driver.cuDevicePrimaryCtxSetFlags_v2(handle, _BLOCKING_SYNC)


def record_graph(forward: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Record on the current stream, which must not be the default one. Each replay overwrites the last result."""
    graph = torch.cuda.CUDAGraph()
    # Not `torch.cuda.graph`, which waits for the whole device and keeps its stream current after a failure.
    graph.capture_begin(capture_error_mode="thread_local")  # Other threads go on decoding and replaying.
    try:
        output = forward()
    finally:
        graph.capture_end()

    def replay() -> Tensor:
        graph.replay()
        return output

    return replay
