"""Find what looks like a person and never moves, such as a poster or a mannequin.

A still keeps one box in its camera, shows the same picture whenever nobody is in front of it, and is not seen to walk
there or away. Where the evidence falls short of that, it stays a person.
"""

from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from reid_pipeline.core.geometry import areas, intersections
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import grouped, ranges
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.core.stored_crop import StoredCrop
from reid_pipeline.linking.same_picture import Picture, sameness

JITTER, SAME_SPOT, WALKED, NEARBY = 0.04, 0.1, 0.5, 1.0
"""How far the sides of a box move, in body heights."""
LEAST_S, LEAST_S_IN_SHORT_FOOTAGE, MOST_OF_FOOTAGE = 10.0, 2.0, 0.7
"""How long a still must be seen for. The second is enough if that is most of its camera's footage."""
HIDDEN_S = 4.0
"""Someone may be lost for this long on their way to a spot, or from it."""
PASSING_S, COVERED = 0.5, 0.05
"""A crop is clear unless someone else covers this share of it within this time."""
WITHIN = 0.7
"""A tracklet with this share of its box in a still's may be what passers-by leave of it."""
STRETCHES, STRETCH_TRACKLETS, LEAST_LAG_S, LONGEST_LAG_S = 6, 3, 1.0, 30.0
"""Pictures are compared within some stretches: over long enough for anyone to stir, but not from day to night."""
SAME_PICTURE, LEAST_SHARE_SAME, SAME_THING = 0.9, 0.8, 0.7


CropsOf = Callable[[Collection[int]], Iterable[StoredCrop]]
"""From tracklet ids to their crops, by id and then by time."""


def still_rows(seen: Observations, crops_of: CropsOf) -> list[Ints]:
    """The rows of each still."""
    return [rows for own in grouped(seen.camera).values() for rows in _View(crops_of, seen, own).stills()]


