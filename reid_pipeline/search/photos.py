"""From a user's picture to the people in it."""

import io
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.image_files import HugeImageError, UnreadableImageError, read_image
from reid_pipeline.core.records import SURE_SCORE, Detections, Pixels
from reid_pipeline.detectors.base import Detector, without_duplicates

Box = tuple[int, int, int, int]
"""x0, y0, x1, y1."""

MOST_BYTES, MOST_PIXELS, LEAST_SIDE = 50_000_000, 64_000_000, 8
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
CROP_SHAPE, TALLEST_CROP = 1.5, 400
"""A picture this much taller than wide, and no taller than that, is a crop. A phone's is as narrow, but larger."""
NEAR_SIDE, FAR_SIDE = 640, 1280
SIZE_STEP = 160


def decode_photo(data: bytes, name: str = "the photo", least_side: int = LEAST_SIDE) -> Pixels:
    """Upright, as its EXIF says."""
    if len(data) > MOST_BYTES:
        raise ReidError(f"{name} is larger than {MOST_BYTES // 10**6} MB")
    too_large = ReidError(f"{name} has more than {MOST_PIXELS // 10**6} megapixels")

    def check_size(width: int, height: int) -> None:
        if width * height > MOST_PIXELS:
            raise too_large
        if min(width, height) < least_side:
            raise ReidError(f"{name} is only {width}x{height} pixels")

    try:
        return read_image(io.BytesIO(data), FORMATS, check_size)
    except HugeImageError as error:
        raise too_large from error
    except UnreadableImageError as error:
        raise ReidError(f"{name} is not a whole JPEG, HEIC, PNG, WebP, BMP, TIFF or GIF picture") from error


def read_photo(path: Path) -> Pixels:
    try:
        with path.open("rb") as file:
            return decode_photo(file.read(MOST_BYTES + 1), str(path))
    except OSError as error:
        raise ReidError(f"cannot read {path}: {error.strerror}") from error


def find_people(photo: Pixels, detector: Callable[[], Detector]) -> list[Box]:
    """From left to right. A crop is its own box, and needs no detector."""
    height, width = photo.shape[:2]
    whole = [(0, 0, width, height)] if height >= CROP_SHAPE * width else []
    if whole and height <= TALLEST_CROP:
        return whole
    # Someone who fills a large picture is found only at the small size, and someone far away only at the large.
    longest = max(height, width)
    sides = {min(longest, NEAR_SIDE), min(max(longest // 2, NEAR_SIDE), FAR_SIDE, longest)}
    found = [_detect(photo, side / longest, detector()) for side in sorted(sides)]
    boxes, scores = np.concatenate([each.boxes for each in found]), np.concatenate([each.scores for each in found])
    people = without_duplicates(boxes, scores, (height, width))
    sure = people.boxes[people.scores >= SURE_SCORE].round().astype(int).tolist()
    return [(x0, y0, x1, y1) for x0, y0, x1, y1 in sorted(sure, key=lambda box: box[0] + box[2])] or whole


def cut(photo: Pixels, box: Box) -> Pixels:
    return photo[box[1] : box[3], box[0] : box[2]]


def scaled(pixels: Pixels, zoom: float) -> Pixels:
    height, width = (max(round(side * zoom), 1) for side in pixels.shape[:2])
    return np.asarray(
        cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    )


def _detect(photo: Pixels, zoom: float, detector: Detector) -> Detections:
    small = scaled(photo, zoom)
    # A network is compiled for each size that it meets, so photos are padded to a few.
    below, right = (-side % SIZE_STEP for side in small.shape[:2])
    found = detector.detect([np.pad(small, ((0, below), (0, right), (0, 0)), constant_values=114)])[0]
    return Detections(found.boxes / zoom, found.scores)
