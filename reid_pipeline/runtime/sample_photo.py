"""Pictures made from the sample photos that Ultralytics installs: for calibrating int8, and for the demo."""

import importlib.util
from pathlib import Path

import cv2
import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Pixels

# The three pedestrians in the street photo, as x0, y0, x1, y1.
PEDESTRIANS = ((48, 396, 246, 906), (220, 402, 348, 862), (668, 388, 810, 880))


def load_photo(name: str = "bus.jpg") -> Pixels:
    package = importlib.util.find_spec("ultralytics")  # Finds it without importing it.
    if package is None or package.origin is None:
        raise ReidError("the package ultralytics is not installed")
    data = np.fromfile(Path(package.origin).parent / "assets" / name, np.uint8)
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))


def sample_scenes(seed: int, size: tuple[int, int], count: int = 48) -> list[Pixels]:
    """Views with people from tiny to large, under varied light."""
    rng = np.random.default_rng(seed)
    photos = [load_photo(), load_photo(), load_photo("zidane.jpg")]
    height, width = size
    scenes = []
    for index in range(count):
        photo = photos[index % len(photos)]
        zoom = rng.uniform(0.25, 1.2) * height / photo.shape[0]
        small = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        top, left = int(rng.integers(height // 4)), int(rng.integers(width // 2))
        tiled = np.pad(small, ((top, height), (left, width), (0, 0)), "symmetric")
        scenes.append(_relight(tiled[:height, :width], rng))
    return scenes


def sample_crops(seed: int, size: tuple[int, int], count: int = 96) -> list[Pixels]:
    """Pedestrians in varied framing, colours, light and sharpness."""
    rng = np.random.default_rng(seed)
    photo = load_photo()
    crops = []
    for index in range(count):
        box = np.array(PEDESTRIANS[index % len(PEDESTRIANS)]) + rng.normal(0, 18, 4)
        x0, y0, x1, y1 = box.clip(0).astype(int)
        crop = photo[y0:y1, x0:x1][:, :: rng.choice([-1, 1])].astype(np.float32)
        for clothes in np.array_split(crop[len(crop) // 7 :, crop.shape[1] // 6 : -crop.shape[1] // 6], 2):
            clothes += rng.uniform(0, 0.7) * (rng.uniform(0, 255, 3) - clothes)
        height = int(rng.uniform(48, 256))
        small = cv2.resize(crop, (height // 2, height), interpolation=cv2.INTER_AREA)
        crops.append(_relight(cv2.resize(small, size[::-1]), rng))
    return crops


def _relight(image: np.ndarray, rng: np.random.Generator) -> Pixels:
    light = rng.uniform(0.6, 1.3) * rng.uniform(0.9, 1.1, 3)
    return (255 * (image / 255) ** rng.uniform(0.6, 1.3) * light).clip(0, 255).astype(np.uint8)
