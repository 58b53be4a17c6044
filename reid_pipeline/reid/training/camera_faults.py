"""What poor cameras do to a picture. Like all augmentation, it works on a batch of floats (N, 3, H, W) in 0-1."""

import math

import torch
from torch import Tensor

from reid_pipeline.reid.training.chance import coordinates, uniform

_MAX_BLUR_SIGMA = 1 / 80  # Of the height: about what a person 40 pixels tall looks like when enlarged.
_BLOCK = 8


def grey(images: Tensor) -> Tensor:
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


def recolour(images: Tensor, strength: float) -> Tensor:
    """Another camera's saturation, contrast, exposure, white balance and gamma."""

    def factor(spread: float, channels: int = 1) -> Tensor:
        return uniform(images, -spread * strength, spread * strength, channels).exp()

    images = torch.lerp(grey(images), images, factor(0.2))
    images = torch.lerp(images.mean((1, 2, 3), keepdim=True), images, factor(0.2))
    return (images * factor(0.2) * factor(0.04, channels=3)).clamp(0, 1).pow(factor(0.2))


def tint(images: Tensor) -> Tensor:
    """Coloured light or a wrong white balance, with washed-out colours and a haze that lifts the shadows."""
    images = torch.lerp(grey(images), images, uniform(images, 0.5, 1.1))
    haze = uniform(images, 0, 0.15)
    return (torch.lerp(images, torch.ones_like(images), haze) * uniform(images, -0.15, 0.15, 3).exp()).clamp(0, 1)


def dim(images: Tensor) -> Tensor:
    """Too little light, and the sensor's noise that comes with it."""
    noise = torch.randn_like(images[:, :, ::2, ::2]).repeat_interleave(2, 2).repeat_interleave(2, 3)
    noise = noise[:, :, : images.shape[2], : images.shape[3]]
    return (images * uniform(images, 0.4, 0.8) + noise * uniform(images, 0, 0.03)).clamp(0, 1)


def blur(images: Tensor) -> Tensor:
    """A Gaussian of a different width for each image, as a matrix product along each axis."""
    sigma = uniform(images, 0.2, 1) * _MAX_BLUR_SIGMA * images.shape[2]

    def kernel(positions: Tensor) -> Tensor:
        exponents = -0.5 * ((positions[:, None] - positions) / sigma).square()
        return exponents.clamp(min=-30).softmax(-1)  # Smaller weights would be denormal, which CPUs are slow with.

    rows, columns = coordinates(images)
    return kernel(rows[:, 0]) @ images @ kernel(columns).transpose(2, 3)


def compress(images: Tensor) -> Tensor:
    """As a codec does: round the cosine transform of each block, colour more coarsely than brightness."""

    def transform(positions: Tensor) -> Tensor:
        place, block = positions % _BLOCK, positions // _BLOCK
        waves = torch.cos(math.pi * place[:, None] * (place + 0.5) / _BLOCK) * (block[:, None] == block)
        return waves * ((1 + (place[:, None] > 0)) / _BLOCK).sqrt()

    rows, columns = coordinates(images)
    down, across = transform(rows[:, 0]), transform(columns)
    step = uniform(images, 0.02, 0.12) * (1 + (rows % _BLOCK + columns % _BLOCK) / 2)

    def rounded(planes: Tensor, step: Tensor) -> Tensor:
        return down.T @ ((down @ planes @ across.T / step).round() * step) @ across

    brightness = grey(images)
    return (rounded(brightness, step) + rounded(images - brightness, 1.5 * step)).clamp(0, 1)
