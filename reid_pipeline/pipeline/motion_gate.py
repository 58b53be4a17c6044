"""Detect people in frames, except while the view stays as it was."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from reid_pipeline.core.geometry import ious
from reid_pipeline.core.records import NOBODY, SURE_SCORE, Detections, Floats, Pixels
from reid_pipeline.detectors.base import Detector
from reid_pipeline.video.frame import Frame

CHANGED_GREY_LEVELS = 10
CHANGED_PIXELS = 3
LINGER_S = 2.0
"""After someone has moved, every frame is looked at for this long."""
REPEAT_S = 0.85
"""In a still view, what was last found is repeated within this time: after a second, a person counts as lost."""
# A burnt-in clock keeps changing the same few pixels at the top or bottom. Those are looked at only now and then.
RESTLESS_MEMORY, RESTLESS_CHANGES = 0.9, 1.5
MOST_RESTLESS_SHARE, CLOCK_MARGIN = 0.005, 0.1
LOOK_AGAIN_S = 5.0
"""At restless pixels, and at anyone who stands still: in the dark, leaving may change too little to notice."""


class GatedDetector:
    """For one recording. The results do not depend on how its frames are split into batches."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._still: Pixels | None = None
        self._idle_changes: np.ndarray | float = 0.0
        self._restless: np.ndarray | bool = False
        self._found = NOBODY
        self._untold: list[tuple[Frame, Detections]] = []
        self._watch_until_s = self._still_s = self._looked_s = self._told_s = self._last_s = -math.inf

    def detect(self, frames: Sequence[Frame]) -> Iterator[tuple[Frame, Detections]]:
        """The frames that are worth tracking, with boxes in display pixels."""
        ahead: dict[int, Detections] = {}
        for index, frame in enumerate(frames):
            next_s, self._last_s = 2 * frame.offset_s - self._last_s, frame.offset_s
            watching = frame.offset_s <= self._watch_until_s
            changed = None if watching else self._change(frame)
            if watching or changed is not None:
                if index not in ahead:
                    # Once someone is moving, the frames that follow will be needed too.
                    batch = frames[index:] if watching else [frame]
                    ahead = dict(enumerate(self._detector.detect([each.image for each in batch]), index))
                before = self._found
                self._found = Detections(ahead[index].boxes / frame.scaler.detector_zoom, ahead[index].scores)
                self._looked_s = frame.offset_s
                if changed is not None:
                    self._account_for(changed, frame, before)
            elif next_s - self._told_s < REPEAT_S:
                self._untold = [(frame, self._found)]
                continue
            self._told_s, self._untold = frame.offset_s, []
            yield frame, self._found

    def finish(self) -> list[tuple[Frame, Detections]]:
        """The last frame, if it was left out: whoever stood still was there to the end."""
        return self._untold

    def _change(self, frame: Frame) -> np.ndarray | None:
        """The pixels that changed, if they call for a look. Since the last that did, so that slow change adds up."""
        thumbnail = frame.thumbnail()
        if self._still is None:
            changed = np.ones(thumbnail.shape, bool)
        else:
            changed = cv2.absdiff(thumbnail, self._still) > CHANGED_GREY_LEVELS
            may_wait = frame.offset_s - self._looked_s < LOOK_AGAIN_S
            # What was last found while watching belongs to a later picture than the one compared with.
            just_watched = self._still_s < self._looked_s
            due = just_watched or (not may_wait and len(_sure(self._found)) > 0)
            if not due and np.count_nonzero(changed > self._restless if may_wait else changed) < CHANGED_PIXELS:
                return None
        self._still, self._still_s = thumbnail, frame.offset_s
        return changed

    def _account_for(self, changed: np.ndarray, frame: Frame, before: Detections) -> None:
        people = _sure(self._found) * len(changed) / frame.size[1]
        moved = any(changed[y0 : y1 + 1, x0 : x1 + 1].any() for x0, y0, x1, y1 in people.astype(int).tolist())
        # One missed or false detection must not be repeated for as long as the view is still.
        pairs = (before, self._found), (self._found, before)
        if moved or not all(ious(_sure(one), other.boxes).any(1).all() for one, other in pairs):
            self._watch_until_s = frame.offset_s + LINGER_S
        elif changed.mean() <= MOST_RESTLESS_SHARE:
            self._idle_changes = RESTLESS_MEMORY * self._idle_changes + changed
            restless = np.asarray(self._idle_changes) > RESTLESS_CHANGES
            restless[(margin := math.ceil(CLOCK_MARGIN * len(restless))) : -margin] = False
            self._restless = restless if restless.mean() <= MOST_RESTLESS_SHARE else False


def _sure(found: Detections) -> Floats:
    return found.boxes[found.scores >= SURE_SCORE]
