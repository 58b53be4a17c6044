"""Find the turn of footage that lies on its side or upside down, from the people who walk through it.

A detector finds some people at any turn, but is far surer of upright ones. So where the picture moves, the same part
of it is shown to the detector at other turns, and each such trial votes for the turn that does clearly best.
"""

import math
from collections.abc import Iterable
from itertools import chain

import cv2
import numpy as np

from reid_pipeline.core.geometry import ious
from reid_pipeline.core.records import NOBODY, SURE_SCORE, Detections, Floats, Pixels
from reid_pipeline.detectors.base import Detector
from reid_pipeline.pipeline.motion_gate import GatedDetector
from reid_pipeline.video.frame import Frame, turned

TURNS = (0, 90, 180, 270)
STEP_S = 0.39
"""Motion is measured over at least this time."""
CHANGED_GREY_LEVELS = 12
CELL = 4
"""Pixels of the thumbnail. Motion is remembered in cells of this size."""
RESTLESS_S = 30.0
"""A cell that moves again within this time may be a clock or a tree, and calls for no trial."""
MOST_OF_THE_VIEW = 0.5
PATIENCE_S = 120.0
"""Trials that find nobody new make the next ones wait. They are forgotten over this time."""
FOLLOW_S = 2.0
"""After someone was found in a new place, every step gets a trial for this long."""
LEAST_SCORE = 0.5
LEAST_TALLNESS = 1.5
LEAST_MOVING_SHARE = 0.1
LEAD = 1.3
NARROW_WIN = 0.25
"""Of a vote, for the picture as it is. With a detector that cannot tell turns apart, this ends the trials."""
UPRIGHT_VOTES = 2
LEAST_SHARE_OF_VOTES = 0.8
LEAST_PLACES, AMPLE_PLACES = 3, 24
"""Places that walkers have left: enough when there is no more footage, and enough to stop early."""
SAME_PLACE_IOU, LEFT_PLACE_IOU = 0.6, 0.3
LEAST_GROWTH = 1.15
MOST_FRUITFUL_TRIALS = 60


def turn_note(degrees: int) -> str:
    lay = "upside down" if degrees == 180 else "on its side"
    return (
        f"the picture lay {lay}, and was turned {degrees} degrees clockwise: "
        f"set the camera's 'rotate: {degrees}' to turn all its footage, or 'rotate: 0' to turn none"
    )


