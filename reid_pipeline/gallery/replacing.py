"""Put the tracklets of a new analysis in the place of the old, in one transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import delete, insert, select

from reid_pipeline.core.box_paths import BoxPaths
from reid_pipeline.core.records import Tracklet
from reid_pipeline.gallery.database import among
from reid_pipeline.gallery.handover import hand_over
from reid_pipeline.gallery.recording_tables import replaced_tracklets
from reid_pipeline.gallery.recordings import tracklets_from
from reid_pipeline.gallery.screening import SAME_PLACE, Screen
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklet_steps import delete_tracklets, free_numbers, steps_of

_replaced = replaced_tracklets.c


def replace_tracklets(store: Store, recording: int, from_s: float, new: Iterable[Tracklet]) -> None:
    """Those of the parts that start at `from_s` or later. The old ones' boxes must be in the terms of the new."""
    old = steps_of(store, tracklets_from(store, recording, from_s))
    free_numbers(store, old)
    screen = Screen(store, recording)
    added = steps_of(store, [key for tracklet in new if (key := screen.add(tracklet))])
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
    successors = {key: sorted(shared_steps[key], key=lambda new: -shared_steps[key][new]) for key in old}
    hand_over(store, successors, analysed_again=True)
    rows = [
        {"tracklet": key, "successor": each, "recording": recording, "start_s": float(old[key]["offset_s"][0])}
        for key, own in successors.items()
        for each in own or (None,)
    ]
    if rows:
        store.db.execute(insert(replaced_tracklets), rows)
    delete_tracklets(store, old)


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
