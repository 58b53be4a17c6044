"""Cameras that see the same ground: find their clock offset and homography, and compare where people stand."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import cv2
import numpy as np

from reid_pipeline.core.geometry import EDGE_SHARE, feet, inside
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import grouped, overlapping, ranges, starting_between
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.linking.timelines import Timeline, Timelines
from reid_pipeline.linking.timing import USUAL_PERIOD_S, frame_periods_s

NEAR = 0.25
"""Two feet this many body heights apart, or less, stand in one place."""
LEAST_PEOPLE = 3
LEAST_SHARE_AT_ONCE = 0.5
"""Of the people whom both cameras seem to see, the share that one clock offset must put in both views at once."""
LEAST_SHARE_EXPLAINED = 0.4
"""Of everyone on the shared ground, the share that the other camera must show there, beyond what a wrong clock does."""
POINTS_FITTED_BY_CHANCE = 15
WRONG_BY_S = (0.0, -6.0, -3.0, 3.0, 6.0)
LEAST_AREA = 0.5
"""Of the shared ground, in square body heights. Along a mere line, any two walks look alike."""
LEAST_POINTS, LEAST_POINTS_EACH = 40, 5
"""In all, and for a person to count. Points are counted as at the usual rate: see `Footprints.worth`."""
OFFSET_STEP_S, MOST_OFFSETS = 0.5, 120
MOST_POINTS = 200
MOST_WORTH = 3.0
MOST_PEOPLE = 60
LONGEST_STEP_S, LONGEST_STEP_FRAMES = 1.0, 1.5
"""Between detections further apart than both, nobody knows where the feet were."""
SAME_PLACE_ODDS = 7.0
SECONDS_FOR_FULL_WEIGHT, MOST_WEIGHT = 1.5, 2.0
LEAST_PLACE_ODDS = -6.0


@dataclass(frozen=True)
class Overlap:
    first: Timeline
    second: Timeline
    offset_s: float
    """The second timeline's time less the first's."""
    homography: Floats
    """From feet in the first camera to feet in the second."""


class Footprints:
    """Where each tracklet's feet were, at any time on its timeline."""

    def __init__(self, seen: Observations, timelines: Timelines) -> None:
        self.timelines, self._seen = timelines, seen
        self._periods_s = frame_periods_s(seen)

    def worth(self, timeline: Timeline) -> float:
        """What one of its steps is worth in steps at the usual rate. Steps further apart repeat each other less."""
        return float(np.sqrt(np.clip(np.median(self._periods_s[timeline.rows]) / USUAL_PERIOD_S, 1, MOST_WORTH**2)))

    def walks(self, rows: Ints, owners: Ints | None = None) -> "_Walks":
        """The steps that show feet. Each tracklet's owner is its index in `rows`, unless given."""
        seen = self._seen
        owner, step = ranges(seen.bounds[rows], seen.bounds[rows + 1])
        boxes = seen.steps["box"][step].astype(float)
        shown = boxes[:, 3] < (1 - EDGE_SHARE) * seen.frame_size[rows[owner], 1]
        times = seen.steps["offset_s"][step] + self.timelines.origin_s[rows[owner]]
        places = np.column_stack([feet(boxes), boxes[:, 3] - boxes[:, 1]])
        longest_step_s = max(LONGEST_STEP_S, LONGEST_STEP_FRAMES * float(np.median(self._periods_s[rows])))
        return _Walks((owner if owners is None else owners[owner])[shown], times[shown], places[shown], longest_step_s)


class _Walks:
    """Steps, sorted by owner and time, that can be read between their times. A place is foot x, foot y and height."""

    def __init__(self, owner: Ints, times: Floats, places: Floats, longest_step_s: float) -> None:
        self._longest_step_s = longest_step_s
        order = np.lexsort((times, owner))
        self.owner, self.times, self.places = owner[order], times[order], places[order]
        self._stride = float(times.max(initial=0)) + 1
        self._line = self.owner * self._stride + self.times

    def at(self, owner: Ints, times: Floats) -> tuple[np.ndarray, Floats]:
        """Which of these moments were seen, and the places then."""
        after = np.searchsorted(self._line, owner * self._stride + times).clip(1, len(self._line) - 1)
        start, end = self.times[after - 1], self.times[after]
        seen = (self.owner[after - 1] == owner) & (self.owner[after] == owner)
        seen &= (start - 1e-3 <= times) & (times <= end + 1e-3) & (end - start <= self._longest_step_s)
        share = ((times - start) / np.maximum(end - start, 1e-9))[seen, None]
        return seen, (1 - share) * self.places[after[seen] - 1] + share * self.places[after[seen]]


