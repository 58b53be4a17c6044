"""Notice footage that plays much faster than it happened, and estimate by how much. Lengths are in body heights."""

import math
import threading
from collections import deque
from dataclasses import replace
from itertools import islice

import numpy as np

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.records import Detections, Floats, Recording, Tracklet
from reid_pipeline.detectors.base import Detector
from reid_pipeline.video.frame import Frame
from reid_pipeline.video.reader import open_reader

LEAST_SCORE = 0.5
WALKING_SPEED, FASTEST_SPEED = 0.6, 2.0
"""In a second, as a camera sees them: few people walk straight across its view."""
JITTER = 0.03
"""How much a box moves between frames when its person does not."""
SAME_PLACE = 0.1
ACCELERATION = 0.3
LONGEST_STEP_S = 1.5
AMPLE_DETECTIONS, AMPLE_FRAMES = 20, 8
CLOSE_FRAMES, CLOSE_FPS = 24, 60
LONGEST_STRIDE = 1.0
"""Beyond this the nearest box is as likely someone else's."""
LEAST_SPEED = 2
"""The tracker copes with less."""
TIME_LAPSE = (
    "people move as fast as in a time-lapse, so more frames were analysed. If it is one, times are too short: "
    "set the camera's 'speed', such as 25 for footage that plays 25 times too fast"
)


class SpeedFinder:
    """Takes one recording's frames in order. If those who move cannot be followed, it looks at the frames between."""

    def __init__(self, recording: Recording, detector: Detector, analysis: Analysis) -> None:
        self._recording, self._detector, self._analysis = recording, detector, analysis
        self.speed: float | None = None
        """Real seconds for each second of the file, once that is settled."""
        self._recent: deque[tuple[float, Detections]] = deque(maxlen=3)
        self._followed = self._lost = self._frames_with_losses = 0
        self._busiest = (0, 0), recording.from_s
        """The most people that one frame had lost, or else found, and the offset of the frame before it."""

    def update(self, frame: Frame, found: Detections) -> None:
        if self.speed is not None:
            return
        self._recent.append((frame.offset_s, found))
        if len(self._recent) > 1 and (counts := (0, len(_sure(found)))) > self._busiest[0]:
            self._busiest = counts, self._recent[-2][0]
        if len(self._recent) < 3:
            return
        (before_s, before), (middle_s, middle), (after_s, after) = self._recent
        if middle is before or middle is after or after_s - before_s > 2 * LONGEST_STEP_S:
            return
        steps_s = middle_s - before_s, after_s - middle_s
        moves = [_move_through(box, before.boxes, after.boxes, *steps_s) for box in _sure(middle)]
        lost = moves.count(None)
        self._followed += sum(move is not None and move > SAME_PLACE for move in moves)
        self._lost, self._frames_with_losses = self._lost + lost, self._frames_with_losses + bool(lost)
        self._busiest = max(self._busiest, ((lost, 0), before_s))
        if self._followed >= max(AMPLE_DETECTIONS, 2 * self._lost):
            self.speed = 1.0
        elif self._lost >= AMPLE_DETECTIONS and self._frames_with_losses >= AMPLE_FRAMES:
            self.finish()

    def finish(self, untracked: bool = False) -> None:
        """Settle the speed on what is known. `untracked` tells that the tracker has made little of the detections."""
        if self.speed is None:
            suspect = untracked or self._lost > max(self._followed, 1)
            self.speed = self._measure(self._busiest[1]) if suspect else 1.0

    def _measure(self, from_s: float) -> float:
        """From how far the brisker people get between one frame and the very next."""
        analysis = self._analysis.overridden(fps=CLOSE_FPS)
        reader = open_reader(replace(self._recording, from_s=from_s), analysis, threading.Event())
        seen = [(frame.offset_s, self._detector.detect([frame.image])[0]) for frame in islice(reader, CLOSE_FRAMES)]
        speeds = []
        for index, (offset_s, found) in enumerate(seen[:-1]):
            (next_s, following), (_, distant) = seen[index + 1], seen[index - len(seen) // 2]
            for box in _sure(found):
                if _nearest(box, distant.boxes) > SAME_PLACE:  # Those who sit or stand say nothing of the speed.
                    stride = min(_nearest(box, following.boxes), LONGEST_STRIDE)
                    speeds.append(np.array([stride - JITTER, stride]) / WALKING_SPEED / (next_s - offset_s))
        # Jitter must not pass for speed. But once there is speed, too low an estimate loses people.
        at_least, likely = np.quantile(speeds, 0.75, axis=0) if len(speeds) >= 4 else (1, 1)
        return float(math.ceil(likely)) if at_least >= LEAST_SPEED else 1.0


def in_file_time(tracklet: Tracklet, speed: float) -> Tracklet:
    """An estimated speed is good enough to follow people by, but not to report times by."""
    tracklet.steps["offset_s"] /= speed
    for crop in tracklet.crops:
        crop.offset_s /= speed
    return tracklet


def _sure(found: Detections) -> Floats:
    return found.boxes[found.scores >= LEAST_SCORE]


def _distances(box: Floats, others: Floats) -> Floats:
    """How far the middle, the head or the feet have to go. The sides swing with the legs."""
    left, top, right, bottom = np.moveaxis(others - box, -1, 0)
    return np.abs([(left + right) / 2, top, bottom]).max(0) / (box[3] - box[1])


def _nearest(box: Floats, others: Floats) -> float:
    return float(_distances(box, others).min(initial=math.inf))


def _move_through(box: Floats, before: Floats, after: Floats, before_s: float, after_s: float) -> float | None:
    """The length of the straightest way through this box that a person could take, if there is one."""
    before = before[_distances(box, before) < SAME_PLACE + FASTEST_SPEED * before_s]
    after = after[_distances(box, after) < SAME_PLACE + FASTEST_SPEED * after_s]
    bends = _distances(box, (before[:, None] * after_s + after[None] * before_s) / (before_s + after_s))
    if bends.min(initial=math.inf) > SAME_PLACE + ACCELERATION * before_s * after_s:
        return None
    first, last = np.unravel_index(bends.argmin(), bends.shape)
    return _nearest(before[first], after[last, None])
