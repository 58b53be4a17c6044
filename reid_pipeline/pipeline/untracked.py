"""Say so when people were detected and could not be followed, or the footage would pass for empty."""

from reid_pipeline.core.records import Detections, Tracklet
from reid_pipeline.trackers.tracklets import LEAST_BEST_SCORE

LEAST_TRACKED_SHARE = 0.5
UNTRACKED = (
    "people were detected, but most could not be followed from frame to frame, so they may be missing: "
    "the likely causes are a time-lapse (set the camera's 'speed'), too few frames a second (raise --fps), "
    "a picture that is not upright (set 'rotate'), or people who are tiny or in view only for a moment"
)


class Tally:
    """Of one recording's good detections, and of those that ended up in tracklets."""

    def __init__(self) -> None:
        self._detected = self._tracked = 0

    def count(self, found: Detections, tracklets: list[Tracklet]) -> None:
        self._detected += int((found.scores >= LEAST_BEST_SCORE).sum())
        self._tracked += sum(int((tracklet.steps["score"] >= LEAST_BEST_SCORE).sum()) for tracklet in tracklets)

    def notes(self) -> list[str]:
        return [UNTRACKED] if self._tracked < LEAST_TRACKED_SHARE * self._detected else []
