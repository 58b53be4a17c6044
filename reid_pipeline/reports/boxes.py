"""Where everybody was at any moment of a recording, between analysed frames too."""

import numpy as np

from reid_pipeline.core.box_paths import BoxPaths, box_at
from reid_pipeline.core.records import Floats
from reid_pipeline.gallery.erased_places import read_erased_places
from reid_pipeline.gallery.results import Sighting
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklet_steps import steps_in

LOST_S = 1.0
"""Between detections further apart than this, nobody knows who stood on the line that joins them."""


def followed_box(sighting: Sighting, offset_s: float, fps: float) -> Floats | None:
    """None outside the sighting, and while the person was lost. `fps` is the rate of analysis."""
    times = sighting.steps["offset_s"]
    after = int(np.searchsorted(times, offset_s))
    around = times[max(after - 1, 0) : after + 1]
    if np.abs(around - offset_s).min() > 1e-3 and not 0 < np.ptp(around) <= max(LOST_S, 1.5 / fps):
        return None
    return box_at(sighting.steps, offset_s)


class Crowd:
    """All who were tracked in a recording, including glimpses, people in ignored zones and the erased."""

    def __init__(self, store: Store, recording: int) -> None:
        self._tracked = BoxPaths(steps_in(store, recording))
        self._erased = read_erased_places(store, recording).paths

    def around(self, sighting: Sighting, offset_s: float) -> Floats:
        """The boxes (N, 4) of everybody else."""
        boxes = [box for key, box in self._tracked.at(offset_s).items() if key not in sighting.tracklets]
        return np.array([*boxes, *self._erased.at(offset_s).values()]).reshape(-1, 4)