class _View:
    """One camera's tracklets, with its recordings laid end to end."""

    def __init__(self, crops_of: CropsOf, seen: Observations, rows: Ints) -> None:
        self._crops_of, self._rows, self._ids, self._track = crops_of, rows, seen.ids[rows], seen.track[rows]
        camera = seen.cameras[seen.camera[rows[0]]]
        lengths_s = np.array([each.duration_s * (each.camera == camera) for each in seen.recordings])
        self._length_s, self._origin_s = lengths_s.sum(), (lengths_s.cumsum() - lengths_s)[seen.recording[rows]]
        self._start_s, self._end_s = self._origin_s + seen.start_s[rows], self._origin_s + seen.end_s[rows]
        # These have a row for each step.
        self._owner, steps = ranges(seen.bounds[rows], seen.bounds[rows + 1])
        self._boxes = seen.steps["box"][steps]
        self._times_s = self._origin_s[self._owner] + seen.steps["offset_s"][steps]
        self._by_time = np.argsort(self._times_s, kind="stable")
        self._sorted_s = self._times_s[self._by_time]
        self._bounds = np.append(0, np.cumsum(np.diff(seen.bounds)[rows]))

    def stills(self) -> Iterator[Ints]:
        usual = np.column_stack([self._medians(side) for side in self._boxes.T])
        resting = np.flatnonzero(self._medians(_apart(self._boxes, usual[self._owner])) < JITTER)
        least_s = np.clip(MOST_OF_FOOTAGE * self._length_s, LEAST_S_IN_SHORT_FOOTAGE, LEAST_S)
        stays_s = self._end_s - self._start_s
        tried, taken = stays_s < LEAST_LAG_S, np.zeros(len(usual), bool)
        for seed in resting[np.argsort(-stays_s[resting], kind="stable")]:
            if tried[seed] or taken[seed]:
                continue
            spot = usual[seed]
            there = resting[(_apart(usual[resting], spot) < SAME_SPOT) & ~taken[resting]]
            tried[there] = True
            if np.ptp([self._start_s[there], self._end_s[there]]) < least_s or not (known := self._unchanging(there)):
                continue
            within = np.flatnonzero((intersections(usual, spot[None])[:, 0] > WITHIN * areas(usual)) & ~taken)
            own = np.array([row for row in np.union1d(there, within) if self._shows(row, there, known)], int)
            if len(own) and not self._came_or_went(own, spot):
                taken[own] = True
                yield self._rows[own]

    def _unchanging(self, there: Ints) -> list[Picture]:
        """Some pictures of the spot where these tracklets rest. None if they change, or are too few to tell."""
        some = np.concatenate([part[:STRETCH_TRACKLETS] for part in np.array_split(there, STRETCHES)])
        pictures = self._pictures(some)
        pictures = [each for each in pictures if self._is_clear(each, there)] or pictures
        times_s = np.array([each.time_s for each in pictures])
        if (span_s := np.ptp(times_s)) < LEAST_LAG_S:
            # While nothing in a view changes, its last detections are repeated, and give no more crops.
            repeated = not np.ptp(self._boxes[self._steps(there)], axis=0).any()
            return pictures if repeated and sameness(pictures[0], pictures[0]).all() else []
        lags_s = np.abs(times_s[:, None] - times_s)
        wanted_s, same = min(span_s / 2, LONGEST_LAG_S), []
        for number, (picture, own_s) in enumerate(zip(pictures, lags_s, strict=True), 1):
            # Two, so that one odd picture does not also count against its partner.
            partners = [other for other in np.argsort(np.abs(own_s - wanted_s)) if own_s[other] >= wanted_s / 2][:2]
            if any(sameness(picture, pictures[other]).min() >= SAME_PICTURE for other in partners):
                same.append(picture)
            elif number - len(same) > (1 - LEAST_SHARE_SAME) * len(pictures):
                return []
        return same

    def _shows(self, row: int, there: Ints, known: list[Picture]) -> bool:
        """Whether a tracklet is of the thing in the `known` pictures, and not of someone who stood in its place."""
        pictures = self._pictures(np.array([row]))
        if row in there and not (pictures := [each for each in pictures if self._is_clear(each, there)]):
            return True
        middle = pictures[len(pictures) // 2]
        nearest_first = sorted(known, key=lambda each: abs(each.time_s - middle.time_s))
        return any(np.median(sameness(middle, each)) >= SAME_THING for each in nearest_first)

    def _came_or_went(self, own: Ints, spot: Floats) -> bool:
        """Whether someone walked up to the spot just before its first sighting, or away just after its last."""
        distances, tracks, steps = _apart(self._boxes, spot), self._track[self._owner], self._steps(own)
        if not len(steps := steps[distances[steps] < SAME_SPOT]):
            return True
        # Leaving is arriving, with time run backwards.
        for times_s in (self._times_s, self._length_s - self._times_s):
            first = steps[times_s[steps].argmin()]
            before = times_s < times_s[first]
            walkers = np.unique(tracks[before & (distances > WALKED)])
            if tracks[first] in walkers:
                return True
            # Or their track broke off there. Just after the footage begins, they may only have hidden a still.
            near = tracks[before & (times_s > times_s[first] - HIDDEN_S) & (distances < NEARBY)]
            for track in np.intersect1d(near, walkers):
                way = np.flatnonzero(tracks == track)
                start, end = way[times_s[way].argmin()], way[times_s[way].argmax()]
                stopped = before[end] and distances[end] < NEARBY and distances[start] > distances[end] + WALKED
                if stopped and (times_s[first] > HIDDEN_S or distances[end] < WALKED):
                    return True
        return False

    def _is_clear(self, picture: Picture, there: Ints) -> bool:
        first, last = np.searchsorted(self._sorted_s, [picture.time_s - PASSING_S, picture.time_s + PASSING_S])
        steps = self._by_time[first:last]
        covering = steps[intersections(picture.box[None], self._boxes[steps])[0] > COVERED * areas(picture.box)]
        return all(row in there for row in self._owner[covering])

    def _pictures(self, rows: Ints) -> list[Picture]:
        row_of, pictures = dict(zip(self._ids[rows].tolist(), rows.tolist(), strict=True)), []
        for crop in self._crops_of(row_of):
            row = row_of[crop.tracklet]
            time_s, steps = self._origin_s[row] + crop.offset_s, slice(*self._bounds[row : row + 2])
            box = self._boxes[steps][np.abs(self._times_s[steps] - time_s).argmin()]
            pictures.append(Picture(time_s, box, crop))
        return sorted(pictures, key=lambda each: each.time_s)

    def _steps(self, rows: Ints) -> Ints:
        return ranges(self._bounds[rows], self._bounds[rows + 1])[1]

    def _medians(self, values: Floats) -> Floats:
        """Of each tracklet's steps."""
        return values[np.lexsort((values, self._owner))[(self._bounds[:-1] + self._bounds[1:]) // 2]]


def _apart(boxes: Floats, spots: Floats) -> Floats:
    return np.abs(boxes - spots).max(-1) / (spots[..., 3] - spots[..., 1])
