"""Store new tracklets without what was erased.

Every run stores through this, in the gallery's own transaction. So it also holds for a cluster's workers, and for an
erasure that is made while they work.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from reid_pipeline.core.blanking import blanked_crop
from reid_pipeline.core.box_paths import BoxPaths
from reid_pipeline.core.records import Floats, Tracklet
from reid_pipeline.gallery.erased_places import extend_path, read_erased_places, shifted
from reid_pipeline.gallery.lost_places import lost_in
from reid_pipeline.gallery.recordings import add_note
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklet_steps import steps_in, with_only

SAME_PLACE = 0.4
"""The least IoU of two boxes on one person, from different analyses."""
LEAST_OWN_STEPS = 3
UNPLACED = (
    "people whom its first analysis had not stored are left out, because an earlier release erased someone from this "
    "run and did not note where they were. A run with another --out finds everyone, including the erased"
)


def store_screened(store: Store, recording: int, tracklets: list[Tracklet]) -> list[int | None]:
    """Gives their ids, with None for each that was left out."""
    return list(map(Screen(store, recording).add, tracklets)) if tracklets else []


class Screen:
    """For one recording, within one transaction."""

    def __init__(self, store: Store, recording: int, undecided: frozenset[int] = frozenset()) -> None:
        """Stored tracklets count as other people than the erased, unless they are `undecided`."""
        self._store, self._recording, self._undecided = store, recording, undecided
        self._erased = read_erased_places(store, recording)

    def add(self, tracklet: Tracklet) -> int | None:
        """Store what may be kept of it, and give its id."""
        steps = tracklet.steps
        if not (self._erased.paths or self._erased.until_s or self._erased.unplaced_until_s):
            return self._store.add_tracklet(self._recording, tracklet)
        kept = steps["offset_s"] >= self._erased.until_s
        if steps["offset_s"][0] < self._erased.unplaced_until_s and not self._was_kept(steps):
            add_note(self._store, self._recording, UNPLACED)
            return None
        theirs, crowded = self.take_erased(steps)
        kept &= ~theirs
        is_clear, crops = kept & ~crowded, []
        for crop in tracklet.crops:
            if is_clear[step := np.abs(steps["offset_s"] - crop.offset_s).argmin()]:
                erased = self._erased.paths.covering(crop.offset_s)
                crops.append(replace(crop, pixels=blanked_crop(crop.pixels, steps["box"][step], erased)))
        rest = with_only(tracklet, steps[kept], crops)
        return self._store.add_tracklet(self._recording, rest) if rest else None

    def take_erased(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which steps are an erased person's, and which lie on one. The first are remembered as erased too."""
        nowhere = np.zeros(len(steps), bool)
        overlaps = {key: iou for key, iou in self._erased.paths.overlaps(steps).items() if (iou >= SAME_PLACE).any()}
        if not overlaps:
            return nowhere, nowhere
        with_others = best_overlaps(self._others, steps)
        on_path = {key: (iou >= SAME_PLACE) & (iou > with_others) for key, iou in overlaps.items()}
        crowded = np.any(list(on_path.values()), 0)
        # Someone who only crosses a path is elsewhere for most of the time that the two share.
        followed = [key for key, on in on_path.items() if 2 * on.sum() >= np.isfinite(overlaps[key]).sum()]
        if not followed:
            return nowhere, crowded
        theirs = ~_stretch_of_someone_else(crowded, (with_others >= SAME_PLACE) & ~crowded)
        extend_path(self._store, self._recording, max(followed, key=lambda key: on_path[key].sum()), steps[theirs])
        self._erased = read_erased_places(self._store, self._recording)
        return theirs, crowded

    def _was_kept(self, steps: np.ndarray) -> bool:
        steps = steps[steps["offset_s"] < self._erased.unplaced_until_s]
        return bool((best_overlaps(self._others, steps) >= SAME_PLACE).mean() >= 0.5)

    @cached_property
    def _others(self) -> BoxPaths:
        store, shifts_s = self._store, self._erased.shifts_s
        stored = [
            shifted(steps, shift_s)
            for recording, shift_s in shifts_s.items()
            for key, steps in steps_in(store, recording).items()
            if key not in self._undecided
        ]
        lost = [shifted(each.steps, shifts_s[each.recording]) for each in lost_in(store, shifts_s) if each.person]
        return BoxPaths(dict(enumerate(stored + lost)))


def best_overlaps(paths: BoxPaths, steps: np.ndarray) -> Floats:
    """For each step, its highest IoU with any of the paths."""
    return np.fmax.reduce([np.zeros(len(steps)), *paths.overlaps(steps).values()])


def _stretch_of_someone_else(on_erased: np.ndarray, on_others: np.ndarray) -> np.ndarray:
    """The stretch, if any, in which a tracklet on an erased path clearly shows somebody who was not erased."""
    stretch = np.cumsum(on_erased)
    counts = np.bincount(stretch, on_others)
    return (stretch == counts.argmax()) & ~on_erased & (counts.max() >= LEAST_OWN_STEPS)
