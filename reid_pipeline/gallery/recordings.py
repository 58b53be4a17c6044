"""A gallery's recordings as rows: which file each is, and which parts of it are stored."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, count
from typing import Any, Self

import numpy as np
from sqlalchemy import Row, delete, exists, func, select, union_all, update

from reid_pipeline.core.gaps import Gap
from reid_pipeline.core.observations import Stretch
from reid_pipeline.core.records import STEP, Coverage, Floats, Recording
from reid_pipeline.core.stored_crop import StoredCrop
from reid_pipeline.core.times import later
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.recording_tables import READ_WITH, erased_paths, lost_places
from reid_pipeline.gallery.store import REPEATED, Store

RecordingRow = Row[Any]
CLOCK_ERROR = "clock error"
"""A recording fact: the seconds to add to its clock, as the pictures that it shares with another showed."""
# More recording facts: the digest of its opening, and the offset up to which an earlier run finished it.
OPENING, KEPT_UNTIL = "opening", "kept until"
_SETTINGS = ("fps", "aspect", "track", "crop", "speed")


def read_rows(store: Store) -> list[RecordingRow]:
    return list(store.db.execute(select(schema.recordings).order_by(schema.recordings.c.position)))


def read_row(store: Store, key: int) -> RecordingRow:
    return store.db.execute(select(schema.recordings).where(schema.recordings.c.id == key)).one()


def update_row(store: Store, key: int, **values: Any) -> None:
    store.db.execute(update(schema.recordings).where(schema.recordings.c.id == key), values)


def add_note(store: Store, key: int, note: str) -> None:
    if note not in (notes := read_row(store, key).notes):
        update_row(store, key, notes=[*notes, note])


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


def tracklets_from(store: Store, key: int, offset_s: float) -> list[int]:
    """Those of the parts that start here or later."""
    table = schema.tracklets.c
    return list(
        store.db.scalars(select(table.id).where(table.recording == key, table.number >= first_number(offset_s)))
    )


def stored_until_s(store: Store, row: RecordingRow) -> float:
    """An offset past all that is stored of it. After a crash, that is more than its row says."""
    last_steps = union_all(
        *(
            select(func.substr(table.c.steps, -STEP.itemsize)).where(table.c.recording == row.id)
            for table in (schema.tracklets, erased_paths, lost_places)
        )
    )
    ends_s = np.frombuffer(b"".join(store.db.scalars(last_steps)), STEP)["offset_s"] + 1e-6
    return float(ends_s.max(initial=row.duration_s))


def settings_of(recording: Recording) -> dict[str, Any]:
    """Those that its boxes and offsets depend on, apart from its turn."""
    return {name: getattr(recording, name) for name in _SETTINGS} | {"track": recording.track or 1}


def settings_read_with(store: Store, key: int) -> dict[str, Any]:
    """As fields of a `Recording`. The camera's own may have changed since."""
    settings = dict.fromkeys(_SETTINGS) | store.fact(f"{READ_WITH} {key}", {})
    return settings | {"crop": settings["crop"] and tuple(settings["crop"])}


def set_read_with(store: Store, key: int, recording: Recording) -> None:
    settings = {name: value for name in _SETTINGS if (value := getattr(recording, name)) is not None}
    store.set_recording_fact(READ_WITH, key, settings)


@dataclass(frozen=True)
class Progress:
    """How far a recording has been analysed, and with which settings."""

    columns: dict[str, Any]
    gaps: list[Gap]
    facts: dict[str, Any]

    @property
    def repeated(self) -> list[Stretch]:
        return self.facts[REPEATED] or []

    def to_be_read_on(self) -> Self:
        """As unfinished, since the file may have grown. What was finished stays."""
        if not self.columns["finished"]:
            return self
        facts = self.facts | {KEPT_UNTIL: self.columns["duration_s"]}
        return replace(self, columns=self.columns | {"finished": False}, facts=facts)


def read_progress(store: Store, key: int) -> Progress:
    row, names = read_row(store, key), ("reading", "finished", "duration_s", "frames", "width", "height", "notes")
    facts = {kind: store.fact(f"{kind} {key}") for kind in (KEPT_UNTIL, REPEATED, READ_WITH)}
    return Progress({name: getattr(row, name) for name in names}, read_gaps(store, key), facts)


def write_progress(store: Store, key: int, progress: Progress) -> None:
    update_row(store, key, **progress.columns)
    store.set_gaps(key, progress.gaps)
    for kind, value in progress.facts.items():
        store.set_recording_fact(kind, key, value)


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
