"""Read a gallery's stored crops."""

from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np
from sqlalchemy import select

from reid_pipeline.errors import ReidError
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store, among
from reid_pipeline.records import Pixels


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


def read_crops(store: Store, tracklets: Collection[int]) -> list[StoredCrop]:
    """By tracklet id, and then by time, as their embeddings are stored."""
    crops, pictures = schema.crops, schema.pictures
    rows = store.db.execute(
        select(crops.c.tracklet, crops.c.offset_s, crops.c.quality, pictures.c.jpeg)
        .join(pictures, pictures.c.crop == crops.c.id)
        .where(among(crops.c.tracklet, tracklets))
        .order_by(crops.c.tracklet, crops.c.offset_s)
    )
    return [StoredCrop(*row) for row in rows]
