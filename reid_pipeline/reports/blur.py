"""Show one person, and blur the rest.

What stays sharp is chosen, not what is blurred, so that people whom the detector missed are hidden too.
"""

import math

import cv2
import numpy as np

from reid_pipeline.core.geometry import to_centre_size, to_corners
from reid_pipeline.core.records import Floats, Pixels

BYSTANDER_MARGIN = 1.15
CELLS_ALONG_FRAME = 48
CELLS_ALONG_PERSON = 8
"""A head is about a seventh of a person, so it becomes one patch of colour."""
_TRUNK = np.array([0.25, 0.18, 0.75, 0.6])


def only_person(pixels: Pixels, view: Floats, box: Floats | None, others: Floats) -> Pixels:
    """`pixels` show the part `view` of a frame, at any scale. Without a `box`, everything is blurred."""
    height, width = pixels.shape[:2]
    tallest = max([0 if box is None else box[3] - box[1], *(others[:, 3] - others[:, 1])])
    cell = max(max(width, height) / CELLS_ALONG_FRAME, tallest * height / (view[3] - view[1]) / CELLS_ALONG_PERSON)
    cell = 1.4 ** math.ceil(math.log(cell, 1.4))  # In steps, or a video would shimmer.
    cells = max(round(width / cell), 1), max(round(height / cell), 1)
    small = cv2.resize(pixels, cells, interpolation=cv2.INTER_AREA)
    shown = np.asarray(cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR), np.uint8)
    if box is not None:
        cv2.copyTo(pixels, _sharp_part((height, width), view, box, others), shown)
    return shown


def sharp_share(box: Floats, others: Floats) -> float:
    """How much of the person's box is left unblurred."""
    return float(_sharp_part((64, 32), box, box, others).mean())


def _sharp_part(shape: tuple[int, int], view: Floats, box: Floats, others: Floats) -> Pixels:
    sharp = np.zeros(shape, np.uint8)
    zoom = np.tile(shape[::-1] / (view[2:] - view[:2]), 2)

    def paint(corners: Floats, value: int) -> None:
        x0, y0, x1, y1 = np.round((corners - np.tile(view[:2], 2)) * zoom).clip(0).astype(int)
        sharp[y0:y1, x0:x1] = value

    size = box[2:] - box[:2]
    grown = to_corners(to_centre_size(others) * [1, 1, BYSTANDER_MARGIN, BYSTANDER_MARGIN])
    # Whoever stands clearly higher in the picture is behind, and cannot show through the person's trunk.
    behind = others[:, 3] < box[3] - 0.05 * size[1]
    paint(box, 1)
    for other in grown[behind]:
        paint(other, 0)
    paint(np.tile(box[:2], 2) + _TRUNK * np.tile(size, 2), 1)
    for other in grown[~behind]:
        paint(other, 0)
    return sharp
