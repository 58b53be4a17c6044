"""Read a gallery's stored crops."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from reid_pipeline.core.stored_crop import StoredCrop
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store, among

_JPEG = select(schema.pictures.c.jpeg).where(schema.pictures.c.crop == bindparam("crop"))


class CropEntry(NamedTuple):
    """A stored crop without its picture."""

    id: int
    tracklet: int
    offset_s: float
    quality: float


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


def list_crops(store: Store, tracklets: Collection[int] | None = None) -> Iterator[CropEntry]:
    """Those of these tracklets, or all."""
    crops = schema.crops.c
    listed = select(crops.id, crops.tracklet, crops.offset_s, crops.quality)
    if tracklets is not None:
        listed = listed.where(among(crops.tracklet, tracklets))
    return map(CropEntry._make, store.db.execute(listed))


def read_jpeg(store: Store, crop: int) -> bytes | None:
    return store.db.scalar(_JPEG, {"crop": crop})


def count_crops(store: Store, after_tracklet: int = 0) -> int:
    return store.db.scalar(select(func.count()).where(schema.crops.c.tracklet > after_tracklet)) or 0


def crop_counts(store: Store, least_quality: float) -> dict[int, int]:
    """How many crops of this quality each tracklet has. Those with none are left out."""
    crops = schema.crops.c
    counted = select(crops.tracklet, func.count()).where(crops.quality >= least_quality).group_by(crops.tracklet)
    return dict(store.db.execute(counted).all())
