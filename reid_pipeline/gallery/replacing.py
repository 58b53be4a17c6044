"""Put the tracklets of a new analysis in the place of the old, in one transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import delete, insert, select

from reid_pipeline.core.box_paths import BoxPaths
from reid_pipeline.core.records import Tracklet
from reid_pipeline.gallery.database import among
from reid_pipeline.gallery.handover import forget_emptied, hand_over_to_analysis
from reid_pipeline.gallery.lost_places import as_lost, keep_lost, take_lost_in, unlinked_where_awaited
from reid_pipeline.gallery.recording_tables import replaced_tracklets
from reid_pipeline.gallery.recordings import tracklets_from
from reid_pipeline.gallery.screening import SAME_PLACE, Screen, best_overlaps
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklet_steps import Steps, delete_tracklets, free_numbers, steps_of

SAME_DETECTION = 0.8
"""The least IoU of a detection with itself, made again by another release."""

_replaced = replaced_tracklets.c


def replace_tracklets(store: Store, recording: int, from_s: float, new: Iterable[Tracklet]) -> None:
    """Those of the parts that start at `from_s` or later. The old ones' boxes must be in the terms of the new."""
    old = steps_of(store, tracklets_from(store, recording, from_s))
    free_numbers(store, old)
    screen = Screen(store, recording)
    added = steps_of(store, [key for tracklet in new if (key := screen.add(tracklet))])
    _succeed(store, recording, old, added)
    delete_tracklets(store, old)


def find_awaited(store: Store) -> None:
    """Among tracklets that replaced none, such as those that finish an analysis which an earlier release began."""
    for recording, ids in unlinked_where_awaited(store).items():
        _succeed(store, recording, {}, steps_of(store, ids))


def _succeed(store: Store, recording: int, old: Steps, added: Steps) -> None:
    """Put the added tracklets in the places of the old ones, and of those that were lost before."""
    earlier, paths = take_lost_in(store, [recording]), BoxPaths(added)
    awaited, parts = [each for each in earlier if each.sighting], [each for each in earlier if not each.sighting]
    successors = _successors(old | {x.tracklet: x.steps for x in awaited if not x.is_from_format_1}, added)
    successors |= {each.tracklet: _detected_again(each.steps, paths) for each in awaited if each.is_from_format_1}
    places = [(each, successors[each.tracklet]) for each in as_lost(store, recording, old) + awaited]
    places += zip(parts, _successors(dict(enumerate(each.steps for each in parts)), added).values(), strict=True)
    missing = hand_over_to_analysis(store, successors, {x.tracklet: x.sighting for x in awaited if x.sighting})
    rows = list[dict[str, float | None]]()
    for place, own in places:
        if sighting := missing.pop(place.tracklet, None):
            keep_lost(store, [replace(place, sighting=sighting)])
        else:
            successor = place.successor
            if own or successor in old:
                successor = next(iter(own or successors[successor or 0]), None)
            rest = replace(place, successor=successor, sighting=None)
            keep_lost(store, [replace(rest, steps=each) for each in _uncovered(place.steps, paths)])
        former: dict[str, float | None]
        former = {"tracklet": place.tracklet, "recording": recording, "start_s": float(place.steps["offset_s"][0])}
        rows += [former | {"successor": each} for each in own]
        if not own and place.tracklet in old:
            rows.append(former | {"successor": None})
    if rows:
        store.db.execute(insert(replaced_tracklets), rows)
    forget_emptied(store)


def _detected_again(step: np.ndarray, paths: BoxPaths) -> list[int]:
    """One detection may be from other settings, so a loose fit could be someone else."""
    return [key for key, iou in paths.overlaps(step).items() if iou[0] >= SAME_DETECTION]


def _successors(old: Steps, added: Steps) -> dict[int, list[int]]:
    """For each of the old, the new ones that show the same person, best first."""
    paths, shared_steps = BoxPaths(old), defaultdict[int, dict[int, int]](dict)
    for key, steps in added.items():
        overlaps = paths.overlaps(steps)
        for former, iou in overlaps.items():
            # Where two people overlap, a detection counts for the one that it fits best.
            fits = iou >= SAME_PLACE
            for other in overlaps.values():
                fits &= ~(other > iou)
            if 2 * fits.sum() >= min(len(steps), len(old[former])):
                shared_steps[former][key] = int(fits.sum())
    return {key: sorted(shared_steps[key], key=lambda new: -shared_steps[key][new]) for key in old}


def _uncovered(steps: np.ndarray, paths: BoxPaths) -> list[np.ndarray]:
    """The stretches of these steps that lie on none of the paths."""
    missed = np.flatnonzero(best_overlaps(paths, steps) < SAME_PLACE)
    return [steps[rows] for rows in np.split(missed, np.flatnonzero(np.diff(missed) > 1) + 1)]


def forget_replaced(
    store: Store,
    erased: Collection[int],
    successors: Mapping[int, Sequence[int]],
    footage: Iterable[tuple[int, float, float]],
) -> list[int]:
    """Give the former ids of what is erased, since earlier exports know it by those.

    `successors` also holds the tracklets that are not erased and only get a new id.
    """
    until_s = {recording: end_s for recording, _, end_s in footage}
    rows = store.db.execute(select(replaced_tracklets).where(among(_replaced.recording, until_s)))
    former = {row.tracklet for row in rows if row.start_s < until_s[row.recording]}
    latest = set(erased)
    while latest:
        latest = set(store.db.scalars(select(_replaced.tracklet).where(among(_replaced.successor, latest))))
        former |= latest
    store.db.execute(delete(replaced_tracklets).where(among(_replaced.tracklet, former)))
    for key in successors.keys() - set(erased):
        store.db.execute(insert(replaced_tracklets).values(tracklet=key, successor=successors[key][0]))
    return sorted(former)
