"""Run networks with PyTorch on CUDA or Apple's MPS."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from reid_pipeline.errors import ReidError
from reid_pipeline.records import Floats, Pixels
from reid_pipeline.runtime.network import Blueprint

log = logging.getLogger(__name__)

_TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
# For all networks, since recording a CUDA graph needs the device to itself.
_device_lock = threading.Lock()


@dataclass(frozen=True)
class _Prepared:
    """For one shape of batch."""

    staging: Tensor
    pixels: Tensor
    forward: Callable[[], Tensor]


class GpuNetwork:
    """Every batch is padded to one size, so that an image's result does not depend on its company."""

    def __init__(self, blueprint: Blueprint, module: torch.nn.Module, device: str, precision: str) -> None:
        self.precision = precision
        self._blueprint = blueprint
        self._device = torch.device(device)
        self._module = module.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._mean, self._std = (
            255 * torch.tensor(values, device=self._device).view(1, 3, 1, 1)
            for values in (blueprint.mean, blueprint.std)
        )
        self._batch = blueprint.gpu_batch
        self._prepared: dict[tuple[int, ...], _Prepared] = {}

    def run(self, images: Sequence[Pixels]) -> list[Floats]:
        outputs: list[Floats] = []
        while len(outputs) < len(images):
            with _device_lock, torch.inference_mode():
                try:
                    outputs.extend(self._run_batch(images[len(outputs) : len(outputs) + self._batch]))
                except torch.OutOfMemoryError as error:
                    label = self._blueprint.label
                    if self._batch == 1:
                        raise ReidError(f"the GPU has too little free memory for {label}") from error
                    self._batch //= 2
                    self._prepared.clear()
                    log.warning("The GPU is out of memory: %s goes on in batches of %d.", label, self._batch)
        return outputs

    def _run_batch(self, images: Sequence[Pixels]) -> Floats:
        shape = (self._batch, *images[0].shape)
        if shape not in self._prepared:
            self._prepared[shape] = self._prepare(shape)
        prepared, count = self._prepared[shape], len(images)
        np.stack(images, out=prepared.staging.numpy()[:count])
        prepared.pixels[:count].copy_(prepared.staging[:count])
        return prepared.forward()[:count].cpu().numpy()

    def _prepare(self, shape: tuple[int, ...]) -> _Prepared:
        on_cuda = self._device.type == "cuda"
        staging = torch.zeros(shape, dtype=torch.uint8, pin_memory=on_cuda)
        pixels = staging.to(self._device, copy=True)
        if not (on_cuda and self._blueprint.replayable):
            return _Prepared(staging, pixels, lambda: self._forward(pixels))
        # Launching these networks' small kernels from Python takes longer than running them.
        self._forward(pixels)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            output = self._forward(pixels)

        def replay() -> Tensor:
            graph.replay()
            return output

        return _Prepared(staging, pixels, replay)

    def _forward(self, pixels: Tensor) -> Tensor:
        images = (pixels.permute(0, 3, 1, 2) - self._mean) / self._std
        with torch.autocast(self._device.type, _TYPES[self.precision], self.precision != "fp32", cache_enabled=False):
            return self._module(images).float()
