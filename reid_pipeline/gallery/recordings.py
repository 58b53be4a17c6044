"""A gallery's recordings as rows: which file each is, and which parts of it are stored."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain, count
from typing import Any

import numpy as np
from sqlalchemy import Row, delete, exists, select, update

from reid_pipeline.core.gaps import Gap
from reid_pipeline.core.observations import Stretch
from reid_pipeline.core.records import STEP, Coverage, Floats
from reid_pipeline.core.stored_crop import StoredCrop
from reid_pipeline.core.times import later
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store

RecordingRow = Row[Any]
CLOCK_ERROR = "clock error"
"""A recording fact: the seconds to add to its clock, as the pictures that it shares with another showed."""


def read_rows(store: Store) -> list[RecordingRow]:
    return list(store.db.execute(select(schema.recordings).order_by(schema.recordings.c.position)))


def read_row(store: Store, key: int) -> RecordingRow:
    return store.db.execute(select(schema.recordings).where(schema.recordings.c.id == key)).one()


def update_row(store: Store, key: int, **values: Any) -> None:
    store.db.execute(update(schema.recordings).where(schema.recordings.c.id == key), values)


def drop_unreachable(store: Store, cameras: Collection[str]) -> None:
    """These cameras' rows that only stand for a file or folder which could not be reached."""
    table = schema.recordings
    unreachable = (table.c.fingerprint == "") & (table.c.frames == 0) & (table.c.path != "")
    store.db.execute(delete(table).where(unreachable, table.c.camera.in_(cameras)))


def cameras_with_frames(store: Store) -> set[str]:
    table = schema.recordings.c
    saw_someone = exists().where(schema.tracklets.c.recording == table.id)
    return set(store.db.scalars(select(table.camera).where((table.frames > 0) | saw_someone)))


def has_tracklets(store: Store, key: int) -> bool:
    return bool(store.db.scalar(select(exists().where(schema.tracklets.c.recording == key))))


def start_text(start: datetime | None, clock_error_s: float) -> str | None:
    return (later(start, clock_error_s) if clock_error_s else start).isoformat() if start else None


def rename_rows(store: Store, rows: Sequence[RecordingRow], wanted: Mapping[int, tuple[str, str]]) -> None:
    """Give the rows in `wanted` that camera and, if it is free, that name."""
    moving = [row.id for row in rows if wanted.get(row.id, (row.camera, row.name)) != (row.camera, row.name)]
    for key in moving:  # Two may swap names.
        update_row(store, key, name=f"/{key}")
    for key in moving:
        update_row(store, key, camera=wanted[key][0], name=free_name(store, *wanted[key]))


def free_name(store: Store, camera: str, name: str) -> str:
    """With a number if need be: cards and ring buffers use names again."""
    table = schema.recordings.c
    alike = select(table.name).where(table.camera == camera, table.name.between(name, f"{name} )"))
    taken = set(store.db.scalars(alike))
    return next(each for each in chain([name], (f"{name} ({number})" for number in count(2))) if each not in taken)


def first_number(offset_s: float) -> int:
    """Tracklets of a part that starts here are numbered from this, so that numbers rise with time across parts."""
    return round(offset_s * 1000) * 1000


def forget_from(store: Store, key: int, offset_s: float) -> None:
    """Drop the tracklets of the parts that start here or later."""
    table = schema.tracklets
    store.db.execute(delete(table).where(table.c.recording == key, table.c.number >= first_number(offset_s)))


def read_gaps(store: Store, key: int) -> list[Gap]:
    rows = store.db.execute(select(schema.gaps).where(schema.gaps.c.recording == key))
    return [Gap(row.offset_s, row.duration_s, row.cause, row.detail) for row in rows]


def gaps_within(gaps: Sequence[Gap], from_s: float, until_s: float) -> list[Gap]:
    kept = []
    for gap in gaps:
        first_s, last_s = max(gap.offset_s, from_s), min(gap.end_s, until_s)
        if from_s <= gap.offset_s < until_s and gap.end_s <= until_s:
            kept.append(gap)
        elif last_s - first_s > 1e-3:
            kept.append(gap.between(first_s, last_s))
    return kept


def finish_part(store: Store, key: int, part: Stretch, coverage: Coverage, finished: bool) -> None:
    """Add what reading one part found to what is known of the recording."""
    row, gaps = read_row(store, key), read_gaps(store, key)
    gaps = [*gaps_within(gaps, 0, part[0]), *gaps_within(coverage.gaps, *part), *gaps_within(gaps, part[1], math.inf)]
    whole = replace(
        coverage,
        frames=max(row.frames, coverage.frames),
        duration_s=max(row.duration_s, coverage.duration_s),
        width=coverage.width or row.width,
        height=coverage.height or row.height,
        gaps=gaps,
        notes=list(dict.fromkeys([*row.notes, *coverage.notes])),
    )
    store.finish_recording(key, whole, finished)


def crops_with_boxes(store: Store, key: int, stretch: Stretch, most: int) -> list[tuple[StoredCrop, Floats]]:
    """A recording's first crops in this stretch."""
    crops, tracklets = schema.crops.c, schema.tracklets.c
    rows = store.db.execute(
        select(crops.tracklet, crops.offset_s, crops.quality, schema.pictures.c.jpeg, tracklets.steps)
        .select_from(schema.tracklets.join(schema.crops).join(schema.pictures))
        .where(tracklets.recording == key, crops.offset_s.between(*stretch))
        .order_by(crops.offset_s)
        .limit(most)
    )
    found = []
    for row in rows:
        steps = np.frombuffer(row.steps, STEP)
        found.append((StoredCrop(*row[:4]), steps["box"][np.abs(steps["offset_s"] - row.offset_s).argmin()]))
    return found
