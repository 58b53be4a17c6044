"""Where everybody was at any moment of a recording, between analysed frames too."""

import numpy as np
from sqlalchemy import select

from reid_pipeline.core.records import STEP, Floats
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.results import Sighting
from reid_pipeline.gallery.store import Store

LINGER_S = 0.6
"""People are in view a little before they are first detected, and after they last are."""
LOST_S = 1.0
"""Between detections further apart than this, nobody knows who stood on the line that joins them."""


def box_at(steps: np.ndarray, offset_s: float) -> Floats:
    return np.array([np.interp(offset_s, steps["offset_s"], side) for side in steps["box"].T])


def followed_box(sighting: Sighting, offset_s: float, fps: float) -> Floats | None:
    """None outside the sighting, and while the person was lost. `fps` is the rate of analysis."""
    times = sighting.steps["offset_s"]
    after = int(np.searchsorted(times, offset_s))
    around = times[max(after - 1, 0) : after + 1]
    if np.abs(around - offset_s).min() > 1e-3 and not 0 < np.ptp(around) <= max(LOST_S, 1.5 / fps):
        return None
    return box_at(sighting.steps, offset_s)


class Crowd:
    """All who were tracked in a recording, glimpses and people in ignored zones included."""

    def __init__(self, store: Store, recording: int) -> None:
        table = schema.tracklets
        rows = store.db.execute(select(table.c.id, table.c.steps).where(table.c.recording == recording))
        self._tracks = [(key, np.frombuffer(steps, STEP)) for key, steps in rows]
        self._spans = np.array([steps["offset_s"][[0, -1]] for _, steps in self._tracks]).reshape(-1, 2)

    def around(self, sighting: Sighting, offset_s: float) -> Floats:
        """The boxes (N, 4) of everybody else."""
        present = (self._spans[:, 0] - LINGER_S <= offset_s) & (offset_s <= self._spans[:, 1] + LINGER_S)
        tracks = (self._tracks[row] for row in np.flatnonzero(present))
        boxes = [box_at(steps, offset_s) for key, steps in tracks if key not in sighting.tracklets]
        return np.array(boxes).reshape(-1, 4)
