"""Turn samples into batches of resized pixels on the training device."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from reid_pipeline.reid.clips import random_clip
from reid_pipeline.reid.datasets.samples import Sample, read_crop
from reid_pipeline.reid.spec import ModelSpec, resize_crop
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.sampling import plan_epoch

_CACHE_CHUNK = 512


@dataclass(frozen=True)
class Epoch:
    crops: NDArray[np.int64]
    """Crop numbers (steps, batch * clip length)."""
    labels: NDArray[np.int64]
    """(steps, batch), with people or samples numbered from 0."""


class Batches:
    """Keeps every image on the device if they fit, and otherwise decodes one batch ahead of the trainer."""

    def __init__(self, samples: Sequence[Sample], config: TrainingConfig, device: torch.device) -> None:
        self.samples = samples
        self.device = device
        self._config = config
        keys, people = np.unique([(each.site, each.person) for each in samples], axis=0, return_inverse=True)
        self.people = people
        """For each sample."""
        self.sites = torch.as_tensor(keys[:, 0])
        """For each person."""
        self._crops = [crop for sample in samples for crop in sample.crops]
        self._outlines = [sample.outline for sample in samples for _ in sample.crops]
        self._lengths = np.array([len(sample.crops) for sample in samples])
        self._first_crops = np.cumsum(self._lengths) - self._lengths
        self._cache: Tensor | None = None

    def plan(self, epoch: int, rank: int = 0, processes: int = 1, by_sample: bool = False) -> Epoch:
        """One process's share of an epoch. It depends only on the seed, so a resumed run draws the same batches."""
        rng = np.random.default_rng([self._config.seed, epoch])
        spec = self._config.model
        steps = self._config.schedule.steps_per_epoch
        plan = plan_epoch(self.samples, spec, self._config.batch, rng, steps, by_sample)
        # Processes wait for each other at every step, so the first batches are repeated to even out their shares.
        plan = plan[np.arange(-(-len(plan) // processes) * processes) % len(plan)]
        crops = np.repeat(self._first_crops[plan], spec.clip_length, axis=1)
        if self._lengths.max() > 1:
            clips = [random_clip(length, spec.clip_length, rng) for length in self._lengths[plan].flat]
            crops += np.reshape(clips, crops.shape)
        return Epoch(crops[rank::processes], (plan if by_sample else self.people[plan])[rank::processes])

    def load(self, epoch: Epoch) -> Iterator[tuple[Tensor, Tensor]]:
        """For each step, uint8 pixels (batch * clip length, H, W, 3, or 4 with outlines) and labels (batch,)."""
        cache = self._cached()
        if cache is None:
            pixels = self._decode(epoch.crops)
        else:
            pixels = (cache[numbers] for numbers in torch.as_tensor(epoch.crops, device=self.device))
        return zip(pixels, torch.as_tensor(epoch.labels, device=self.device), strict=True)

    def _cached(self) -> Tensor | None:
        spec = self._config.model
        shape = (len(self._crops), spec.height, spec.width, 3 if self._outlines[0] is None else 4)
        if self._cache is None and np.prod(shape) <= self._config.compute.cache_gb * 1e9:
            self._cache = torch.empty(shape, dtype=torch.uint8, device=self.device)
            chunks = (chunk.tolist() for chunk in torch.arange(len(self._crops)).split(_CACHE_CHUNK))
            for place, pixels in zip(self._cache.split(_CACHE_CHUNK), self._decode(chunks), strict=True):
                place.copy_(pixels)
        return self._cache

    def _decode(self, groups: Iterable[Iterable[int]]) -> Iterator[Tensor]:
        def read(number: int) -> NDArray[np.uint8]:
            layers = (read_crop(self._crops[number]), self._outlines[number])
            return np.dstack([resize_crop(each, self._config.model) for each in layers if each is not None])

        def gather(images: Iterable[NDArray[np.uint8]]) -> Tensor:
            return torch.from_numpy(np.stack(list(images))).to(self.device)

        with ThreadPoolExecutor(min(torch.get_num_threads(), 4)) as pool:
            started = (pool.map(read, group) for group in groups)
            current = next(started)
            for upcoming in started:
                yield gather(current)
                current = upcoming
            yield gather(current)


def clean_images(samples: Iterable[Sample], spec: ModelSpec, device: torch.device) -> Tensor:
    """The first crop of each sample, resized and not augmented, as floats (N, 3, H, W) in 0-1."""
    pixels = np.stack([resize_crop(read_crop(each.crops[0]), spec) for each in samples])
    return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255
