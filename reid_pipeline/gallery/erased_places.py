"""Remember where and when something was erased."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import delete, exists, func, insert, select, update
from sqlalchemy.dialects.sqlite import insert as upsert

from reid_pipeline.core.box_paths import BoxPaths, boxes_along
from reid_pipeline.core.gaps import Gap, GapCause
from reid_pipeline.core.geometry import areas
from reid_pipeline.core.records import SEAM_S, STEP
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.database import among
from reid_pipeline.gallery.lost_places import keep_lost, take_lost_in
from reid_pipeline.gallery.recording_tables import earlier_parts, erased_paths, erased_times
from reid_pipeline.gallery.recordings import (
    OPENING,
    RecordingRow,
    gaps_within,
    read_gaps,
    read_row,
    settings_read_with,
)
from reid_pipeline.gallery.store import REPEATED, Store

LONGEST_BRIDGE_S = 3.0
"""Tracklets of one person that lie this close in time become one path, which also covers the time between."""
MOSTLY = 0.7
"""The share of a box that lies in another, if both are of one person."""


@dataclass(frozen=True)
class ErasedPlaces:
    """Of one recording, in the pixels and offsets of its tracklets."""

    paths: BoxPaths
    """They include the paths of the recordings in `shifts_s`, since a stay goes on across the end of a file."""
    shifts_s: dict[int, float]
    """For this recording and those that adjoin or overlap it: what turns their offsets into this one's."""
    until_s: float
    unplaced_until_s: float
    """These two are as in the table `erased_times`."""


def read_erased_places(store: Store, recording: int) -> ErasedPlaces:
    shifts_s = {recording: 0.0}
    if store.db.scalar(select(exists().select_from(erased_paths))):
        shifts_s |= _neighbours(store, read_row(store, recording))
    rows = store.db.execute(select(erased_paths).where(erased_paths.c.recording.in_(shifts_s)))
    paths = {row.id: shifted(np.frombuffer(row.steps, STEP), shifts_s[row.recording]) for row in rows}
    return ErasedPlaces(BoxPaths(paths), shifts_s, *_erased_times(store, recording))


def shifted(steps: np.ndarray, shift_s: float) -> np.ndarray:
    steps = steps.copy()
    steps["offset_s"] += shift_s
    return steps


def has_erasures(store: Store) -> bool:
    return any(store.db.scalar(select(exists().select_from(table))) for table in (erased_paths, erased_times))


def has_erased_paths(store: Store, recording: int) -> bool:
    return bool(store.db.scalar(select(exists().where(erased_paths.c.recording == recording))))


def remember_paths(store: Store, recording: int, tracklets: Iterable[np.ndarray]) -> None:
    """Takes the steps of one person's tracklets."""
    stays: list[list[np.ndarray]] = []
    for steps in sorted(tracklets, key=lambda steps: steps["offset_s"][0]):
        if not stays or not 0 < steps["offset_s"][0] - stays[-1][-1]["offset_s"][-1] <= LONGEST_BRIDGE_S:
            stays.append([])
        stays[-1].append(steps)
    for stay in stays:
        store.db.execute(insert(erased_paths).values(recording=recording, steps=_places_only(stay)))


def extend_path(store: Store, recording: int, key: int, steps: np.ndarray) -> None:
    """Add what these steps of the same person show before and after a path, and around its boxes."""
    own = (erased_paths.c.id == key) & (erased_paths.c.recording == recording)
    if (stored := store.db.scalar(select(erased_paths.c.steps).where(own))) is None:
        remember_paths(store, recording, [steps])
        return
    known = _grown(np.frombuffer(stored, STEP), steps)
    before, after = steps["offset_s"] < known["offset_s"][0], steps["offset_s"] > known["offset_s"][-1]
    store.db.execute(update(erased_paths).where(own).values(steps=_places_only([steps[before], known, steps[after]])))


def remember_until(store: Store, until_s: Mapping[int, float]) -> None:
    """Everything before each recording's offset is erased, so paths that end before it need not be kept."""
    if not until_s:
        return
    times, recordings = erased_times.c, schema.recordings.c
    shown = select(times.recording).join(schema.recordings).where(times.until_s >= recordings.duration_s)
    shown_whole = set(store.db.scalars(shown))
    new = upsert(erased_times)
    later = new.on_conflict_do_update(["recording"], set_={"until_s": func.max(times.until_s, new.excluded.until_s)})
    store.db.execute(later, [{"recording": key, "until_s": end_s} for key, end_s in until_s.items()])
    paths = store.db.execute(select(erased_paths).where(among(erased_paths.c.recording, until_s)))
    ended = [row.id for row in paths if np.frombuffer(row.steps, STEP)["offset_s"][-1] < until_s[row.recording]]
    store.db.execute(delete(erased_paths).where(among(erased_paths.c.id, ended)))
    keep_lost(store, [each.parted_at(until_s[each.recording])[1] for each in take_lost_in(store, until_s)])
    covered = exists().where(times.recording == earlier_parts.c.recording, times.until_s >= earlier_parts.c.until_s)
    store.db.execute(delete(earlier_parts).where(covered))
    for recording in until_s.keys() - shown_whole:
        show_erased_gap(store, recording)


