"""Remove what was seen, so that no byte of it stays in the run's folder and no later analysis brings it back."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.observations import Observations, StoredRecording
from reid_pipeline.core.times import offset_into, parse_time
from reid_pipeline.gallery import audit
from reid_pipeline.gallery.blanking import blank_stored_crops
from reid_pipeline.gallery.erased_places import remember_paths, remember_until
from reid_pipeline.gallery.handover import hand_over
from reid_pipeline.gallery.index_files import index_lock
from reid_pipeline.gallery.leftovers import clear_files, empty_log, note_leftovers
from reid_pipeline.gallery.lost_places import as_lost, keep_lost, lost_of, take_lost_of
from reid_pipeline.gallery.next_embeddings import is_begun
from reid_pipeline.gallery.observations import read_observations, read_recordings
from reid_pipeline.gallery.recordings import read_rows, stored_until_s
from reid_pipeline.gallery.replacing import forget_replaced
from reid_pipeline.gallery.screening import Screen
from reid_pipeline.gallery.shown import Shown
from reid_pipeline.gallery.store import BusyStoreError, Store, open_store
from reid_pipeline.gallery.tracklet_steps import (
    copy_later_part,
    delete_tracklets,
    linked_tracklets,
    people_by_tracklet,
    steps_in,
    tracklets_in,
)
from reid_pipeline.gallery.whole_person import tracklets_to_erase
from reid_pipeline.gallery.written_files import remove_unknown_drafts

LONGEST_WAIT_S = 60.0
"""For commands that were already reading the gallery."""


@dataclass(frozen=True)
class Erased:
    tracklets: int
    """Those that lost only their beginning count too."""
    person: int | None
    undated: int = 0
    """Tracklets that were kept because their time is unknown."""
    removed_files: tuple[Path, ...] = ()
    """The exports in the run's folder that showed what was erased."""
    kept_files: tuple[Path, ...] = ()
    """Exports that show it too, and were left alone because they lie outside that folder or have been edited."""
    still_in_log: bool = False
    """Whether a reader kept the database's log from being emptied. The next command empties it."""


def erase_matching(folder: Path, person: int | str | None, camera: str | None, before: str | datetime | None) -> Erased:
    if person is None and camera is None and before is None:
        raise ReidError("say what to erase: --person, --camera or --before")
    with open_store(folder) as reader:  # Finding a person may take a while, in which a live run has to write.
        if camera is not None and camera not in [each.id for each in reader.site.cameras]:
            raise ReidError(f"this run has no camera '{camera}'")
        key, ids = (None, []) if person is None else _find(reader, person)
    with _beside_any_run(folder) as store:
        with index_lock(folder):
            if key is None:
                count, undated = _erase_footage(store, camera, before)
            else:
                count, undated = _erase_person(store, key, ids, camera, before)
            store.commit()
            audit.record_if_possible(folder, "erase", tracklets=count, person=key, camera=camera, before=before)
            removed, kept = clear_files(store)
        remove_unknown_drafts(folder)
        return Erased(count, key, undated, tuple(removed), tuple(kept), not empty_log(store, LONGEST_WAIT_S))


def erase_until(store: Store, until_s: Mapping[int, float]) -> int:
    """Erase each of these recordings up to that offset, and give the number of tracklets that this reached."""
    seen = read_observations(store, ids=tracklets_in(store, until_s))
    limits_s = np.array([until_s[each.id] for each in seen.recordings])[seen.recording]
    remember_until(store, until_s)
    return _remove(store, seen, limits_s, [(recording, -math.inf, end_s) for recording, end_s in until_s.items()])


def _find(store: Store, person: int | str) -> tuple[int, list[int]]:
    """Someone whom the latest analysis no longer finds can still be erased by their id."""
    try:
        return tracklets_to_erase(store, person)
    except ReidError:
        if re.fullmatch(r"\s*\d{1,18}\s*", str(person)) and lost_of(store, int(person)):
            return int(person), []
        raise


@contextmanager
def _beside_any_run(folder: Path) -> Iterator[Store]:
    """A run checks what it stores against each erasure. A move to new weights does not, so it must end first."""
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(folder, write=True))
        except BusyStoreError:
            store = stack.enter_context(open_store(folder, decide=True))
            if is_begun(store):
                raise
        store.commit()  # Or a run would have to wait for the search index too.
        yield store


def _erase_footage(store: Store, camera: str | None, before: str | datetime | None) -> tuple[int, int]:
    recordings = [each for each in read_recordings(store) if camera in (None, each.camera)]
    if before is None:  # What is added to a finished file later is new footage.
        rows = (row for row in read_rows(store) if row.camera == camera)
        until_s = {row.id: stored_until_s(store, row) if row.finished else math.inf for row in rows}
    else:
        until_s = dict(zip((each.id for each in recordings), _offsets_of(before, store, recordings), strict=True))
    undated = tracklets_in(store, [key for key, end_s in until_s.items() if math.isnan(end_s)])
    return erase_until(store, {key: end_s for key, end_s in until_s.items() if end_s > 0}), len(undated)


