"""Detect people in frames, except while nothing moves and nobody is in view."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from reid_pipeline.detectors.base import Detector
from reid_pipeline.records import NOBODY, SURE_SCORE, Detections, Pixels
from reid_pipeline.video.frame import Frame

CHANGED_GREY_LEVELS = 10
CHANGED_PIXELS = 3
LINGER_S = 2.0


class GatedDetector:
    """For one recording. The results do not depend on how its frames are split into batches."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._still: Pixels | None = None
        self._watch_until_s = -math.inf

    def detect(self, frames: Sequence[Frame]) -> list[Detections]:
        """Boxes are in display pixels."""
        ahead: dict[int, Detections] = {}
        results = []
        for index, frame in enumerate(frames):
            if frame.offset_s <= self._watch_until_s:
                self._still = None
            elif not self._moved(frame):
                results.append(NOBODY)
                continue
            if index not in ahead:
                # Once someone is in view, the frames that follow will be needed too.
                batch = frames[index:] if self._still is None else [frame]
                ahead = dict(enumerate(self._detector.detect([each.image for each in batch]), index))
            found = ahead[index]
            if (found.scores >= SURE_SCORE).any():
                self._watch_until_s = frame.offset_s + LINGER_S
            results.append(Detections(found.boxes / frame.scaler.detector_zoom, found.scores))
        return results

    def _moved(self, frame: Frame) -> bool:
        """Compares with the last frame that moved, not the last frame, so that slow change adds up."""
        thumbnail = frame.thumbnail()
        if self._still is not None:
            changed = np.count_nonzero(cv2.absdiff(thumbnail, self._still) > CHANGED_GREY_LEVELS)
            if changed < CHANGED_PIXELS:
                return False
        self._still = thumbnail
        return True