def find_overlap(
    prints: Footprints,
    pair: tuple[Timeline, Timeline],
    alike: list[tuple[Ints, Ints]],
    declared: bool = False,
    homography: Floats | None = None,
) -> Overlap | None:
    """`alike` holds, for each person who seems to be in both timelines, their tracklets in the first and in the second.

    The more is known beforehand (that they overlap, the homography, both clocks), the fewer people it takes.
    """
    surveyed, on_clock = homography is not None, pair[0].name is None and pair[1].name is None
    least_people = LEAST_PEOPLE - (declared or surveyed) - (surveyed and on_clock)
    if len(alike) < least_people or not len(offsets := _likely_offsets(prints.timelines, alike, least_people)):
        return None
    if on_clock:
        # Known clocks are often a few seconds out. One person's walk is too little to find a larger error.
        offsets = np.r_[np.arange(-3, 3.1, OFFSET_STEP_S), offsets if least_people > 1 else []]
    if surveyed and len(alike) ** 2 <= MOST_PEOPLE:
        # Looks may have paired them wrongly. With the homography known, every pairing can be tried.
        alike = [(one[0], other[1]) for one in alike for other in alike]
    first, second = (_walks(prints, [person[side] for person in alike[:MOST_PEOPLE]]) for side in (0, 1))
    worth = prints.worth(pair[0])
    if min(len(first.times), len(second.times)) < (least_points := LEAST_POINTS / worth):
        return None
    fit = partial(_fit, first, second, homography, least_points)
    coarse = max(offsets, key=lambda offset_s: fit(offset_s)[0])
    offset_s = max(coarse + np.arange(-5, 6) * OFFSET_STEP_S / 5, key=lambda each: fit(each)[0])
    _, homography, people, ground = fit(offset_s)
    fitting_people = (np.bincount(people) * worth >= LEAST_POINTS_EACH).sum()
    if homography is None or len(ground) < least_points or fitting_people < least_people:
        return None
    overlap = Overlap(*pair, float(offset_s), homography)
    return overlap if _explains_everyone(prints, overlap, ground, 0 if surveyed else LEAST_AREA) else None


def place_evidence(prints: Footprints, overlap: Overlap) -> tuple[Ints, Ints, Floats]:
    """Rows of the first timeline, rows of the second at the same time, and the log-likelihood ratio of their places."""
    first, second, pair, _, distances = _distances(prints, overlap)
    parts = grouped(pair)
    distance = np.array([np.median(distances[rows]) for rows in parts.values()])
    first, second = first[list(parts)], second[list(parts)]
    timelines = prints.timelines
    shared_s = np.minimum(timelines.end_s[first], timelines.end_s[second] - overlap.offset_s) - np.maximum(
        timelines.start_s[first], timelines.start_s[second] - overlap.offset_s
    )
    odds = np.maximum(SAME_PLACE_ODDS - 4 * np.log1p((distance / (0.6 * NEAR)) ** 2), LEAST_PLACE_ODDS)
    return first, second, odds * np.minimum(np.sqrt((shared_s + 0.1) / SECONDS_FOR_FULL_WEIGHT), MOST_WEIGHT)


def _likely_offsets(timelines: Timelines, alike: list[tuple[Ints, Ints]], least_people: int) -> Floats:
    """The offsets that put most of these people in both views at once, and for the longest."""
    spans = np.array(
        [[(timelines.start_s[rows].min(), timelines.end_s[rows].max()) for rows in person] for person in alike]
    )
    (start, end), (other_start, other_end) = spans[:, 0].T, spans[:, 1].T
    lowest, highest = other_start - end, other_end - start
    at_once = np.searchsorted(np.sort(lowest), lowest, "right") - np.searchsorted(np.sort(highest), lowest)
    if at_once.max() < max(least_people, LEAST_SHARE_AT_ONCE * len(alike)):
        return np.zeros(0)
    agreeing = np.flatnonzero((lowest <= lowest[at_once.argmax()]) & (lowest[at_once.argmax()] <= highest))
    low, high = np.median(lowest[agreeing]), np.median(highest[agreeing])
    offsets = np.arange(low, high + 1e-6, max(OFFSET_STEP_S, (high - low) / 4000))[:, None]
    some = agreeing[:MOST_PEOPLE]
    shared_s = np.minimum(end[some], other_end[some] - offsets) - np.maximum(start[some], other_start[some] - offsets)
    votes = shared_s.clip(0).sum(1)
    best = np.argsort(-votes, kind="stable")[:MOST_OFFSETS]
    return offsets[best[votes[best] >= 0.6 * votes.max()], 0]


