"""A stretch of the timeline, with one lane for each camera."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from reid_pipeline.core.times import later
from reid_pipeline.gallery.person_lookup import people_of
from reid_pipeline.gallery.results import Sighting, Span, read_results
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.html import clock, position
from reid_pipeline.review.footage_overview import FootageOverview

MOST_DRAWN = 800
"""With more tracklets in view, lanes show how busy each camera was instead."""
BUCKETS = 40
SHORTEST_S = 5.0
THINNEST = 0.8
"""In percent: what can still be clicked."""


@dataclass
class Lane:
    ground: list[tuple[str, float, float]] = field(default_factory=list)
    """Footage and gaps, as style, left and width. Lengths are in percent."""
    sightings: list[tuple[Sighting, int, float, float]] = field(default_factory=list)
    """With the row that keeps each clear of the others, left and width."""
    busy: list[int] = field(default_factory=list)
    """Tracklets in each of the equal parts."""
    rows: int = 1


class Lanes:
    def __init__(self, overview: FootageOverview, from_s: float, until_s: float, cameras: Iterable[str]) -> None:
        self._overview = overview
        self.from_s, self.length_s = from_s, max(until_s - from_s, SHORTEST_S)
        self.until_s = from_s + self.length_s
        self.of = {camera: Lane() for camera in cameras}
        self.busiest = 0
        filmed = defaultdict(list)
        for each in overview.footage.recordings:
            filmed[each.camera].append(Span(each.camera, each.name, 0, each.duration_s, None, None))
        for camera, lane in self.of.items():
            for style, spans in {"filmed": filmed[camera], **overview.timeline.gaps[camera]}.items():
                lane.ground += [(style, left, right - left) for left, right in self._joined(spans)]

    @classmethod
    def around(cls, overview: FootageOverview, sightings: list[Sighting]) -> "Lanes":
        times = [time_s for each in sightings for time_s in _times(overview, each)]
        margin_s = (max(times) - min(times)) / 20
        cameras = dict.fromkeys(each.camera for each in sightings)
        lanes = cls(overview, max(min(times) - margin_s, 0), max(times) + margin_s, cameras)
        lanes._draw(sightings)
        return lanes

    @classmethod
    def of_everyone(cls, store: Store, overview: FootageOverview, from_s: float, until_s: float | None) -> "Lanes":
        footage, stays = overview.footage, overview.stays
        lanes = cls(overview, from_s, until_s or overview.timeline.length_s, footage.cameras)
        camera_index = {camera: index for index, camera in enumerate(footage.cameras)}
        place = np.zeros((max((each.id for each in footage.recordings), default=0) + 1, 2))
        for each in footage.recordings:
            place[each.id] = overview.origin_s(each.camera, each.name), camera_index[each.camera]
        origin_s, camera = place[stays["recording"]].T
        starts_s = origin_s + stays["from_s"]
        shown = (starts_s <= lanes.until_s) & (origin_s + stays["until_s"] >= from_s)
        if shown.sum() <= MOST_DRAWN or lanes.length_s <= SHORTEST_S:
            people = {person for person in people_of(store, stays["tracklet"][shown].tolist()).values() if person}
            lanes._draw(sighting for person in read_results(store, people).people for sighting in person.sightings)
        else:
            bucket = ((starts_s[shown] - from_s) / lanes.length_s * BUCKETS).clip(0, BUCKETS - 1).astype(int)
            counts = np.bincount(camera[shown].astype(int) * BUCKETS + bucket, minlength=len(lanes.of) * BUCKETS)
            for lane, row in zip(lanes.of.values(), counts.reshape(-1, BUCKETS).tolist(), strict=True):
                lane.busy = row
            lanes.busiest = int(counts.max())
        return lanes

    def label(self, share: float) -> str:
        start, time_s = self._overview.timeline.start, self.from_s + share * self.length_s
        if not start:
            return position(time_s)
        moment = later(start, time_s) if start.tzinfo else start + timedelta(seconds=time_s)
        return clock(moment)

    def part(self, first: float, last: float) -> str:
        """The query for another stretch, given in shares of this one."""
        total_s, length_s = self._overview.timeline.length_s, (last - first) * self.length_s
        from_s = max(min(self.from_s + first * self.length_s, total_s - length_s), 0)
        return f"from_s={from_s:.1f}&until_s={min(from_s + length_s, total_s):.1f}"

    def _draw(self, sightings: Iterable[Sighting]) -> None:
        placed = [(*edges, sighting) for sighting in sightings if (edges := self._edges(sighting))]
        ends: dict[str, list[float]] = defaultdict(list)
        for left, right, sighting in sorted(placed, key=lambda each: each[0]):
            left, taken = min(left, 100 - THINNEST), ends[sighting.camera]
            right = max(right, left + THINNEST)
            row = next((row for row, end in enumerate(taken) if end < left), len(taken))
            taken[row : row + 1] = [right]
            lane = self.of[sighting.camera]
            lane.sightings.append((sighting, row, left, right - left))
            lane.rows = len(taken)

    def _edges(self, span: Span) -> tuple[float, float] | None:
        left, right = (100 * (time_s - self.from_s) / self.length_s for time_s in _times(self._overview, span))
        return (max(left, 0), min(right, 100)) if right >= 0 and left <= 100 else None

    def _joined(self, spans: Iterable[Span]) -> list[list[float]]:
        joined = [[-math.inf, -math.inf]]
        for left, right in sorted(filter(None, map(self._edges, spans))):
            if left - joined[-1][1] < 0.1:
                joined[-1][1] = max(joined[-1][1], right)
            else:
                joined.append([left, right])
        return joined[1:]


def _times(overview: FootageOverview, span: Span) -> tuple[float, float]:
    start_s = overview.origin_s(span.camera, span.recording) + span.offset_s
    return start_s, start_s + (span.duration_s or 0)
