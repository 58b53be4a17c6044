"""Put people on other ground, so that a network cannot lean on a site's own. Images are floats (N, 3, H, W) in 0-1."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from reid_pipeline.reid.training.chance import chosen, coordinates, uniform

_BANDS = 3


def replace_background(images: Tensor, outlines: Tensor) -> Tensor:
    """`outlines` (N, 1, H, W) is 1 on the person."""
    ground = torch.where(chosen(images, 0.3), _other_pictures_sides(images), _made_up_ground(images))
    return torch.lerp(ground, images, outlines)


def relight(images: Tensor, outlines: Tensor) -> Tensor:
    """The person is in more or less light than what is behind them, and more of it on one side."""
    rows, columns = coordinates(images)
    across, down = columns / len(columns) - 0.5, rows / len(rows) - 0.5
    gain = uniform(images, -0.4, 0.2) + uniform(images, -0.7, 0.7) * across + uniform(images, -0.4, 0.4) * down
    return (images * (gain * outlines).exp()).clamp(0, 1)


def _other_pictures_sides(images: Tensor) -> Tensor:
    """The outer sixth of another picture, mirrored until it fills the width."""
    strip = images.roll(len(images) // 3 + 1, 0)[..., : images.shape[3] // 6]
    return F.interpolate(torch.cat((strip, strip.flip(3), strip, strip.flip(3)), dim=3), images.shape[2:])


def _made_up_ground(images: Tensor) -> Tensor:
    """A dull colour with patches and grain, crossed by the likes of kerbs, markings, railings and shadows."""

    def colour() -> Tensor:
        return uniform(images, 0.12, 0.8) * (uniform(images, -0.35, 0.35, 3) * uniform(images, 0, 1)).exp()

    def noise(cell: int) -> Tensor:
        coarse = torch.randn_like(images[:, :1, ::cell, ::cell])
        return F.interpolate(coarse, images.shape[2:], mode="bilinear") * uniform(images, 0, 0.3).square()

    rows, columns = coordinates(images)
    ground = colour()
    for _ in range(_BANDS):
        angle, spacing = uniform(images, 0, math.pi), uniform(images, -2.5, 1).exp() * len(rows)
        wave = torch.sin(2 * math.pi * (rows * angle.sin() + columns * angle.cos()) / spacing + uniform(images, 0, 7))
        band = ((wave - uniform(images, 0, 1)) * spacing / 10).clamp(0, 1) * chosen(images, 0.4)
        ground = torch.lerp(ground, colour(), band * uniform(images, 0.3, 1))
    return (ground + noise(24) + noise(3)).clamp(0, 1)