def show_erased_gap(store: Store, recording: int) -> None:
    """To be called after a recording's gaps are written, so that erased time never passes for time with nobody."""
    if not (until_s := _erased_times(store, recording)[0]):
        return
    row = read_row(store, recording)
    if until_s == math.inf and row.finished:
        store.db.execute(update(erased_times).where(erased_times.c.recording == row.id).values(until_s=row.duration_s))
    if end_s := min(until_s, row.duration_s):
        later_gaps = gaps_within(read_gaps(store, recording), end_s, math.inf)
        store.set_gaps(recording, [Gap(0.0, end_s, GapCause.ERASED), *later_gaps])


def reframe_erased_places(
    store: Store, recording: int, reframe: Callable[[np.ndarray], np.ndarray], time_scale: float
) -> None:
    """For a recording that is now read with other settings."""
    for row in store.db.execute(select(erased_paths).where(erased_paths.c.recording == recording)).all():
        steps = reframe(np.frombuffer(row.steps, STEP)).tobytes()
        store.db.execute(update(erased_paths).where(erased_paths.c.id == row.id).values(steps=steps))
    keep_lost(store, [each.reframed(reframe) for each in take_lost_in(store, [recording])])
    for column in (erased_times.c.until_s, erased_times.c.unplaced_until_s, earlier_parts.c.until_s):
        table = column.table
        store.db.execute(update(table).where(table.c.recording == recording).values({column: column * time_scale}))


def _grown(known: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A box that the edge of a narrower view cut short grows to the whole person."""
    known, offsets_s = known.copy(), known["offset_s"]
    boxes, seen = known["box"], boxes_along(steps, offsets_s)
    shared = np.column_stack([np.maximum(boxes[:, :2], seen[:, :2]), np.minimum(boxes[:, 2:], seen[:, 2:])])
    inside = (shared[:, 2:] - shared[:, :2]).clip(0).prod(1) >= MOSTLY * areas(boxes)
    inside &= (steps["offset_s"][0] <= offsets_s) & (offsets_s <= steps["offset_s"][-1])
    both = np.column_stack([np.minimum(boxes[:, :2], seen[:, :2]), np.maximum(boxes[:, 2:], seen[:, 2:])])
    boxes[inside] = both[inside]
    return known


def _places_only(parts: list[np.ndarray]) -> bytes:
    steps = np.concatenate(parts, dtype=STEP)
    steps["score"] = 0
    return steps.tobytes()


def _erased_times(store: Store, recording: int) -> tuple[float, float]:
    row = store.db.execute(select(erased_times).where(erased_times.c.recording == recording)).first()
    return (row.until_s, row.unplaced_until_s) if row else (0.0, 0.0)


def _neighbours(store: Store, row: RecordingRow) -> dict[int, float]:
    table = schema.recordings.c
    has_paths = table.id.in_(select(erased_paths.c.recording))
    others = store.db.execute(
        select(schema.recordings).where(has_paths, table.camera == row.camera, table.id != row.id)
    )
    return {
        other.id: shift_s
        for other in others.all()
        if (shift_s := _shift_s(store, row, other)) is not None
        and settings_read_with(store, other.id) == settings_read_with(store, row.id)
    }


def _shift_s(store: Store, row: RecordingRow, other: RecordingRow) -> float | None:
    """The offset in `row` at which `other` begins, if the two adjoin or show some of the same moments."""

    def share_moments() -> bool:
        return any(store.fact(f"{REPEATED} {each.id}") for each in (row, other))

    if not (row.start and other.start):
        own, others = (store.fact(f"{OPENING} {each.id}") for each in (row, other))
        return 0.0 if own and own == others and share_moments() else None
    shift_s = (datetime.fromisoformat(other.start) - datetime.fromisoformat(row.start)).total_seconds()
    end_s = shift_s + other.duration_s
    if end_s < -SEAM_S:
        return None
    if share_moments():
        return shift_s
    if abs(end_s) <= SEAM_S:
        return -other.duration_s  # The clocks in names are rounded, and the pictures follow on.
    return shift_s if shift_s > 0 and shift_s >= row.duration_s - SEAM_S else None
