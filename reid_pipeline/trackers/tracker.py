"""Follow people within one recording, and say how much each step is in doubt."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import lap
import numpy as np

from reid_pipeline.core.geometry import areas, intersections, ious
from reid_pipeline.core.records import NOBODY, SURE_SCORE, Detections, Floats, Pixels
from reid_pipeline.trackers.motion import Motion

USUAL_PERIOD_S, LONGEST_PERIOD_S = 0.2, 4.0
PERIOD_MEMORY = 8
LOST_AFTER_S, LOST_AFTER_FRAMES = 1.5, 1.5
"""A track ends once both have passed without a detection."""
NEWCOMER_COST = 12.0
"""Of taking a detection for someone new, so dearer matches are refused. Costs are negative log-likelihoods."""
COST_PER_LOG_PERIOD = 1.0
"""With frames further apart even the right match costs more, as place, size and colour all have time to change."""
WEAK_DETECTION_COST = 3.0
COLOUR_GRID = (2, 6)
COLOUR_LEVELS_PER_COST, TINT_LEVELS_PER_COST = 7.0, 1.2
FADING_COLOUR = 0.7
"""The share of the colour cost that says nothing once someone has taken a few strides."""
COLOUR_MEMORY = 0.6
SIZE_MEMORY = 0.4
"""The share of a track's size that is kept for the usual period."""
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
        self._last_s = -math.inf
        self._intervals_s = deque([math.inf], PERIOD_MEMORY)
        self.tracks = np.zeros(0, int)
        """The tracks that may still be continued."""

    @property
    def period_s(self) -> float:
        """The time between frames, of late. The shortest, since holes and still views only add longer ones."""
        return min(*self._intervals_s, LONGEST_PERIOD_S)

    def update(self, time_s: float, found: Detections, image: Pixels | None, zoom: float = 1.0) -> list[Assignment]:
        """`image` shows the frame at `zoom` times its size, and may be None if nobody was found."""
        self._intervals_s.append(time_s - self._last_s)
        self._last_s = time_s
        if not len(found) and not len(self.tracks):
            return []
        lost_after_s = max(LOST_AFTER_S, LOST_AFTER_FRAMES * self.period_s)
        periods = max(self.period_s / USUAL_PERIOD_S, 1)
        newcomer_cost = NEWCOMER_COST + COST_PER_LOG_PERIOD * math.log(periods)
        colours = self._colours[:0] if image is None else _colours(image, found.boxes * zoom)
        costs = self._costs(time_s, found, colours, periods)
        costs[time_s - self._motion.time_s[:, 0] > 2 * lost_after_s] = 10 * newcomer_cost  # Across a gap.
        rows, columns = _match(costs, newcomer_cost)
        doubts = _doubts(costs, rows, columns, newcomer_cost)
        self._motion.correct(rows, found.boxes[columns], time_s, SIZE_MEMORY**periods)
        self._colours[rows] = COLOUR_MEMORY * self._colours[rows] + (1 - COLOUR_MEMORY) * colours[columns]
        assignments = list(map(Assignment, self.tracks[rows].tolist(), columns.tolist(), doubts.tolist()))

        newcomers = _newcomers(found, columns)
        new_tracks = self._next_track + np.arange(len(newcomers))
        self._next_track += len(newcomers)
        kept = time_s - self._motion.time_s[:, 0] < lost_after_s
        if not newcomers and kept.all():
            return assignments
        self._motion = self._motion.kept_and_joined(kept, Motion.start(found.boxes[newcomers], time_s))
        self._colours = np.concatenate([self._colours[kept], colours[newcomers]])
        self.tracks = np.concatenate([self.tracks[kept], new_tracks])
        return assignments + [Assignment(*pair, 0.0) for pair in zip(new_tracks.tolist(), newcomers, strict=True)]

    def _costs(self, time_s: float, found: Detections, colours: Floats, periods: float) -> Floats:
        costs = self._motion.surprise(found.boxes, time_s)
        costs += _unlikeness(self._colours, colours, periods)
        costs += WEAK_DETECTION_COST * (1 - found.scores / (2 * SURE_SCORE)).clip(0)
        return costs


def _colours(image: Pixels, boxes: Floats) -> Floats:
    """(N, rows, columns, 3): a coarse grid down the middle of each box, where there is the least background."""
    grids = np.zeros((len(boxes), *COLOUR_GRID[::-1], 3))
    for grid, (x0, y0, x1, y1) in zip(grids, boxes.tolist(), strict=True):
        margin = (x1 - x0) / 4
        middle = image[int(y0) : int(y1) + 1, int(x0 + margin) : int(x1 - margin) + 1]
        grid[:] = cv2.resize(middle, COLOUR_GRID, interpolation=cv2.INTER_AREA)
    return grids


def _unlikeness(first: Floats, second: Floats, periods: float) -> Floats:
    """Costs for all pairs of grids. Light and shade change with every stride, so at low rates tint takes over."""
    differences = first[:, None] - second[None]
    costs = np.abs(differences).mean((2, 3, 4)) / COLOUR_LEVELS_PER_COST
    if (share := 1 - 1 / periods) > 0:
        rows = differences.mean(3)
        tints = np.abs(rows - rows.mean(-1, keepdims=True)).mean((2, 3))
        costs += share * (tints / TINT_LEVELS_PER_COST - FADING_COLOUR * costs)
    return costs


def _match(costs: Floats, newcomer_cost: float) -> tuple[np.ndarray, np.ndarray]:
    if not costs.size:
        return np.zeros(0, int), np.zeros(0, int)
    columns = lap.lapjv(costs, extend_cost=True, cost_limit=newcomer_cost)[1]
    rows = np.flatnonzero(columns >= 0)
    return rows, columns[rows]


def _doubts(costs: Floats, rows: np.ndarray, columns: np.ndarray, newcomer_cost: float) -> Floats:
    """Weighs each match against the simplest other stories: a swap, another track, or a newcomer."""
    matched = costs[rows, columns]
    among = np.minimum(costs[rows[:, None], columns], newcomer_cost)
    swaps = among + among.T - matched[:, None] - matched[None]
    np.fill_diagonal(swaps, np.inf)
    other_tracks = costs[:, columns] - matched
    other_tracks[rows] = np.inf
    odds = np.exp(-swaps).sum(1) + np.exp(-other_tracks).sum(0) + np.exp(matched - newcomer_cost)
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
