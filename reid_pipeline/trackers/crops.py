"""Choose the few crops of a tracklet that are worth embedding."""

import cv2
import numpy as np

from reid_pipeline.core.geometry import areas, at_edge, intersections
from reid_pipeline.core.records import SURE_SCORE, Crop, Detections, Floats, Pixels
from reid_pipeline.video.frame import Frame

CROP_HEIGHT = 256
"""Crops are kept no taller than this."""
WINDOW_S = 0.5
"""The best detection of each such stretch is a candidate."""
SECONDS_PER_CROP = 1.2
MOST_CROPS = 8
SHARP_HEIGHT = 96
LEAST_QUALITY = 1e-3
LEAST_SHARE_OF_BEST = 0.4


def box_qualities(found: Detections, size: tuple[int, int]) -> Floats:
    """From 0 to 1: how fully and clearly each box shows one person."""
    boxes = found.boxes
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    covered = intersections(boxes, boxes) / areas(boxes)[:, None] * (found.scores >= SURE_SCORE)
    np.fill_diagonal(covered, 0)
    # Whoever stands lower in the picture is in front. Someone behind only shows at the margins.
    in_front = boxes[None, :, 3] > boxes[:, None, 3] - 0.05 * height[:, None]
    visible = (1 - covered * np.where(in_front, 1, 0.3)).prod(1)
    whole = np.where(at_edge(boxes, np.array(size)), [0.4, 0.8], 1).prod(1)
    upright = np.minimum(height / width / 1.8, 1) * np.minimum(4.5 * width / height, 1)
    clear = np.sqrt(np.minimum(height / SHARP_HEIGHT, 1) * found.scores)
    return np.maximum(visible**2 * whole * upright * clear, LEAST_QUALITY)


def cut_crop(frame: Frame, box: Floats) -> Pixels:
    pixels = frame.cut(box, CROP_HEIGHT * 3 // 4)
    if len(pixels) <= CROP_HEIGHT:
        return pixels.copy()
    width = max(1, round(pixels.shape[1] * CROP_HEIGHT / len(pixels)))
    return np.asarray(cv2.resize(pixels, (width, CROP_HEIGHT), interpolation=cv2.INTER_AREA))


class CropChooser:
    """For one tracklet. Holds on to one frame at a time, and cuts pixels only from the best of each window."""

    def __init__(self) -> None:
        self._candidates: list[Crop] = []
        self._best: tuple[float, Frame, Floats] | None = None
        self._window_end_s = 0.0
        self._last_box: list[float] = []

    def offer(self, frame: Frame, box: Floats, quality: float) -> None:
        if self._last_box == (sides := box.tolist()):
            return  # A still view's detection, repeated: it adds no new view.
        self._last_box = sides
        if self._best is None or frame.offset_s >= self._window_end_s:
            self._cut_best()
            self._window_end_s = frame.offset_s + WINDOW_S
        if self._best is None or quality > self._best[0]:
            self._best = (quality, frame, box)

    def choose(self) -> list[Crop]:
        """The best candidate of each equal part of the tracklet, leaving out poor ones."""
        self._cut_best()
        crops = self._candidates
        count = min(len(crops), MOST_CROPS, 1 + round((crops[-1].offset_s - crops[0].offset_s) / SECONDS_PER_CROP))
        sharpness = np.array([_sharpness(crop.pixels) for crop in crops])
        # Blur is judged against the tracklet's own crops, since cameras and clothes differ in detail.
        qualities = np.array([crop.quality for crop in crops]) * np.minimum(2 * sharpness / np.median(sharpness), 1)
        best = [part[qualities[part].argmax()] for part in np.array_split(np.arange(len(crops)), count)]
        return [
            Crop(crops[index].offset_s, float(qualities[index]), crops[index].pixels)
            for index in best
            if qualities[index] >= LEAST_SHARE_OF_BEST * qualities.max()
        ]

    def _cut_best(self) -> None:
        if self._best is not None:
            quality, frame, box = self._best
            self._candidates.append(Crop(frame.offset_s, quality, cut_crop(frame, box)))
            self._best = None


def _sharpness(pixels: Pixels) -> float:
    grey = cv2.resize(pixels[..., 1], (32, 64), interpolation=cv2.INTER_LINEAR)
    return float(cv2.norm(cv2.Laplacian(grey, cv2.CV_16S), cv2.NORM_L1)) + 1.0
