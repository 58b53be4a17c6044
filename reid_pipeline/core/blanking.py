"""Paint over erased people, and spare those who stand in front of them."""

import numpy as np

from reid_pipeline.core.geometry import intersections, to_centre_size, to_corners
from reid_pipeline.core.records import Floats, Pixels

GREY = 96
MARGIN = np.array([1.3, 1.12])
"""Times a box's width and height: arms and legs swing out of it between detections."""
IN_FRONT = 0.05
"""Whoever stands lower in the picture by this share of a body's height is nearer to the camera."""
_HEAD_AND_BODY = np.array([[0.3, 0, 0.7, 0.2], [0.1, 0.2, 0.9, 1]])
"""In shares of a box. The person behind can be seen through the rest of it."""


def erased_pixels(shape: tuple[int, ...], view: Floats, erased: Floats, others: Floats) -> np.ndarray:
    """A mask for a picture that shows the part `view` of a frame, at any scale. The boxes (N, 4) are the frame's."""
    zoom = np.tile(np.array(shape[1::-1]) / (view[2:] - view[:2]), 2)

    def region(box: Floats) -> tuple[slice, slice]:
        x0, y0, x1, y1 = np.round((box - np.tile(view[:2], 2)) * zoom).clip(0).astype(int)
        return slice(y0, y1), slice(x0, x1)

    mask = np.zeros(shape[:2], bool)
    # From the back to the front, so that each person hides those behind.
    layers = [(box[3] + IN_FRONT * (box[3] - box[1]), True, box) for box in erased]
    for _, is_erased, box in sorted(layers + [(box[3], False, box) for box in others], key=lambda each: each[0]):
        if is_erased:
            mask[region(to_corners(to_centre_size(box) * [1, 1, *MARGIN]))] = True
        else:
            for part in np.tile(box[:2], 2) + _HEAD_AND_BODY * np.tile(box[2:] - box[:2], 2):
                mask[region(part)] = False
    return mask


def blanked(pixels: Pixels, mask: np.ndarray) -> Pixels:
    painted = pixels.copy()
    painted[mask] = GREY
    return painted


def blanked_crop(pixels: Pixels, box: Floats, erased: Floats) -> Pixels:
    """The crop of somebody else, which was cut at `box`. It is given back itself if no erased person reaches it."""
    reaching = erased[intersections(box[None], erased)[0] > 0]
    mask = erased_pixels(pixels.shape, box, reaching, box[None])
    return blanked(pixels, mask) if mask.any() else pixels
