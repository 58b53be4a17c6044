"""Carry boxes and offsets over from one way of reading a recording to another."""

import math
import threading
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.records import Floats, Recording
from reid_pipeline.video.reader import open_reader


@dataclass(frozen=True)
class Reading:
    """What a camera's settings make of a file, before its pictures are turned."""

    whole_size: tuple[int, int]
    crop: tuple[int, int, int, int]
    period_s: float

    @classmethod
    def of(cls, recording: Recording) -> Self | None:
        """None if no frame can be read."""
        whole = replace(recording, crop=None, rotate=0, from_s=0, until_s=math.inf)
        reader = open_reader(whole, Analysis(), threading.Event())
        for frame in reader:
            return cls(frame.size, recording.crop or (0, 0, *frame.size), reader.period_s)
        return None

    @property
    def corner(self) -> Floats:
        return np.tile(self.crop[:2], 2)

    @property
    def size(self) -> tuple[int, int]:
        return self.crop[2] - self.crop[0], self.crop[3] - self.crop[1]


def time_scale(old: Reading, new: Reading) -> float:
    return new.period_s / old.period_s


def reframed(steps: np.ndarray, old: Reading, old_turn: int, new: Reading, new_turn: int) -> np.ndarray:
    """The same places and moments. Boxes may lie outside the new view: they are needed if it is widened again."""
    turned_size = old.size[:: -1 if old_turn % 180 else 1]
    in_whole = _turned(steps["box"], turned_size, -old_turn % 360) + old.corner
    in_view = in_whole * np.tile(np.divide(new.whole_size, old.whole_size), 2) - new.corner
    steps = steps.copy()
    steps["box"] = _turned(in_view, new.size, new_turn)
    steps["offset_s"] *= time_scale(old, new)
    return steps


def _turned(boxes: Floats, size: tuple[int, ...], degrees: int) -> Floats:
    """As they lie once a picture of this width and height is turned clockwise."""
    width, height = size
    for _ in range(degrees // 90):
        x0, y0, x1, y1 = boxes.T
        boxes, width, height = np.column_stack([height - y1, x0, height - y0, x1]), height, width
    return boxes
