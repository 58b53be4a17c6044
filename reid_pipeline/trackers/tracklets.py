"""Cut tracks into tracklets wherever the tracker was in doubt, so that each shows one person."""

from dataclasses import dataclass, field

import numpy as np

from reid_pipeline.core.records import NOBODY, STEP, Detections, Floats, Pixels, Tracklet
from reid_pipeline.trackers.crops import CropChooser, box_qualities, cut_crop
from reid_pipeline.trackers.infrared import is_infrared
from reid_pipeline.trackers.tracker import Tracker
from reid_pipeline.video.frame import Frame

CUT_AT_DOUBT = 0.05
LONGEST_S = 20.0
"""Someone who stays is stored piece by piece, so that memory stays flat."""
LEAST_STEPS, LEAST_SEEN_S = 3, 0.55
"""A track needs this many detections, or fewer if their frames stand for this long, not to be a false alarm."""
LEAST_BEST_SCORE = 0.5
"""It also needs one this good."""


@dataclass
class _Piece:
    infrared: bool
    follows: int | None = None
    doubt: float = 0.0
    steps: list[tuple[int, float, Floats, float]] = field(default_factory=list)
    chooser: CropChooser = field(default_factory=CropChooser)
    every_crop: list[tuple[float, Pixels]] = field(default_factory=list)

    def is_a_person(self, period_s: float) -> bool:
        if self.follows is not None:
            return True
        long_enough = len(self.steps) >= LEAST_STEPS or len(self.steps) * period_s >= LEAST_SEEN_S
        return long_enough and max(score for *_, score in self.steps) >= LEAST_BEST_SCORE


class TrackletBuilder:
    """For one recording: frames and their detections in, finished tracklets out."""

    def __init__(self, keep_every_crop: bool = False, staggered: bool = False) -> None:
        """`staggered` varies the longest length, so that cameras that began together are not embedded in bursts."""
        self._shortening = 0.5 if staggered else 0.0
        self._keep_every_crop = keep_every_crop
        self._tracker = Tracker()
        self._open: dict[int, _Piece] = {}
        self._count = 0
        self._found, self._infrared = NOBODY, False
        self._image: Pixels | None = None

    def update(self, frame: Frame, found: Detections) -> list[Tracklet]:
        if found is not self._found:  # Detections that are repeated come with a view that has not changed.
            self._found, self._image = found, frame.image if len(found) else None
            if self._image is not None:
                self._infrared = is_infrared(self._image, found.boxes * frame.scaler.detector_zoom, self._infrared)
        assignments = self._tracker.update(frame.offset_s, found, self._image, frame.scaler.detector_zoom)
        finished = []
        if assignments:
            qualities, infrared = box_qualities(found, frame.size), self._infrared
        for assignment in assignments:
            piece = self._open.get(assignment.track) or _Piece(infrared)
            if piece.steps:
                longest_s = LONGEST_S * (1 - self._shortening * (piece.steps[0][2][0] % 10) / 10)
                too_long = frame.offset_s - piece.steps[0][1] >= longest_s
                if too_long or piece.infrared != infrared or assignment.doubt >= CUT_AT_DOUBT:
                    closed = self._close(piece)
                    finished += closed
                    piece = _Piece(infrared, closed[0].number, assignment.doubt) if closed else _Piece(infrared)
            self._open[assignment.track] = piece
            box = found.boxes[assignment.detection]
            piece.steps.append((frame.number, frame.offset_s, box, found.scores[assignment.detection]))
            piece.chooser.offer(frame, box, float(qualities[assignment.detection]))
            if self._keep_every_crop:
                piece.every_crop.append((frame.offset_s, cut_crop(frame, box)))
        return finished + self._close_all_but(set(self._tracker.tracks.tolist()))

    @property
    def open_since_s(self) -> float | None:
        """The start of the oldest tracklet that is not finished yet."""
        return min((piece.steps[0][1] for piece in self._open.values()), default=None)

    def finish(self) -> list[Tracklet]:
        return self._close_all_but(set())

    def _close_all_but(self, tracks: set[int]) -> list[Tracklet]:
        ended = [track for track in self._open if track not in tracks]
        return [tracklet for track in ended for tracklet in self._close(self._open.pop(track))]

    def _close(self, piece: _Piece) -> list[Tracklet]:
        if not piece.is_a_person(self._tracker.period_s):
            return []
        crops = piece.chooser.choose()
        chosen = {crop.offset_s for crop in crops}
        others = [pixels for offset_s, pixels in piece.every_crop if offset_s not in chosen]
        self._count += 1
        steps = np.array(piece.steps, STEP)
        return [Tracklet(self._count - 1, piece.follows, piece.doubt, steps, crops, others, piece.infrared)]
