"""Remove what was seen, so that no byte of it stays in the run's folder."""

import time
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import ColumnElement, Table, delete, exists, insert, select, tuple_, update

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.gaps import GapCause
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.times import offset_into, parse_time
from reid_pipeline.gallery import audit, schema
from reid_pipeline.gallery.index_files import delete_path, forget_removed, index_lock
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.results import resolve_person
from reid_pipeline.gallery.rulings import FIRST_STEP
from reid_pipeline.gallery.store import REPORT, Store, among


@dataclass(frozen=True)
class Erased:
    tracklets: int
    person: int | None
    undated: int = 0
    """Tracklets that were kept because their time is unknown."""


def erase_matching(store: Store, person: int | str | None, camera: str | None, before: str | datetime | None) -> Erased:
    if person is None and camera is None and before is None:
        raise ReidError("say what to erase: --person, --camera or --before")
    if camera is not None and camera not in [each.id for each in store.site.cameras]:
        raise ReidError(f"this run has no camera '{camera}'")
    key = None if person is None else resolve_person(store, person)
    seen = read_observations(store, people=None if key is None else [key])
    # For each recording, the offset up to which it is erased.
    until_s = np.full(len(seen.recordings), np.inf) if before is None else _offsets_of(before, store, seen)
    until_s[[camera not in (None, recording.camera) for recording in seen.recordings]] = -np.inf
    doomed = seen.start_s < until_s[seen.recording]
    ids = seen.ids[doomed].tolist()
    if key is None:
        np.maximum.at(until_s, seen.recording[doomed], seen.end_s[doomed])  # Tracklets go whole.
        spans = zip(seen.recordings, until_s.tolist(), strict=True)
        _mark_erased(store, {each.id: min(end_s, each.duration_s) for each, end_s in spans if end_s > 0})
    _remove(store, ids, "erase", person=key, camera=camera, before=before)
    return Erased(len(ids), key, int(np.isnan(until_s[seen.recording]).sum()))


def expire(store: Store) -> None:
    """Erase the recordings that were stored longer ago than the site's `retention`."""
    if (retention := store.site.retention) is None:
        return
    recordings, tracklets = schema.recordings, schema.tracklets
    too_old = recordings.c.stored_at < time.time() - retention.total_seconds()
    has_tracklets = exists().where(tracklets.c.recording == recordings.c.id)
    lengths = {row.id: row.duration_s for row in store.db.execute(select(recordings).where(too_old, has_tracklets))}
    if lengths:
        _mark_erased(store, lengths)
        _remove(
            store, list(store.db.scalars(select(tracklets.c.id).where(among(tracklets.c.recording, lengths)))), "expire"
        )


def _offsets_of(before: str | datetime, store: Store, seen: Observations) -> np.ndarray:
    """Not a number where the clock is unknown."""
    try:
        moment = parse_time(before, needs_hour=False) if isinstance(before, str) else before
    except ValueError as error:
        raise ReidError(str(error)) from None
    zone = store.site.timezone
    return np.array(
        [offset_into(moment, each.start, each.clock, zone) if each.start else np.nan for each in seen.recordings]
    )


def _mark_erased(store: Store, until_s: dict[int, float]) -> None:
    """So that reports do not take it for footage in which nobody was seen."""
    gaps = schema.gaps
    for key, end_s in until_s.items():
        covered = (gaps.c.recording == key) & (gaps.c.offset_s + gaps.c.duration_s <= end_s)
        if end_s > 0:
            store.db.execute(delete(gaps).where(covered))
            store.db.execute(insert(gaps).values(recording=key, offset_s=0, duration_s=end_s, cause=GapCause.ERASED))


def _clear_derived_files(store: Store) -> None:
    """The search index's rows, half-written files, and whatever was exported into the run's own folder."""
    folder = store.folder
    exported = [folder / entry["in_run"] for entry in audit.entries(folder) if entry.get("in_run")]
    for path in (folder / REPORT, *folder.rglob(".partial-*"), *exported):
        delete_path(path)
    forget_removed(store)


def _remove(store: Store, ids: list[int], action: str, **details: object) -> None:
    tracklets, pins, decisions, people = schema.tracklets, schema.decision_pins, schema.decisions, schema.people

    def is_gone(table: Table) -> ColumnElement[bool]:
        doomed = select(tracklets.c.recording, FIRST_STEP).where(among(tracklets.c.id, ids))
        return tuple_(table.c.recording, table.c.step).in_(doomed)

    store.db.execute(delete(pins).where(is_gone(pins)))
    store.db.execute(delete(decisions).where(~exists().where(pins.c.decision == decisions.c.id)))
    store.db.execute(update(people).where(is_gone(people)).values(recording=None, step=None))
    store.db.execute(delete(tracklets).where(among(tracklets.c.id, ids)))
    with index_lock(store.folder):
        # Files first: if this is cut short, the gallery still holds what a second try needs to find.
        _clear_derived_files(store)
        store.commit()
    audit.record(store.folder, action, tracklets=len(ids), **details)
    store.empty_log()
    # That waited for earlier readers, and an export among them may have written its file since.
    with index_lock(store.folder):
        _clear_derived_files(store)
        store.commit()
