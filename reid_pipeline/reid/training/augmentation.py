"""Augment a whole batch at once, on its device, with separate random choices for each image.

Nothing here copies to or from the host or branches on a tensor's value, so a CUDA graph can capture it.
Images are floats (N, 3, H, W), in 0-1 until they are normalised.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from reid_pipeline.reid.model import normalise
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training.config import AugmentationConfig

_RECTANGLE_TRIES = 100
_MAX_BLUR_SIGMA = 1 / 80  # Of the height: about what a person 40 pixels tall looks like when enlarged.


def augment(pixels: Tensor, config: AugmentationConfig, spec: ModelSpec) -> Tensor:
    """From resized uint8 images (N, H, W, 3) to normalised network input (N, 3, H, W)."""
    images = pixels.permute(0, 3, 1, 2).contiguous().float() / 255
    treatments = (
        (config.occlude, _occlude),
        (config.colour, lambda x: _recolour(x, config.colour_strength)),
        (config.blur, _blur),
    )
    for probability, treat in treatments:
        if probability:
            images = torch.where(_chosen(images, probability), treat(images), images)
    images = normalise(_reframe(images, config), spec)
    if config.erase:
        # The released code writes the mean after normalising, so the patch is light grey rather than neutral.
        fill = torch.cat([torch.full_like(images[:1, :1, :1, :1], value) for value in spec.mean], dim=1)
        images = torch.where(_rectangles(images) & _chosen(images, config.erase), fill, images)
    return images.contiguous(memory_format=torch.channels_last)


def _uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """Random numbers (N, channels, 1, 1)."""
    return images.new_empty(len(images), channels, 1, 1).uniform_(low, high)


def _chosen(images: Tensor, probability: float) -> Tensor:
    return _uniform(images, 0, 1) < probability


def _coordinates(images: Tensor) -> tuple[Tensor, Tensor]:
    """Row numbers (H, 1) and column numbers (W,)."""
    rows, columns = (torch.arange(size, device=images.device, dtype=images.dtype) for size in images.shape[2:])
    return rows[:, None], columns


def _grey(images: Tensor) -> Tensor:
    return 0.299 * images[:, :1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:]


def _reframe(images: Tensor, config: AugmentationConfig) -> Tensor:
    """Flip, shift (the same as padding with black and cropping), zoom and cut, in one resampling."""
    height, width = images.shape[2:]
    rows, columns = _coordinates(images)
    y, x = (2 * rows + 1) / height - 1, (2 * columns + 1) / width - 1
    x = torch.where(_chosen(images, config.flip), -x, x)
    shifts = _uniform(images, -config.shift_px, config.shift_px + 1, channels=2).floor()
    y, x = y + shifts[:, :1] * 2 / height, x + shifts[:, 1:] * 2 / width
    if config.zoom:
        scales = (_uniform(images, -0.15, 0.15, channels=2) * _chosen(images, config.zoom)).exp()
        y, x = y * scales[:, :1], x * scales[:, 1:]
    if config.partial:
        removed = _uniform(images, 0, 0.5) * _chosen(images, config.partial)
        y = y * (1 - removed) + removed * _uniform(images, -1, 1)
    grid = torch.stack(torch.broadcast_tensors(x[:, 0], y[:, 0]), dim=-1)
    return F.grid_sample(images, grid, align_corners=False)


def _rectangles(images: Tensor) -> Tensor:
    """Random erasing's masks (N, 1, H, W): 2-40% of the area, with sides in a ratio of 0.3 to 3.33."""
    height, width = images.shape[2:]
    areas = _uniform(images, 0.02, 0.4, _RECTANGLE_TRIES) * height * width
    aspects = _uniform(images, 0.3, 1 / 0.3, _RECTANGLE_TRIES)
    heights, widths = (areas * aspects).sqrt().round(), (areas / aspects).sqrt().round()
    first_to_fit = ((heights < height) & (widths < width)).byte().argmax(1, keepdim=True)
    tall, wide = heights.gather(1, first_to_fit), widths.gather(1, first_to_fit)
    top = (_uniform(images, 0, 1) * (height - tall + 1)).floor()
    left = (_uniform(images, 0, 1) * (width - wide + 1)).floor()
    rows, columns = _coordinates(images)
    return ((rows >= top) & (rows < top + tall)) & ((columns >= left) & (columns < left + wide))


def _occlude(images: Tensor) -> Tensor:
    """Put somebody else from the batch in front: their body at one side, or their head and shoulders below."""
    height, width = images.shape[2:]
    rows, columns = _coordinates(images)
    others = images.roll(len(images) // 4 + 1, 0)
    share = _uniform(images, 0.15, 0.4)
    at_side = torch.where(_chosen(images, 0.5), columns, width - 1 - columns) < share * width
    beside = torch.where(at_side, others.roll(width // 2, 3), images)
    below = torch.where(rows >= (1 - share) * height, others.roll(height * 6 // 10, 2), images)
    return torch.where(_chosen(images, 0.6), beside, below)


def _recolour(images: Tensor, strength: float) -> Tensor:
    """Another camera's saturation, contrast, exposure, white balance and gamma."""

    def factor(spread: float, channels: int = 1) -> Tensor:
        return _uniform(images, -spread * strength, spread * strength, channels).exp()

    images = torch.lerp(_grey(images), images, factor(0.2))
    images = torch.lerp(images.mean((1, 2, 3), keepdim=True), images, factor(0.2))
    return (images * factor(0.2) * factor(0.04, channels=3)).clamp(0, 1).pow(factor(0.2))


def _blur(images: Tensor) -> Tensor:
    """A Gaussian of a different width for each image, as a matrix product along each axis."""
    sigma = _uniform(images, 0.2, 1) * _MAX_BLUR_SIGMA * images.shape[2]

    def kernel(positions: Tensor) -> Tensor:
        return (-0.5 * ((positions[:, None] - positions) / sigma).square()).softmax(-1)

    rows, columns = _coordinates(images)
    return kernel(rows[:, 0]) @ images @ kernel(columns).transpose(2, 3)