def _erase_person(
    store: Store, person: int, ids: Collection[int], camera: str | None, before: str | datetime | None
) -> tuple[int, int]:
    seen = read_observations(store, ids={*ids, *linked_tracklets(store, person)})
    lost = take_lost_of(store, person)
    recordings = read_recordings(store, {each.id for each in seen.recordings} | {each.recording for each in lost})
    offsets_s = [math.inf] * len(recordings) if before is None else _offsets_of(before, store, recordings)
    until_s = {
        each.id: end_s if camera in (None, each.camera) else -math.inf
        for each, end_s in zip(recordings, offsets_s, strict=True)
    }
    limits_s = np.array([until_s[each.id] for each in seen.recordings])[seen.recording]
    paths, former_ids = defaultdict(list), []
    for row in np.flatnonzero(seen.start_s < limits_s).tolist():
        steps = seen.steps_of(row)
        paths[seen.recordings[seen.recording[row]].id].append(steps[steps["offset_s"] < limits_s[row]])
    for place in lost:
        erased, rest = place.parted_at(until_s[place.recording])
        keep_lost(store, [rest])
        if len(erased.steps):
            paths[place.recording].append(erased.steps)
            former_ids.append(place.tracklet)
    for recording, own in paths.items():
        remember_paths(store, recording, own)
    footage = [(key, *steps["offset_s"][[0, -1]].tolist()) for key, own in paths.items() for steps in own]
    count = _remove(store, seen, limits_s, footage, whole_view=False)
    former_ids += forget_replaced(store, former_ids, {}, [])
    crop_hashes = []
    for recording in paths:
        if before is None and (unlinked := _unlinked_on_paths(store, recording)):
            count += _remove(store, read_observations(store, ids=unlinked), np.full(len(unlinked), np.inf), [])
        crop_hashes += blank_stored_crops(store, recording)
    if former_ids or crop_hashes:
        note_leftovers(store, Shown.of(former_ids, contents=crop_hashes))
    return count, int(np.isnan(limits_s).sum())


def _unlinked_on_paths(store: Store, recording: int) -> list[int]:
    """Tracklets that carry an erased stay on, and that a live run or an interrupted one has not linked yet."""
    tracks = steps_in(store, recording)
    unlinked = frozenset(tracks.keys() - people_by_tracklet(store, tracks).keys())
    screen = Screen(store, recording, unlinked)
    return [key for key in sorted(unlinked) if screen.take_erased(tracks[key])[0].all()]


def _offsets_of(before: str | datetime, store: Store, recordings: list[StoredRecording]) -> list[float]:
    """Not a number where the clock is unknown."""
    try:
        moment = parse_time(before, needs_hour=False) if isinstance(before, str) else before
    except ValueError as error:
        raise ReidError(str(error)) from None
    zone, now = store.site.timezone, datetime.fromtimestamp(time.time(), UTC)

    def offset_s(each: StoredRecording) -> float:
        if not each.start:
            return math.nan
        # A time in the future must not erase what has yet to be filmed. But a camera's clock may be ahead.
        filmed_s = max((now - each.start).total_seconds(), each.duration_s + 1e-3)
        return min(offset_into(moment, each.start, each.clock, zone), filmed_s)

    return list(map(offset_s, recordings))


def _remove(
    store: Store,
    seen: Observations,
    limits_s: np.ndarray,
    footage: list[tuple[int, float, float]],
    whole_view: bool = True,
) -> int:
    """What each tracklet has before its limit. `footage` is where that lies."""
    reached = seen.start_s < limits_s
    ids = seen.ids[reached].tolist()
    successors: dict[int, list[int]] = {key: [] for key in ids}
    for row in np.flatnonzero(reached & (seen.end_s >= limits_s)).tolist():
        successors |= _keep_rest(store, seen, row, limits_s[row])
    hand_over(store, successors)
    former_ids = forget_replaced(store, ids, successors, footage if whole_view else [])
    delete_tracklets(store, successors)
    if ids or footage:
        note_leftovers(store, Shown.of(ids + former_ids, footage))
    return len(ids)


def _keep_rest(store: Store, seen: Observations, row: int, from_s: float) -> dict[int, list[int]]:
    """Gives the tracklets whose place it takes. With no crop of its own, the rest joins the next of its track."""
    key, steps = int(seen.ids[row]), seen.steps_of(row)
    rest = steps[steps["offset_s"] >= from_s]
    if copy := copy_later_part(store, key, rest):
        return {key: [copy]}
    for following in np.flatnonzero(seen.follows == row).tolist():
        other = int(seen.ids[following])
        people = people_by_tracklet(store, [key, other])
        joined = np.concatenate([rest, seen.steps_of(following)], dtype=rest.dtype)
        if people.get(key) == people.get(other) and (copy := copy_later_part(store, other, joined)):
            return {key: [copy], other: [copy]}
    keep_lost(store, as_lost(store, seen.recordings[seen.recording[row]].id, {key: rest}))
    return {}
