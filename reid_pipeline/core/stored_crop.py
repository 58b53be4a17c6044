"""A crop as a run keeps it."""

from dataclasses import dataclass

import cv2
import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Pixels


@dataclass(frozen=True)
class StoredCrop:
    tracklet: int
    offset_s: float
    quality: float
    jpeg: bytes

    def pixels(self) -> Pixels:
        pixels = cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB) if self.jpeg else None
        if pixels is None:
            raise ReidError(f"a stored crop of tracklet {self.tracklet} is damaged")
        return np.asarray(pixels, np.uint8)
