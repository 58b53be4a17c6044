"""The few calls that only a real CUDA device can answer."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import torch
from torch import Tensor

from reid_pipeline.runtime.network import CUDA_DRIVER

_BLOCKING_SYNC = 4  # CU_CTX_SCHED_BLOCKING_SYNC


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
