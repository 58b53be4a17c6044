"""A gallery as users think of it: people, their sightings, the links between those, and the gaps."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.observations import Observations, StoredRecording, read_observations
from reid_pipeline.gallery.store import Store
from reid_pipeline.records import NOT_RECORDED

SIGHTING_GAP_S = 3.0
"""Someone hidden for longer than this starts a new sighting."""


@dataclass(frozen=True)
class Span:
    camera: str
    recording: str
    offset_s: float
    duration_s: float | None
    start: datetime | None
    end: datetime | None


@dataclass(frozen=True)
class Sighting(Span):
    id: int
    person: int
    infrared: bool
    tracklets: tuple[int, ...]
    steps: np.ndarray
    """As `records.STEP`."""


@dataclass(frozen=True)
class Unseen(Span):
    cause: str


@dataclass(frozen=True)
class Person:
    id: int
    sightings: list[Sighting]

    @property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(sighting.camera for sighting in self.sightings))


@dataclass(frozen=True)
class Match:
    """A link, as one between two sightings."""

    first: Sighting
    second: Sighting
    confident: bool
    score: float
    reasons: dict[str, float]


@dataclass(frozen=True)
class Results:
    people: list[Person]
    links: list[Match]
    gaps: list[Unseen]
    recordings: list[StoredRecording]
    models: dict[str, Any]
    settings: dict[str, Any]

    @property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(recording.camera for recording in self.recordings))

    @property
    def complete(self) -> bool:
        """Whether everything that was recorded was analysed."""
        return all(gap.cause == NOT_RECORDED for gap in self.gaps)


def read_results(store: Store) -> Results:
    seen = read_observations(store)
    settings = store.fact("site")
    zone = ZoneInfo(settings["timezone"]) if settings["timezone"] else None
    people = _people(store, seen, zone)
    sighting_of = {key: s for person in people for s in person.sightings for key in s.tracklets}
    links = [
        Match(sighting_of[row.first], sighting_of[row.second], row.confident, row.score, row.reasons)
        for row in store.db.execute(select(schema.links))
        if sighting_of[row.first] is not sighting_of[row.second]
    ]
    gaps_of = defaultdict(list)
    for row in store.db.execute(select(schema.gaps).order_by(schema.gaps.c.offset_s)):
        gaps_of[row.recording].append(row)
    gaps = [
        Unseen(*_span(recording, row.offset_s, row.duration_s, zone), row.cause)
        for recording in seen.recordings
        for row in gaps_of[recording.id]
    ]
    return Results(people, links, gaps, seen.recordings, store.fact("models"), settings)


def _people(store: Store, seen: Observations, zone: tzinfo | None) -> list[Person]:
    person_of = {row.tracklet: row.person for row in store.db.execute(select(schema.members))}
    ids = seen.ids.tolist()
    rows_of = defaultdict(list)
    for row in np.lexsort((seen.start_s, seen.recording)).tolist():
        if ids[row] in person_of:
            rows_of[person_of[ids[row]]].append(row)
    people, count = [], 0
    for person, rows in sorted(rows_of.items()):
        sightings = []
        for part in _unbroken_parts(seen, rows):
            count += 1
            offset_s, end_s = float(seen.start_s[part[0]]), float(seen.end_s[part[-1]])
            span = _span(seen.recordings[seen.recording[part[0]]], offset_s, end_s - offset_s, zone)
            steps = np.concatenate([seen.steps_of(row) for row in part])
            infrared = bool(seen.infrared[part].any())
            sightings.append(Sighting(*span, count, person, infrared, tuple(ids[row] for row in part), steps))
        sightings.sort(key=lambda sighting: sighting.start.timestamp() if sighting.start else np.inf)
        people.append(Person(person, sightings))
    return people


def _unbroken_parts(seen: Observations, rows: list[int]) -> list[list[int]]:
    parts = [rows[:1]]
    for before, row in pairwise(rows):
        if seen.recording[before] != seen.recording[row] or seen.start_s[row] - seen.end_s[before] > SIGHTING_GAP_S:
            parts.append([])
        parts[-1].append(row)
    return parts


def _span(
    recording: StoredRecording, offset_s: float, duration_s: float | None, zone: tzinfo | None
) -> tuple[str, str, float, float | None, datetime | None, datetime | None]:
    def at(seconds: float) -> datetime | None:
        if recording.start is None:
            return None
        # Added in UTC, or a change to summer time would be missed.
        return (recording.start.astimezone(UTC) + timedelta(seconds=seconds)).astimezone(zone or recording.start.tzinfo)

    end = None if duration_s is None else at(offset_s + duration_s)
    return recording.camera, recording.name, offset_s, duration_s, at(offset_s), end
