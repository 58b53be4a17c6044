"""Whether two crops from one camera show the very same picture, in spite of noise and changing light."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from reid_pipeline.core.records import Floats
from reid_pipeline.core.stored_crop import StoredCrop

HEIGHT, BANDS = 64, 3
FINE_BLUR, COARSE_BLUR = 1.0, 3.0
"""In pixels at that height. Finer detail is noise, and coarser is light and shade."""
FAINT_LEVELS, LEAST_DETAIL = 3.0, 0.02


@dataclass(frozen=True)
class Picture:
    time_s: float
    box: Floats
    """Where in the frame the crop was cut."""
    crop: StoredCrop

    @cached_property
    def grey(self) -> Floats:
        return cv2.cvtColor(self.crop.pixels(), cv2.COLOR_RGB2GRAY).astype(np.float32)


def sameness(first: Picture, second: Picture) -> Floats:
    """For the top, middle and bottom of what both show, the correlation of their detail. Blank pictures give 0."""
    shared = np.r_[np.maximum(first.box[:2], second.box[:2]), np.minimum(first.box[2:], second.box[2:])].round()
    width, height = shared[2:] - shared[:2]
    if min(width, height) < 4:
        return np.zeros(BANDS)
    size = max(round(HEIGHT * width / height), 1), HEIGHT
    one, other = _detail(first, shared, size), _detail(second, shared, size)
    if min(one.std(), other.std()) ** 2 < LEAST_DETAIL:
        return np.zeros(BANDS)
    both, own, others = (
        np.array([band.mean() for band in np.array_split(product, BANDS)]) + LEAST_DETAIL
        for product in (one * other, one**2, other**2)
    )
    return both / np.sqrt(own * others)


def _detail(picture: Picture, part: Floats, size: tuple[int, int]) -> Floats:
    """The edges in this part of the frame, at the same contrast everywhere."""
    box = picture.box.round().reshape(2, 2)
    corners = (part.reshape(2, 2) - box[0]) * picture.grey.shape[::-1] / (box[1] - box[0])
    x0, y0, x1, y1 = corners.round().astype(int).ravel()
    pixels = picture.grey[max(min(y0, y1 - 1), 0) : max(y1, 1), max(min(x0, x1 - 1), 0) : max(x1, 1)]
    grey = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    edges = _blurred(grey, FINE_BLUR) - _blurred(grey, COARSE_BLUR)
    return edges / np.sqrt(_blurred(edges**2, 2 * COARSE_BLUR) + FAINT_LEVELS**2)


def _blurred(values: np.ndarray, spread: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), spread), np.float32)