class TurnFinder:
    """Takes one camera's frames in order, with their detections. What it finds depends on nothing else."""

    def __init__(self, detector: Detector, ample_places: int = AMPLE_PLACES) -> None:
        self._detector, self._ample_places = detector, ample_places
        self.turn: int | None = None
        """Degrees clockwise, once they are settled."""
        self._motion = _Motion()
        self._places = {turn: _Places() for turn in TURNS}
        self._votes = dict.fromkeys(TURNS, 0.0)
        self._found: Detections | None = None
        self._fruitful, self._fruitless = 0, 0.0
        self._tried_s = self._fruitful_s = -math.inf

    def update(self, time_s: float, frame: Frame, found: Detections) -> None:
        if self.turn is not None or found is self._found:  # Detections are repeated while the view is still.
            return
        self._found = found
        following = time_s - self._fruitful_s < FOLLOW_S
        wait_s = 0 if following else STEP_S * self._fruitless
        if not self._motion.update(time_s, frame) or time_s - self._tried_s < wait_s:
            return
        seen = Detections(found.boxes * frame.scaler.detector_zoom, found.scores)
        size = frame.image.shape[1::-1]
        changed = np.asarray(cv2.resize(self._motion.changed, size, interpolation=cv2.INTER_NEAREST), np.uint8)
        someone_moves = len(_moving(seen[seen.scores >= SURE_SCORE], changed))
        if self._motion.travels or someone_moves or following:
            self._account_for(self._try(frame.image, seen, changed), time_s)

    def finish(self) -> int:
        """Settle the turn on what is known."""
        self.turn = self._winner(LEAST_PLACES) if self.turn is None else self.turn
        return self.turn

    def _try(self, image: Pixels, seen: Detections, changed: Pixels) -> bool:
        """Whether anyone was found in a new place."""
        left, top, side = _square_around(changed)
        square = np.s_[top : top + side, left : left + side]
        boxes = seen.boxes - (left, top, left, top)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        inside = np.asarray(((centres >= 0) & (centres < side)).all(1))
        found = {0: Detections(boxes.clip(0, side), seen.scores)[inside]}
        # People on their side get wide boxes, so tall ones leave only one other turn in question.
        tall = len(_walkers(found[0], changed[square])) and not self._votes[90] + self._votes[270]
        others = (180,) if tall else TURNS[1:]
        # In pictures of the usual size, since each new size has the network compiled again.
        pictures = [np.full_like(image, 114) for _ in others]
        for picture, turn in zip(pictures, others, strict=True):
            picture[:side, :side] = turned(image[square], turn)
        found |= zip(others, self._detector.detect(pictures), strict=True)

        sureness, fruitful = {}, False
        for turn, everyone in found.items():
            walkers = _walkers(everyone, turned(changed[square], turn))
            sureness[turn] = float((_log_odds(walkers.scores) - _log_odds(SURE_SCORE)).sum())
            corner = _turned_corner(left, top, side, image.shape, turn)
            fruitful |= self._places[turn].update(walkers.boxes + corner * 2, everyone.boxes + corner * 2, corner, side)
        best, second = sorted(sureness, key=sureness.__getitem__, reverse=True)[:2]
        if sureness[best] > LEAD * sureness[second] and (fruitful or best == 0):
            self._votes[best] += 1
        elif sureness[0] == sureness[best] > 0:
            self._votes[0] += NARROW_WIN
        return fruitful

    def _account_for(self, fruitful: bool, time_s: float) -> None:
        self._fruitless = 0 if fruitful else 1 + self._fruitless * math.exp((self._tried_s - time_s) / PATIENCE_S)
        self._tried_s, self._fruitful_s = time_s, time_s if fruitful else self._fruitful_s
        self._fruitful += fruitful
        if self._votes[0] >= max(UPRIGHT_VOTES, (1 - LEAST_SHARE_OF_VOTES) * sum(self._votes.values())):
            self.turn = 0
        elif self._fruitful >= MOST_FRUITFUL_TRIALS:
            self.finish()
        else:
            self.turn = self._winner(self._ample_places) or None

    def _winner(self, least_places: int) -> int:
        """0 unless another turn has nearly all the votes, as none has in a view from above."""
        turn = max(TURNS, key=self._votes.__getitem__)
        # A crowd fills many places at once, which is no more than one trial's word.
        least_votes = max(LEAST_SHARE_OF_VOTES * sum(self._votes.values()), 2, least_places / 3)
        return turn if self._votes[turn] >= least_votes and self._places[turn].left >= least_places else 0


def find_turn(frames: Iterable[Frame], detector: Detector) -> int:
    """Reads only as many of the frames as it needs."""
    gate, finder = GatedDetector(detector), TurnFinder(detector)
    for frame, found in chain.from_iterable(gate.detect([each]) for each in frames):
        finder.update(frame.offset_s, frame, found)
        if finder.turn is not None:
            break
    return finder.finish()


