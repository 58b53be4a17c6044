"""Follow people within one recording, and say how much each step is in doubt."""

from dataclasses import dataclass

import cv2
import lap
import numpy as np

from reid_pipeline.geometry import areas, intersections, ious
from reid_pipeline.records import NOBODY, SURE_SCORE, Detections, Floats, Pixels
from reid_pipeline.trackers.motion import Motion

LOST_AFTER_S = 1.5
MOST_COST = 12.0
"""Matches dearer than this are refused. Costs are negative log-likelihoods."""
WEAK_DETECTION_COST = 3.0
COLOUR_GRID = (2, 6)
COLOUR_LEVELS_PER_COST = 7.0
COLOUR_MEMORY = 0.6
SECOND_BOX_IOU = 0.5
SECOND_BOX_INSIDE = 0.85


@dataclass(frozen=True)
class Assignment:
    track: int
    detection: int
    doubt: float
    """The chance that this detection is not the person whom the track followed so far."""


class Tracker:
    """Matches by motion, size and coarse colour, which tells apart people who cross at 5 frames a second."""

    def __init__(self) -> None:
        self._motion = Motion.start(NOBODY.boxes, 0.0)
        self._colours: Floats = _colours(np.zeros((0, 0, 3), np.uint8), NOBODY.boxes)
        self._next_track = 0
        self.tracks = np.zeros(0, int)
        """The tracks that may still be continued."""

    def update(self, time_s: float, found: Detections, image: Pixels | None, zoom: float = 1.0) -> list[Assignment]:
        """`image` shows the frame at `zoom` times its size, and may be None if nobody was found."""
        if not len(found) and not len(self.tracks):
            return []
        colours = self._colours[:0] if image is None else _colours(image, found.boxes * zoom)
        costs = self._costs(time_s, found, colours)
        rows, columns = _match(costs)
        doubts = _doubts(costs, rows, columns)
        self._motion.correct(rows, found.boxes[columns], time_s)
        self._colours[rows] = COLOUR_MEMORY * self._colours[rows] + (1 - COLOUR_MEMORY) * colours[columns]
        assignments = list(map(Assignment, self.tracks[rows].tolist(), columns.tolist(), doubts.tolist()))

        newcomers = _newcomers(found, columns)
        new_tracks = self._next_track + np.arange(len(newcomers))
        self._next_track += len(newcomers)
        kept = time_s - self._motion.time_s[:, 0] < LOST_AFTER_S
        if not newcomers and kept.all():
            return assignments
        self._motion = self._motion.kept_and_joined(kept, Motion.start(found.boxes[newcomers], time_s))
        self._colours = np.concatenate([self._colours[kept], colours[newcomers]])
        self.tracks = np.concatenate([self.tracks[kept], new_tracks])
        return assignments + [Assignment(*pair, 0.0) for pair in zip(new_tracks.tolist(), newcomers, strict=True)]

    def _costs(self, time_s: float, found: Detections, colours: Floats) -> Floats:
        costs = self._motion.surprise(found.boxes, time_s)
        costs += np.abs(self._colours[:, None] - colours[None]).mean(-1) / COLOUR_LEVELS_PER_COST
        costs += WEAK_DETECTION_COST * (1 - found.scores / (2 * SURE_SCORE)).clip(0)
        costs[time_s - self._motion.time_s[:, 0] > 2 * LOST_AFTER_S] = 10 * MOST_COST  # Across a gap in the footage.
        return costs


def _colours(image: Pixels, boxes: Floats) -> Floats:
    """A coarse grid of colours down the middle of each box, where there is the least background."""
    grids = np.zeros((len(boxes), 3 * COLOUR_GRID[0] * COLOUR_GRID[1]))
    for grid, (x0, y0, x1, y1) in zip(grids, boxes.tolist(), strict=True):
        margin = (x1 - x0) / 4
        middle = image[int(y0) : int(y1) + 1, int(x0 + margin) : int(x1 - margin) + 1]
        grid[:] = cv2.resize(middle, COLOUR_GRID, interpolation=cv2.INTER_AREA).ravel()
    return grids


def _match(costs: Floats) -> tuple[np.ndarray, np.ndarray]:
    if not costs.size:
        return np.zeros(0, int), np.zeros(0, int)
    columns = lap.lapjv(costs, extend_cost=True, cost_limit=MOST_COST)[1]
    rows = np.flatnonzero(columns >= 0)
    return rows, columns[rows]


def _doubts(costs: Floats, rows: np.ndarray, columns: np.ndarray) -> Floats:
    """Weighs each match against the simplest other stories: a swap, another track, or a newcomer."""
    matched = costs[rows, columns]
    among = np.minimum(costs[rows[:, None], columns], MOST_COST)
    swaps = among + among.T - matched[:, None] - matched[None]
    np.fill_diagonal(swaps, np.inf)
    other_tracks = costs[:, columns] - matched
    other_tracks[rows] = np.inf
    odds = np.exp(-swaps).sum(1) + np.exp(-other_tracks).sum(0) + np.exp(matched - MOST_COST)
    return odds / (1 + odds)


def _newcomers(found: Detections, matched: np.ndarray) -> list[int]:
    """Sure detections that are left over, unless they look like a second box on someone already followed."""
    taken = matched.tolist()
    for index in sorted(set(np.flatnonzero(found.scores >= SURE_SCORE).tolist()).difference(taken)):
        box, others = found.boxes[index, None], found.boxes[taken]
        inside = intersections(box, others) / areas(box) > SECOND_BOX_INSIDE
        if not ((ious(box, others) > SECOND_BOX_IOU) | (inside & (found.scores[index] < 2 * SURE_SCORE))).any():
            taken.append(index)
    return taken[len(matched) :]
