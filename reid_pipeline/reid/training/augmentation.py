"""Augment a whole batch at once, on its device, with separate random choices for each image.

On a GPU, nothing here copies to or from the host or branches on a tensor's value, so a CUDA graph can capture it.
Images are floats (N, 3, H, W), in 0-1 until they are normalised.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from reid_pipeline.reid.model import normalise
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training import backgrounds, camera_faults
from reid_pipeline.reid.training.chance import chosen, coordinates, uniform
from reid_pipeline.reid.training.config import AugmentationConfig

_RECTANGLE_TRIES = 100


def augment(pixels: Tensor, config: AugmentationConfig, spec: ModelSpec) -> Tensor:
    """From resized uint8 images (N, H, W, 3) to normalised network input (N, 3, H, W).

    `background` and `relight` need the person's outline as a fourth channel.
    """
    planes = pixels.permute(0, 3, 1, 2).contiguous().float() / 255
    images, outlines = planes[:, :3], planes[:, 3:]
    treatments: tuple[tuple[float, Callable[[Tensor, Tensor], Tensor]], ...] = (
        (config.background, backgrounds.replace_background),
        (config.relight, backgrounds.relight),
        (config.occlude, lambda x, _: _occlude(x)),
        (config.colour, lambda x, _: camera_faults.recolour(x, config.colour_strength)),
        (config.tint, lambda x, _: camera_faults.tint(x)),
        (config.dim, lambda x, _: camera_faults.dim(x)),
        (config.compress, lambda x, _: camera_faults.compress(x)),
        (config.blur, lambda x, _: camera_faults.blur(x)),
    )
    for probability, treat in treatments:
        if not probability:
            continue
        treated = chosen(images, probability)
        if images.device.type != "cpu":
            images = torch.where(treated, treat(images, outlines), images)
        elif (some := treated.flatten()).any():  # A CPU saves the work for the other images.
            images[some] = treat(images[some], outlines[some])
    images = normalise(_reframe(images, config), spec)
    if config.erase:
        # The released code writes the mean after normalising, so the patch is light grey rather than neutral.
        fill = torch.cat([torch.full_like(images[:1, :1, :1, :1], value) for value in spec.mean], dim=1)
        images = torch.where(_rectangles(images) & chosen(images, config.erase), fill, images)
    return images.contiguous(memory_format=torch.channels_last)


def _reframe(images: Tensor, config: AugmentationConfig) -> Tensor:
    """Flip, shift (the same as padding with black and cropping), zoom, cut and tilt, in one resampling."""
    height, width = images.shape[2:]
    rows, columns = coordinates(images)
    y, x = (2 * rows + 1) / height - 1, (2 * columns + 1) / width - 1
    x = torch.where(chosen(images, config.flip), -x, x)
    shifts = uniform(images, -config.shift_px, config.shift_px + 1, channels=2).floor()
    y, x = y + shifts[:, :1] * 2 / height, x + shifts[:, 1:] * 2 / width
    if config.zoom:
        scales = (uniform(images, -0.15, 0.15, channels=2) * chosen(images, config.zoom)).exp()
        y, x = y * scales[:, :1], x * scales[:, 1:]
    if config.partial:
        removed = uniform(images, 0, 0.5) * chosen(images, config.partial)
        y = y * (1 - removed) + removed * uniform(images, -1, 1)
    if config.from_above:
        # The head is nearer than the feet, so it is larger, and people away from the middle of the view lean.
        above = chosen(images, config.from_above)
        nearness, lean = uniform(images, 0, 0.3) * above, uniform(images, -0.35, 0.35) * above
        y, x = (y - nearness) / (1 - nearness * y), (x + lean * y) / (1 - nearness * y)
    grid = torch.stack(torch.broadcast_tensors(x[:, 0], y[:, 0]), dim=-1)
    # Black edges are the published recipe's. With other backgrounds they would be all that marks a loose box.
    return F.grid_sample(images, grid, padding_mode="border" if config.background else "zeros", align_corners=False)


def _rectangles(images: Tensor) -> Tensor:
    """Random erasing's masks (N, 1, H, W): 2-40% of the area, with sides in a ratio of 0.3 to 3.33."""
    height, width = images.shape[2:]
    areas = uniform(images, 0.02, 0.4, _RECTANGLE_TRIES) * height * width
    aspects = uniform(images, 0.3, 1 / 0.3, _RECTANGLE_TRIES)
    heights, widths = (areas * aspects).sqrt().round(), (areas / aspects).sqrt().round()
    first_to_fit = ((heights < height) & (widths < width)).byte().argmax(1, keepdim=True)
    tall, wide = heights.gather(1, first_to_fit), widths.gather(1, first_to_fit)
    top = (uniform(images, 0, 1) * (height - tall + 1)).floor()
    left = (uniform(images, 0, 1) * (width - wide + 1)).floor()
    rows, columns = coordinates(images)
    return ((rows >= top) & (rows < top + tall)) & ((columns >= left) & (columns < left + wide))


def _occlude(images: Tensor) -> Tensor:
    """Put somebody else from the batch in front: their body at one side, or their head and shoulders below."""
    height, width = images.shape[2:]
    rows, columns = coordinates(images)
    others = images.roll(len(images) // 4 + 1, 0)
    share = uniform(images, 0.15, 0.4)
    at_side = torch.where(chosen(images, 0.5), columns, width - 1 - columns) < share * width
    beside = torch.where(at_side, others.roll(width // 2, 3), images)
    below = torch.where(rows >= (1 - share) * height, others.roll(height * 6 // 10, 2), images)
    return torch.where(chosen(images, 0.6), beside, below)
