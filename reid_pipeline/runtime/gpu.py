"""Run networks with PyTorch on CUDA or Apple's MPS."""

import copy
import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from reid_pipeline.core.errors import first_line
from reid_pipeline.core.records import Floats, Pixels
from reid_pipeline.runtime.blueprint import Blueprint
from reid_pipeline.runtime.cuda import record_graph, true_fp32
from reid_pipeline.runtime.dispatcher import Dispatcher

log = logging.getLogger(__name__)

RECORD_AT_USES = (3, 100, 1000)
"""A shape that is seen once, such as a photo's, is not worth a graph. One that failed may have been disturbed."""
MOST_GRAPHS = 8
"""Each keeps the memory of a whole forward pass."""
_TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_RECORDERS = {"cuda": record_graph}
# One graph is recorded at a time in a process, and a library that sets itself up meanwhile would break the recording.
_launching = threading.RLock()


class GpuNetwork:
    """Every batch is padded to one size, so that an image's result does not depend on its company."""

    def __init__(self, blueprint: Blueprint, module: nn.Module, devices: Sequence[str], precision: str) -> None:
        self.device, self.precision = torch.device(devices[0]).type, precision
        replicas = [_Replica(blueprint, module, torch.device(device), precision) for device in devices]
        self._dispatcher = Dispatcher(blueprint.label, [replica.run for replica in replicas], blueprint.gpu_batch)

    def run(self, images: Sequence[Pixels]) -> list[Floats]:
        return self._dispatcher.run(images)


class _FromPixels(nn.Module):
    """Takes RGB bytes (N, H, W, 3): a quarter as much to copy as floats, and already channels-last."""

    def __init__(self, blueprint: Blueprint, module: nn.Module, precision: str) -> None:
        super().__init__()
        self.module, self.precision = module, precision
        self.mean, self.std = (nn.Buffer(255 * torch.tensor(values)) for values in (blueprint.mean, blueprint.std))

    def forward(self, pixels: Tensor) -> Tensor:
        images = ((pixels - self.mean) / self.std).permute(0, 3, 1, 2)
        # A graph would go on reading autocast's cached weights after they are freed.
        with torch.autocast(pixels.device.type, _TYPES[self.precision], self.precision != "fp32", cache_enabled=False):
            return self.module(images).float()


class _Replica:
    """A network on one device. It is loaded on first use, and only ever called from one thread."""

    def __init__(self, blueprint: Blueprint, module: nn.Module, device: torch.device, precision: str) -> None:
        self._blueprint, self._device = blueprint, device
        self._on_host = _FromPixels(blueprint, module, precision)
        self._module: nn.Module | None = None
        self._record = _RECORDERS.get(device.type) if blueprint.replayable else None
        self._graphs: dict[tuple[int, ...], tuple[Tensor, Callable[[], Tensor]]] = {}
        """The input and the replay, for each shape of batch."""
        self._uses = Counter[tuple[int, ...]]()

    def run(self, images: Sequence[Pixels], size: int) -> Sequence[Floats]:
        try:
            with self._turn(), torch.no_grad():
                return self._to_host(self._outputs(images, size)[: len(images)])
        except RuntimeError as error:
            # MPS, cuBLAS, cuDNN and pinning have no exception of their own for this.
            in_words = any(words in str(error) for words in ("out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED"))
            if not (in_words or isinstance(error, torch.OutOfMemoryError)):
                raise
        with _launching:
            self._graphs.clear()
        self._uses.clear()
        raise MemoryError  # Out here, the failed pass no longer holds its tensors.

    def _turn(self) -> AbstractContextManager[Any]:
        """On CUDA the networks overlap, each on its own stream. MPS is not safe for two threads at once."""
        if self._device.type != "cuda":
            return _launching
        torch.cuda.set_device(self._device)
        return torch.cuda.stream(self._stream)

    @cached_property
    def _stream(self) -> torch.cuda.Stream:
        return torch.cuda.Stream(self._device)

    def _outputs(self, images: Sequence[Pixels], size: int) -> Tensor:
        shape = (size, *images[0].shape)
        if shape in self._graphs:
            pixels, replay = self._graphs[shape]
            self._upload(images, pixels)
            return replay()
        with _launching, true_fp32():  # A graph keeps the kernels that it was recorded with.
            if self._module is None:
                self._module = copy.deepcopy(self._on_host).to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            pixels = torch.zeros(shape, dtype=torch.uint8, device=self._device)
            self._upload(images, pixels)
            outputs = self._module(pixels)
            self._uses[shape] += 1
            if self._uses[shape] in RECORD_AT_USES and len(self._graphs) < MOST_GRAPHS:
                self._try_graph(self._module, pixels, outputs)
            return outputs

    def _upload(self, images: Sequence[Pixels], pixels: Tensor) -> None:
        # PyTorch pools pinned memory, and lends a block again only after the copy from it has ended.
        pinned = self._device.type == "cuda"
        staged = torch.empty((len(images), *pixels.shape[1:]), dtype=torch.uint8, pin_memory=pinned)
        np.stack(images, out=staged.numpy())
        pixels[: len(images)].copy_(staged, non_blocking=pinned)

    def _try_graph(self, module: nn.Module, pixels: Tensor, expected: Tensor) -> None:
        """Launching hundreds of kernels from Python holds the interpreter's lock, which all cameras need."""
        if self._record is None:
            return
        try:
            replay = self._record(lambda: module(pixels))
            if not torch.equal(replay(), expected):
                raise RuntimeError("its results differ")
        except Exception as error:
            log.warning("%s goes on without a CUDA graph: %s", self._blueprint.label, first_line(error))
            # Dropping a graph frees cuBLAS's workspace for its stream, which the other graphs would go on using.
            for shape in self._graphs:
                del self._uses[shape]
            self._graphs.clear()
        else:
            self._graphs[tuple(pixels.shape)] = pixels, replay

    def _to_host(self, outputs: Tensor) -> Sequence[Floats]:
        if self._blueprint.least_score is None:
            return list(outputs.to("cpu", copy=True).numpy())
        image, row = (outputs[..., -1] >= self._blueprint.least_score).nonzero(as_tuple=True)
        kept = torch.column_stack([outputs[image, row], row.float(), image.float()]).cpu().numpy()
        return [kept[kept[:, -1] == index, :-1] for index in range(len(outputs))]
