"""Random numbers and pixel positions for augmenting a batch (N, C, H, W), made on the batch's device."""

import torch
from torch import Tensor


def uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """Random numbers (N, channels, 1, 1)."""
    return images.new_empty(len(images), channels, 1, 1).uniform_(low, high)


def chosen(images: Tensor, probability: float) -> Tensor:
    return uniform(images, 0, 1) < probability


def coordinates(images: Tensor) -> tuple[Tensor, Tensor]:
    """Row numbers (H, 1) and column numbers (W,)."""
    rows, columns = (torch.arange(size, device=images.device, dtype=images.dtype) for size in images.shape[2:])
    return rows[:, None], columns
