"""Who was in a camera's view at a moment."""

import numpy as np

from reid_pipeline.core.records import Pixels
from reid_pipeline.gallery.crops import read_crops
from reid_pipeline.gallery.member_lookup import members_in
from reid_pipeline.gallery.store import Store
from reid_pipeline.search.filters import Filters, Moment

SLACK_S = 0.5
"""Times are typed in whole seconds, and only a few frames of each are analysed."""


def tracklets_at(store: Store, camera: str, moment: Moment) -> list[int]:
    """One for each person in view, from left to right. An offset applies to each of the camera's recordings."""
    windows = Filters([camera], moment, moment).windows(store)
    nearest: dict[tuple[int | None, ...], tuple[float, float, int]] = {}
    for row in members_in(store, windows):
        steps, offset_s = row.steps, windows[row.recording][0]
        times = steps["offset_s"]
        if (away_s := max(times[0] - offset_s, offset_s - times[-1], 0)) <= SLACK_S:
            x0, _, x1, _ = steps["box"][np.abs(times - offset_s).argmin()]
            found = away_s, x0 + x1, row.tracklet
            nearest[row.owner] = min(found, nearest.get(row.owner, found))
    return [key for _, _, key in sorted(nearest.values(), key=lambda found: found[1:])]


def best_crop(store: Store, tracklet: int) -> Pixels:
    return max(read_crops(store, [tracklet]), key=lambda crop: crop.quality).pixels()