def _walks(prints: Footprints, people: list[Ints]) -> _Walks:
    return prints.walks(np.concatenate(people), np.repeat(np.arange(len(people)), [len(rows) for rows in people]))


def _fit(
    first: _Walks, second: _Walks, homography: Floats | None, least_points: float, offset_s: float
) -> tuple[float, Floats | None, Ints, Floats]:
    """A score, the homography, and for each step that fits it the person and the places in both cameras."""
    seen, there = second.at(first.owner, first.times + offset_s)
    here, people = first.places[seen], first.owner[seen]
    if len(here) < least_points:
        return 0.0, None, people, here[:0]
    if homography is None:
        some = slice(None, None, -(-len(here) // MOST_POINTS))
        tolerance = NEAR * float(np.median(there[:, 2])) / 2
        found = cv2.findHomography(here[some, :2], there[some, :2], cv2.RANSAC, tolerance, maxIters=100)[0]
        homography = cast(Floats | None, found)
    if homography is None or abs(np.linalg.det(homography)) < 1e-12:
        return 0.0, None, people, here[:0]
    distances = _apart(here, there, homography, np.maximum)
    fits = distances < NEAR
    return float((1 - (distances[fits] / NEAR) ** 2).sum()), homography, people[fits], np.stack([here, there], 1)[fits]


def _apart(here: Floats, there: Floats, homography: Floats, combine: np.ufunc) -> Floats:
    """Distances in body heights, as seen in each of the two cameras, combined."""
    if not len(here):
        return np.zeros(0)
    errors = [
        np.linalg.norm(cv2.perspectiveTransform(a[None, :, :2], matrix)[0] - b[:, :2], axis=1) / b[:, 2]
        for a, b, matrix in ((here, there, homography), (there, here, np.linalg.inv(homography)))
    ]
    return combine(*errors)


def _distances(prints: Footprints, overlap: Overlap) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """Simultaneous pairs of tracklets; and for each shared moment its pair, the first's step, and the distance."""
    timelines, rows, other_rows = prints.timelines, overlap.first.rows, overlap.second.rows
    spans = (timelines.start_s[rows] + overlap.offset_s, timelines.end_s[rows] + overlap.offset_s)
    first, second = overlapping(spans, (timelines.start_s[other_rows], timelines.end_s[other_rows]))
    here, there = prints.walks(rows), prints.walks(other_rows)
    if len(there.times) < 2:
        return first[:0], second[:0], first[:0], first[:0], np.zeros(0)
    pair, step = starting_between(here.owner, first, first)
    seen, places = there.at(second[pair], here.times[step] + overlap.offset_s)
    distances = _apart(here.places[step[seen]], places, overlap.homography, np.add) / 2
    return rows[first], other_rows[second], pair[seen], step[seen], distances


def _explains_everyone(prints: Footprints, overlap: Overlap, ground: Floats, least_area: float) -> bool:
    """A chance fit explains the few walks that it was fitted to, and not the other people on the same ground."""
    reverse = Overlap(overlap.second, overlap.first, -overlap.offset_s, np.linalg.inv(overlap.homography))
    for view, places in ((overlap, ground[:, 0]), (reverse, ground[:, 1])):
        hull = cv2.convexHull(places[:, :2].astype(np.float32))[:, 0]
        if cv2.contourArea(hull) < least_area * np.median(places[:, 2]) ** 2:
            return False
        explained, *by_chance = (
            _share_explained(prints, replace(view, offset_s=view.offset_s + error_s), hull) for error_s in WRONG_BY_S
        )
        least = LEAST_SHARE_EXPLAINED + POINTS_FITTED_BY_CHANCE / (len(places) * prints.worth(overlap.first))
        if explained - np.mean(by_chance) < least * (1 - np.mean(by_chance)):
            return False
    return True


def _share_explained(prints: Footprints, view: Overlap, hull: np.ndarray) -> float:
    """Of the first camera's steps on the shared ground, the share at which the second shows someone there."""
    walks = prints.walks(view.first.rows)
    times, (start_s, end_s) = walks.times + view.offset_s, view.second.span_s
    expected = inside(walks.places[:, :2], hull) & (start_s <= times) & (times <= end_s)
    *_, step, distances = _distances(prints, view)
    explained = np.zeros(len(times), bool)
    explained[step[distances < NEAR]] = True
    return float(explained[expected].sum() / max(expected.sum(), 1))
