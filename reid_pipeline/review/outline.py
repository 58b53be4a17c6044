"""When each camera filmed and each tracklet was seen. Too slow to read for every page, so it is kept up to date."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import func, select

from reid_pipeline.core.records import STEP
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.results import Results, read_coverage
from reid_pipeline.gallery.rulings import FIRST_STEP
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.timeline import TimeAxis

STAY = np.dtype([("tracklet", "i8"), ("recording", "i8"), ("from_s", "f8"), ("until_s", "f8")])


@dataclass(frozen=True)
class Outline:
    footage: Results
    """With every recording and gap, and no people."""
    timeline: TimeAxis
    stays: np.ndarray
    """As `STAY`, by tracklet id. Times are offsets in the recording."""
    footage_state: object

    def origin_s(self, camera: str, recording: str) -> float:
        """Where a recording begins on the timeline."""
        return self.timeline.origin_s[camera, recording]


def read_outline(store: Store, earlier: Outline | None = None) -> Outline:
    table = schema.recordings.c
    totals = select(func.count(), *map(func.total, (table.position, table.duration_s, table.finished)))
    gaps = select(func.count(), func.total(schema.gaps.c.duration_s))
    state = store.db.execute(totals).one(), store.db.execute(gaps).one(), store.fact("site")
    if earlier and earlier.footage_state == state:
        footage, timeline = earlier.footage, earlier.timeline
    else:
        footage = read_coverage(store)
        timeline = TimeAxis(footage)
    stays = _stays(store, earlier.stays if earlier else np.zeros(0, STAY))
    return Outline(footage, timeline, stays, state)


def _stays(store: Store, known: np.ndarray) -> np.ndarray:
    """Tracklets never change and their ids only grow, so the count tells whether any were deleted."""
    table = schema.tracklets
    query = select(table.c.id, table.c.recording, FIRST_STEP, func.substr(table.c.steps, -STEP.itemsize))
    last_id = int(known["tracklet"][-1]) if len(known) else 0
    rows = store.db.execute(query.where(table.c.id > last_id).order_by(table.c.id)).all()
    if len(known) + len(rows) != store.db.scalar(select(func.count()).select_from(table)):
        return _stays(store, known[:0])
    if not rows:
        return known
    ids, recordings, *ends = zip(*rows, strict=True)
    times = [np.frombuffer(b"".join(steps), STEP)["offset_s"] for steps in ends]
    return np.concatenate([known, np.asarray(np.rec.fromarrays([ids, recordings, *times], dtype=STAY))])
