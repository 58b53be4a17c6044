"""Where training runs: the device, and this process's place among those that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.cuda import has_usable_gpu


@contextmanager
def training_device(name: str) -> Iterator[torch.device]:
    """Resolve "auto", "cpu", "cuda" or "cuda:N". Under torchrun, take this process's GPU and join the others."""
    launched = int(os.environ.get("WORLD_SIZE", 1)) > 1
    if name == "auto":
        name = "cuda" if has_usable_gpu() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ['LOCAL_RANK'] if launched else 0}"
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in available:
        raise ReidError(f"there is no device '{name}' to train on (found: {', '.join(available)})")
    device = torch.device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if launched:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    was_benchmarking, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield device
    except torch.OutOfMemoryError as error:
        raise ReidError(f"{name} ran out of memory: lower compute.cache_gb or batch.people") from error
    finally:
        torch.backends.cudnn.benchmark = was_benchmarking
        if launched:
            distributed.destroy_process_group()


def process_place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def has_fast_bf16(device: torch.device) -> bool:
    """Where bf16 is only emulated, it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
