"""When each camera filmed and each tracklet was seen. Too slow to read for every page, so it is kept up to date."""

from dataclasses import dataclass

import numpy as np

from reid_pipeline.gallery.listing import footage_state, stays_after
from reid_pipeline.gallery.results import Results, read_coverage
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklets import count_tracklets
from reid_pipeline.reports.timeline import TimeAxis

STAY = np.dtype([("tracklet", "i8"), ("recording", "i8"), ("from_s", "f8"), ("until_s", "f8")])


@dataclass(frozen=True)
class FootageOverview:
    footage: Results
    """With every recording and gap, and no people."""
    timeline: TimeAxis
    stays: np.ndarray
    """As `STAY`, by tracklet id. Times are offsets in the recording."""
    footage_state: object

    def origin_s(self, camera: str, recording: str) -> float:
        """Where a recording begins on the timeline."""
        return self.timeline.origin_s[camera, recording]


def read_overview(store: Store, earlier: FootageOverview | None = None) -> FootageOverview:
    state = footage_state(store)
    if earlier and earlier.footage_state == state:
        footage, timeline = earlier.footage, earlier.timeline
    else:
        footage = read_coverage(store)
        timeline = TimeAxis(footage)
    stays = _stays(store, earlier.stays if earlier else np.zeros(0, STAY))
    return FootageOverview(footage, timeline, stays, state)


def _stays(store: Store, known: np.ndarray) -> np.ndarray:
    """Tracklets never change and their ids only grow, so the count tells whether any were deleted."""
    new = stays_after(store, int(known["tracklet"][-1]) if len(known) else 0)
    if len(known) + len(new) != count_tracklets(store):
        return _stays(store, known[:0])
    return np.concatenate([known, np.array([stay[:4] for stay in new], STAY)]) if new else known
