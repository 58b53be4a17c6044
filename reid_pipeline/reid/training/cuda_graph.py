"""Replay a training step as one CUDA graph: at batch 64, launching its kernels takes longer than running them."""

from collections.abc import Callable

import torch
from torch import Tensor

_EAGER_STEPS = 3  # cuDNN picks its kernels and the optimisers make their state in these.


class GraphedStep:
    """Calls `step(pixels, labels)`, always with the same shapes. Each result is overwritten by the next."""

    def __init__(self, step: Callable[[Tensor, Tensor], dict[str, Tensor]]) -> None:
        self._step = step
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, pixels: Tensor, labels: Tensor) -> dict[str, Tensor]:
        self._calls += 1
        if self._calls <= _EAGER_STEPS:
            return self._warm_up(pixels, labels)
        if self._calls == _EAGER_STEPS + 1:
            self._pixels, self._labels = pixels.clone(), labels.clone()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._result = self._step(self._pixels, self._labels)
        self._pixels.copy_(pixels)
        self._labels.copy_(labels)
        self._graph.replay()
        return self._result

    def _warm_up(self, pixels: Tensor, labels: Tensor) -> dict[str, Tensor]:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            result = self._step(pixels, labels)
        torch.cuda.synchronize()
        return result
