"""What every detector offers."""

from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

from reid_pipeline.core.records import Detections, Floats, ModelRecord, Pixels

PERSON_LABELS = ("person", "pedestrian", "people", "human")
LEAST_SCORE = 0.1
DUPLICATE_IOU = 0.6


class Detector(Protocol):
    record: ModelRecord
    source: str
    """The file, folder or hub repository that holds the weights."""

    def detect(self, images: Sequence[Pixels]) -> list[Detections]:
        """The people in RGB images of one size, with boxes in those images' pixels."""


def scores_from_logits(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def without_duplicates(boxes: Floats, scores: Floats, size: tuple[int, ...]) -> Detections:
    """Clip to an image of `size` (height, width) and keep the best of each heap of boxes, best first."""
    boxes = boxes.clip(0, [size[1], size[0]] * 2).astype(np.float32)
    sides = boxes[:, 2:] - boxes[:, :2]
    scores = np.where(sides.min(1) >= 2, scores, 0).astype(np.float32)
    kept = cv2.dnn.NMSBoxes(np.hstack([boxes[:, :2], sides]).tolist(), scores.tolist(), LEAST_SCORE, DUPLICATE_IOU)
    return Detections(boxes, scores)[np.asarray(kept, int)]
