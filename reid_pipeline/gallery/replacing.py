"""Put the tracklets of a new analysis in the place of the old, in one transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from sqlalchemy import delete, insert, select

from reid_pipeline.core.box_paths import BoxPaths
from reid_pipeline.core.records import Tracklet
from reid_pipeline.gallery.database import among
from reid_pipeline.gallery.handover import hand_over
from reid_pipeline.gallery.lost_places import as_lost, keep_lost, take_lost_in
from reid_pipeline.gallery.recording_tables import replaced_tracklets
from reid_pipeline.gallery.recordings import tracklets_from
from reid_pipeline.gallery.screening import SAME_PLACE, Screen, best_overlaps
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklet_steps import Steps, delete_tracklets, free_numbers, steps_of

_replaced = replaced_tracklets.c


def replace_tracklets(store: Store, recording: int, from_s: float, new: Iterable[Tracklet]) -> None:
    """Those of the parts that start at `from_s` or later. The old ones' boxes must be in the terms of the new."""
    old = steps_of(store, tracklets_from(store, recording, from_s))
    free_numbers(store, old)
    screen = Screen(store, recording)
    added = steps_of(store, [key for tracklet in new if (key := screen.add(tracklet))])
    successors = _successors(old, added)
    earlier = take_lost_in(store, [recording])
    found_again = _successors({row: each.steps for row, each in enumerate(earlier)}, added)
    places = [(each, successors[each.tracklet]) for each in as_lost(store, recording, old)]
    places += zip(earlier, found_again.values(), strict=True)
    hand_over(store, successors, analysed_again=True)
    paths, rows = BoxPaths(added), []
    for place, own in places:
        successor = next(iter(own or successors.get(place.successor or 0, ())), None)
        keep_lost(store, [replace(place, successor=successor, steps=each) for each in _uncovered(place.steps, paths)])
        former = {"tracklet": place.tracklet, "recording": recording, "start_s": float(place.steps["offset_s"][0])}
        rows += [former | {"successor": each} for each in own or [None] * (place.tracklet in old)]
    if rows:
        store.db.execute(insert(replaced_tracklets), rows)
    delete_tracklets(store, old)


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
