"""Find which pixels of a training picture are the person, so that clothes and background can be changed apart.

It needs no labels. The middle of a crop is nearly always the person and its sides seldom are, which is enough to fit a
linear classifier of DINOv2's patches.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.model import normalise
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training.batches import clean_images
from reid_pipeline.reid.training.hardware import has_fast_bf16
from reid_pipeline.reid.training.stored_outputs import StoredOutputs
from reid_pipeline.runtime.weights import hub_file

HUB_NAME = "facebook/dinov2-small"
OUTLINE_SIZE = (96, 48)
_ROWS, _COLUMNS, _PATCH = 14, 7, 14
_INPUT = ModelSpec(height=_ROWS * _PATCH, width=_COLUMNS * _PATCH, resize="bicubic")
_PICTURES_TO_FIT, _BATCH, _RIDGE = 384, 16, 0.3
_PERSON_FROM, _SOFTNESS = 0.42, 0.15  # A little background left on is better than a bag cut off.


def with_outlines(samples: Sequence[Sample], stored: StoredOutputs, device: torch.device) -> list[Sample]:
    outlines = stored.of(samples, _Outliner(samples, device), HUB_NAME, "Outlining people")
    return [replace(sample, outline=outline) for sample, outline in zip(samples, outlines, strict=True)]


class _Outliner:
    """Loads and fits on first use, since a resumed run finds its outlines stored."""

    def __init__(self, samples: Sequence[Sample], device: torch.device) -> None:
        self._examples = samples[:: max(len(samples) // _PICTURES_TO_FIT, 1)]
        self._device = device
        self._type = torch.bfloat16 if has_fast_bf16(device) else torch.float32

    @torch.no_grad()
    def __call__(self, samples: Sequence[Sample]) -> NDArray[np.uint8]:
        """(N, *OUTLINE_SIZE), from 0 for background to 255 for the person."""
        outlines = []
        for start in range(0, len(samples), _BATCH):
            images = clean_images(samples[start : start + _BATCH], _INPUT, self._device)
            coarse = F.interpolate((self._patches(images) @ self._classifier)[:, None], OUTLINE_SIZE, mode="bicubic")
            fine = _snap_to_edges(coarse, F.interpolate(images, OUTLINE_SIZE, mode="area"))
            outlines.append(((fine[:, 0] - _PERSON_FROM) / _SOFTNESS + 0.5).clamp(0, 1).mul(255).byte().cpu())
        return torch.cat(outlines).numpy()

    @cached_property
    def _network(self) -> nn.Module:
        return _load_network().to(self._device, self._type).eval()

    @cached_property
    def _classifier(self) -> Tensor:
        usual = torch.full((_ROWS, _COLUMNS), torch.nan, device=self._device)
        usual[:, 3] = usual[3:10, 2:5] = 1
        usual[:, [0, -1]] = usual[:2, [1, -2]] = 0
        features, labels = [], []
        for turn, start in enumerate(range(0, len(self._examples), _BATCH)):
            # Patches also tell where they are. Rolling the pictures sideways keeps the classifier from using that.
            images = clean_images(self._examples[start : start + _BATCH], _INPUT, self._device).roll(turn * _PATCH, 3)
            features.append(self._patches(images).roll(-turn, 2)[:, ~usual.isnan()].flatten(0, 1))
            labels.append(usual[~usual.isnan()].repeat(len(images)))
        known = torch.cat(features)
        scatter = known.T @ known
        scatter.diagonal()[:-1].add_(_RIDGE * scatter.diagonal().mean())
        return torch.linalg.solve(scatter, known.T @ torch.cat(labels))

    def _patches(self, images: Tensor) -> Tensor:
        """(N, rows, columns, D), whose last value is 1, for the classifier's bias."""
        tokens = self._network(normalise(images, _INPUT).to(self._type)).last_hidden_state[:, 1:]
        return F.pad(tokens.float(), (0, 1), value=1).unflatten(1, (_ROWS, _COLUMNS))


def _load_network() -> nn.Module:
    from transformers import Dinov2Model

    hub_file(HUB_NAME, "config.json")
    return Dinov2Model.from_pretrained(hub_file(HUB_NAME, "model.safetensors").parent)


def _snap_to_edges(coarse: Tensor, images: Tensor, window: int = 11, smoothness: float = 2e-3) -> Tensor:
    """The guided filter (He et al., 2010): in each window, the outline becomes a linear function of the colour."""

    def mean(x: Tensor) -> Tensor:
        for size, padding in (((window, 1), (window // 2, 0)), ((1, window), (0, window // 2))):
            x = F.avg_pool2d(x, size, 1, padding, count_include_pad=False)
        return x

    terms = torch.cat((images, coarse), dim=1)
    means = mean(terms)
    products = mean((images[:, :, None] * terms[:, None]).flatten(1, 2)).unflatten(1, (3, 4))
    covariance = (products - means[:, :3, None] * means[:, None]).permute(0, 3, 4, 1, 2)
    steadied = covariance[..., :3] + smoothness * torch.eye(3, device=images.device)
    slopes = torch.linalg.solve(steadied, covariance[..., 3:])[..., 0].permute(0, 3, 1, 2)
    offsets = means[:, 3:] - (slopes * means[:, :3]).sum(1, keepdim=True)
    return (mean(slopes) * images).sum(1, keepdim=True) + mean(offsets)