class _Motion:
    def __init__(self) -> None:
        self.changed: Pixels = np.zeros((0, 0), np.uint8)
        """1 where the thumbnail changed in the last step."""
        self.travels = False
        """Whether the motion went on into a part of the picture that had been still."""
        self._thumbnail: Pixels | None = None
        self._time_s, self._was_moving = -math.inf, False
        self._moved_s: Floats = np.zeros(0)

    def update(self, time_s: float, frame: Frame) -> bool:
        """Whether a step has passed, and something moved in it."""
        if time_s - self._time_s < STEP_S:
            return False
        before, now = self._thumbnail, frame.thumbnail()
        self._thumbnail, self._time_s = now, time_s
        cells = max(now.shape[1] // CELL, 1), max(now.shape[0] // CELL, 1)
        if before is None or before.shape != now.shape:
            self._moved_s = np.full(cells[::-1], -math.inf)
            return False
        self.changed = (cv2.absdiff(now, before) > CHANGED_GREY_LEVELS).astype(np.uint8)
        moving = cv2.resize(self.changed * 255, cells, interpolation=cv2.INTER_AREA) > 255 * LEAST_MOVING_SHARE
        if moving.mean() > MOST_OF_THE_VIEW:  # The light changed, which makes no cell restless.
            self.travels = self._was_moving = False
            return True
        self.travels = self._was_moving and bool((time_s - self._moved_s[moving] > RESTLESS_S).any())
        self._moved_s[moving], self._was_moving = time_s, bool(moving.any())
        return self._was_moving


class _Places:
    """Where people stood at one turn. Someone who lies down may look upright at some turn, but leaves no place."""

    def __init__(self) -> None:
        self._boxes, self._is_left = NOBODY.boxes, np.zeros(0, bool)

    @property
    def left(self) -> int:
        """How many were left again. None count if they lie in one line, as those of someone who crawls or swims."""
        if not self._is_left.any():
            return 0
        width, height = (self._boxes[:, 2:] - self._boxes[:, :2]).T
        aside = np.ptp(self._boxes[:, ::2].mean(1)) > np.median(width) / 2
        nearer = height.max() > LEAST_GROWTH * height.min()
        return int(self._is_left.sum()) if aside or nearer else 0

    def update(self, walkers: Floats, everyone: Floats, corner: tuple[int, int], side: int) -> bool:
        """With what was found in the square at `corner`. Gives whether a walker was in a new place."""
        in_view = ((self._boxes >= corner * 2) & (self._boxes <= np.add(corner * 2, side))).all(1)
        self._is_left |= in_view & (ious(self._boxes, everyone) < LEFT_PLACE_IOU).all(1)
        known = len(self._boxes)
        for box in walkers:
            if (ious(box[None], self._boxes) < SAME_PLACE_IOU).all():
                self._boxes, self._is_left = np.vstack([self._boxes, box]), np.append(self._is_left, False)
        return len(self._boxes) > known


def _square_around(changed: Pixels) -> tuple[int, int, int]:
    """The left, top and side of the largest square, centred on the motion as far as the picture allows."""
    side = min(changed.shape)
    middles = [np.searchsorted(sums := changed.sum(axis).cumsum(), sums[-1] / 2) for axis in (0, 1)]
    left, top = np.clip(np.subtract(middles, side // 2), 0, np.subtract(changed.shape[::-1], side)).tolist()
    return left, top, side


def _turned_corner(left: int, top: int, side: int, shape: tuple[int, ...], turn: int) -> tuple[int, int]:
    """Where the square's top left corner would be if the whole picture were turned."""
    right, below = shape[1] - left - side, shape[0] - top - side
    return {0: (left, top), 90: (below, left), 180: (right, below), 270: (top, right)}[turn]


def _walkers(found: Detections, changed: Pixels) -> Detections:
    width, height = (found.boxes[:, 2:] - found.boxes[:, :2]).T
    return _moving(found[(found.scores >= LEAST_SCORE) & (height >= LEAST_TALLNESS * width)], changed)


def _moving(found: Detections, changed: Pixels) -> Detections:
    parts = [changed[y0:y1, x0:x1] for x0, y0, x1, y1 in found.boxes.astype(int).tolist()]
    return found[np.array([part.sum() > LEAST_MOVING_SHARE * part.size for part in parts], bool)]


def _log_odds(scores: Floats | float) -> Floats:
    return -np.log(1 / np.minimum(scores, 0.99) - 1)
