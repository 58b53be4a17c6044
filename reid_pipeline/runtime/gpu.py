"""Run networks with PyTorch on CUDA or Apple's MPS."""

import logging
import threading
from collections.abc import Sequence

import torch
from torch import Tensor

from reid_pipeline.errors import ReidError
from reid_pipeline.records import Floats, Pixels
from reid_pipeline.runtime.network import Blueprint

log = logging.getLogger(__name__)

_TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


class GpuNetwork:
    """Every batch is padded to one size, so that an image's result does not depend on its company."""

    def __init__(self, blueprint: Blueprint, module: torch.nn.Module, device: str, precision: str) -> None:
        self.precision = precision
        self._label = blueprint.label
        self._device = torch.device(device)
        self._module = module.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._mean, self._std = (
            255 * torch.tensor(values, device=self._device).view(1, 3, 1, 1)
            for values in (blueprint.mean, blueprint.std)
        )
        self._batch = blueprint.gpu_batch
        self._lock = threading.Lock()

    def run(self, images: Sequence[Pixels]) -> list[Floats]:
        outputs: list[Floats] = []
        while len(outputs) < len(images):
            with self._lock:
                try:
                    outputs.extend(self._run_batch(images[len(outputs) : len(outputs) + self._batch]))
                except torch.OutOfMemoryError as error:
                    if self._batch == 1:
                        raise ReidError(f"the GPU has too little free memory for {self._label}") from error
                    self._batch //= 2
                    log.warning("The GPU is out of memory: %s goes on in batches of %d.", self._label, self._batch)
        return outputs

    def _run_batch(self, images: Sequence[Pixels]) -> Floats:
        pixels = torch.zeros((self._batch, *images[0].shape), dtype=torch.uint8)
        for slot, image in zip(pixels.numpy(), images, strict=False):
            slot[:] = image
        return self._forward(pixels.to(self._device))[: len(images)].cpu().numpy()

    @torch.inference_mode()
    def _forward(self, pixels: Tensor) -> Tensor:
        images = (pixels.permute(0, 3, 1, 2) - self._mean) / self._std
        with torch.autocast(self._device.type, _TYPES[self.precision], enabled=self.precision != "fp32"):
            return self._module(images).float()
