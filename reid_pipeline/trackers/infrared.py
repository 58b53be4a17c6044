"""Tell infrared pictures from colour ones."""

import cv2
import numpy as np

from reid_pipeline.core.records import Floats, Pixels

VIEW_NOISE, PERSON_NOISE = 2.0, 1.2
"""The most colour that noise accounts for, in levels. It is less for a person, whose pixels are averaged."""
MOST_TINT, NOISE_PER_TINT = 12.0, 0.1
"""Many cameras tint their infrared pictures slightly, and compression smears part of that tint."""
LEAST_TONE_RANGE = 0.02
"""Tones that lie closer together than this share of the scale have one tint."""
STAYING_INFRARED = 1.4
"""It takes this much more colour to end infrared footage, so that noise cannot cut its tracks to pieces."""
VIEW_SAMPLES, PERSON_GRID = 24, (6, 12)


def is_infrared(image: Pixels, boxes: Floats, was_infrared: bool = False) -> bool:
    """Whether neither a view nor the people in it have colour. Either alone may be grey by day."""
    most = STAYING_INFRARED if was_infrared else 1.0
    step = max(min(image.shape[:2]) // VIEW_SAMPLES, 1)
    if _colour(image[::step, ::step], VIEW_NOISE) >= most:
        return False
    people = [_colour_of_person(image[y0 : y1 + 1, x0 : x1 + 1]) for x0, y0, x1, y1 in boxes.astype(int).tolist()]
    return sum(people) <= most * len(people)


def is_monochrome(crop: Pixels) -> bool:
    """Whether a picture of someone has no colour but a tint."""
    return _colour_of_person(crop) <= 1


def _colour_of_person(crop: Pixels) -> float:
    return _colour(cv2.resize(crop.astype(np.float32), PERSON_GRID, interpolation=cv2.INTER_AREA), PERSON_NOISE)


def _colour(pixels: np.ndarray, noise: float) -> float:
    """How far hues differ in ways that do not follow from brightness, as a multiple of what noise accounts for."""
    red, green, blue = pixels.transpose(2, 0, 1).reshape(3, -1).astype(float)
    hues = np.stack([red - green, blue - green])
    cast = hues.mean(1, keepdims=True)
    brightness = (red + green + blue) / (3 * 255)
    tones = np.stack([np.ones_like(brightness), brightness, brightness**2])
    stiffness = len(brightness) * LEAST_TONE_RANGE**2 * np.diag([0, 1, 1])
    tint = np.linalg.solve(tones @ tones.T + stiffness, tones @ (hues - cast).T).T @ tones
    spread = (hues - tint.clip(-MOST_TINT, MOST_TINT)).std(1).max()
    return float(spread / (noise + NOISE_PER_TINT * min(np.abs(cast).max(), MOST_TINT)))
