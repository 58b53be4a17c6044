"""Read a gallery's stored crops."""

from collections.abc import Collection

from sqlalchemy import select

from reid_pipeline.core.stored_crop import StoredCrop
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store, among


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
