"""Count and list a gallery's tracklets without reading them. Ids rise, and none is given twice."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select

from reid_pipeline.core.records import Ints
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store, among

_tracklets = schema.tracklets.c


class Origin(NamedTuple):
    camera: str
    number: int
    infrared: bool


def count_tracklets(store: Store, after_id: int | None = None) -> int:
    counted = select(func.count()).select_from(schema.tracklets)  # Quickest with no condition.
    return store.db.scalar(counted if after_id is None else counted.where(_tracklets.id > after_id)) or 0


def last_tracklet_id(store: Store) -> int:
    """0 if there is none."""
    return store.db.scalar(select(func.max(_tracklets.id))) or 0


def tracklet_ids(store: Store, after_id: int = 0, most: int | None = None) -> Ints:
    """Rising."""
    ids = select(_tracklets.id).where(_tracklets.id > after_id).order_by(_tracklets.id).limit(most)
    return np.fromiter(store.db.scalars(ids), int)


def read_origins(store: Store, ids: Collection[int]) -> dict[int, Origin]:
    """By rising id."""
    wanted = select(_tracklets.id, schema.recordings.c.camera, _tracklets.number, _tracklets.infrared)
    rows = store.db.execute(wanted.join(schema.recordings).where(among(_tracklets.id, ids)).order_by(_tracklets.id))
    return {row.id: Origin(*row[1:]) for row in rows}
