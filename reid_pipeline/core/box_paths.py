"""Where people were at any moment of a recording: between their detections, and a little before and after."""

from collections.abc import Iterator, Mapping

import numpy as np

from reid_pipeline.core.geometry import areas
from reid_pipeline.core.records import Floats

LINGER_S = 0.6
"""People are in view a little before they are first detected, and after they last are."""
PACE_STEPS = 4
"""Someone's pace at either end of a path is taken from this many detections."""


def box_at(steps: np.ndarray, offset_s: float) -> Floats:
    return np.array([np.interp(offset_s, steps["offset_s"], side) for side in steps["box"].T])


def boxes_along(steps: np.ndarray, offsets_s: Floats) -> Floats:
    """(N, 4). Beyond either end the box keeps its size and moves on at the pace that it had there."""
    boxes = np.column_stack([np.interp(offsets_s, steps["offset_s"], side) for side in steps["box"].T])
    if len(steps) > 1:
        for end, beyond_s in (
            (steps[:PACE_STEPS], np.minimum(offsets_s - steps["offset_s"][0], 0)),
            (steps[-PACE_STEPS:], np.maximum(offsets_s - steps["offset_s"][-1], 0)),
        ):
            moved = (end["box"][-1] - end["box"][0]).reshape(2, 2).mean(0)
            boxes += beyond_s[:, None] * np.tile(moved, 2) / max(np.ptp(end["offset_s"]), 1e-6)
    return boxes


class BoxPaths:
    """The paths of several people, by key. Each is an array of `records.STEP`."""

    def __init__(self, paths: Mapping[int, np.ndarray]) -> None:
        self.steps = paths
        self._keys = list(paths)
        self._spans_s = np.array([_span_s(steps["offset_s"]) for steps in paths.values()]).reshape(-1, 2)

    def __len__(self) -> int:
        return len(self._keys)

    def at(self, offset_s: float, linger: bool = True) -> dict[int, Floats]:
        """Without `linger`, only those who were detected both before and after this moment."""
        near = ((key, self.steps[key]) for key, _ in self._during(offset_s, offset_s))
        return {
            key: box_at(steps, offset_s)
            for key, steps in near
            if linger or steps["offset_s"][0] <= offset_s <= steps["offset_s"][-1]
        }

    def covering(self, offset_s: float) -> Floats:
        """(N, 4): boxes that hold each person, whether they walked on after their last detection or stood still."""
        both = [[box, boxes_along(self.steps[key], np.array([offset_s]))[0]] for key, box in self.at(offset_s).items()]
        sides = np.array(both).reshape(-1, 2, 4)
        return np.concatenate([sides[..., :2].min(1), sides[..., 2:].max(1)], 1)

    def overlaps(self, steps: np.ndarray) -> dict[int, Floats]:
        """For each path of that time, its IoU with each of these detections. It is NaN while the path is absent."""
        offsets_s, boxes, found = steps["offset_s"], steps["box"], {}
        for key, (from_s, until_s) in self._during(offsets_s[0], offsets_s[-1]):
            own = boxes_along(self.steps[key], offsets_s)
            shared = (np.minimum(own[:, 2:], boxes[:, 2:]) - np.maximum(own[:, :2], boxes[:, :2])).clip(0).prod(1)
            iou = shared / (areas(own) + areas(boxes) - shared + 1e-9)
            found[key] = np.where((from_s <= offsets_s) & (offsets_s <= until_s), iou, np.nan)
        return found

    def _during(self, from_s: float, until_s: float) -> Iterator[tuple[int, Floats]]:
        for row in np.flatnonzero((self._spans_s[:, 0] <= until_s) & (from_s <= self._spans_s[:, 1])):
            yield self._keys[row], self._spans_s[row]


def _span_s(offsets_s: Floats) -> tuple[float, float]:
    """At a low frame rate it reaches past the next frame."""
    reach_s = max(LINGER_S, 1.5 * (offsets_s[-1] - offsets_s[0]) / max(len(offsets_s) - 1, 1))
    return offsets_s[0] - reach_s, offsets_s[-1] + reach_s
