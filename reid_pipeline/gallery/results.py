"""A gallery as users think of it: people, their sightings, the links between those, and the gaps."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import func, select

from reid_pipeline.core.clock_sources import ClockSource, lacks_zone
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.gaps import Gap, GapCause, GapKind
from reid_pipeline.core.observations import Observations, StoredRecording
from reid_pipeline.core.records import SEAM_S, STEP
from reid_pipeline.core.times import later
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.links import links_among
from reid_pipeline.gallery.lost_places import lost_of
from reid_pipeline.gallery.observations import read_observations, read_recordings
from reid_pipeline.gallery.person_lookup import names
from reid_pipeline.gallery.store import Store, among


@dataclass(frozen=True)
class Span:
    camera: str
    recording: str
    offset_s: float
    duration_s: float | None
    start: datetime | None
    end: datetime | None
    """None where the clock is unknown, and without a zone where only local time is known."""


@dataclass(frozen=True)
class Sighting(Span):
    id: str
    """Such as "12.3": the third that person 12 was given. It never changes, also if the sighting's person does."""
    person: int | None
    """None for a glimpse or a still."""
    infrared: bool
    tracklets: tuple[int, ...]
    steps: np.ndarray
    """As `records.STEP`."""


@dataclass(frozen=True)
class Unseen(Span):
    kind: GapKind
    cause: str
    """In words, beginning with the kind."""


@dataclass(frozen=True)
class Person:
    id: int
    sightings: list[Sighting]
    former_ids: list[int]
    """Of people who were later found to be this one."""
    names: tuple[str, ...] = ()
    """Several if named people were merged, the latest last."""

    @property
    def name(self) -> str | None:
        """The latest."""
        return self.names[-1] if self.names else None

    @property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(sighting.camera for sighting in self.sightings))

    @property
    def tracklets(self) -> list[int]:
        return [key for sighting in self.sightings for key in sighting.tracklets]


@dataclass(frozen=True)
class Still:
    """Something that looks like a person and never moves, such as a poster. It is neither counted nor linked."""

    id: int
    """Counts from 1, apart from people's ids. It may change when the run is linked again."""
    sightings: list[Sighting]

    @property
    def camera(self) -> str:
        return self.sightings[0].camera

    @property
    def box(self) -> list[int]:
        """Where it usually is: x0, y0, x1, y1."""
        return list(map(round, np.median(np.concatenate([each.steps["box"] for each in self.sightings]), 0).tolist()))


@dataclass(frozen=True)
class Match:
    """A link, as one between two sightings."""

    first: Sighting
    second: Sighting
    confident: bool
    score: float
    reasons: dict[str, float]
    decided: bool = False
    """Whether an analyst confirmed it."""


@dataclass(frozen=True)
class Results:
    people: list[Person]
    glimpses: list[Sighting]
    """Too brief and unclear to count as people."""
    links: list[Match]
    gaps: list[Unseen]
    recordings: list[StoredRecording]
    overlaps: list[dict[str, Any]]
    models: dict[str, Any]
    settings: dict[str, Any]
    stills: list[Still] = field(default_factory=list)

    @property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(recording.camera for recording in self.recordings))

    def person(self, id: int) -> Person:
        """Also by an id that was merged into another."""
        for person in self.people:
            if id == person.id or id in person.former_ids:
                return person
        raise ReidError(f"this run has no person {id}")

    @property
    def complete(self) -> bool:
        """Whether everything that was recorded and asked for was analysed."""
        return all(gap.kind in (GapKind.NOT_RECORDED, GapKind.SKIPPED) for gap in self.gaps)

    @property
    def cameras_without_footage(self) -> list[str]:
        filmed = set(self.cameras)
        return [camera["id"] for camera in self.settings["cameras"] if camera["id"] not in filmed]

    def start_of(self, recording: StoredRecording) -> datetime | None:
        return recording.start and as_shown(recording.start, recording.clock, _zone(self.settings))


def as_shown(moment: datetime, clock: ClockSource | None, zone: tzinfo | None) -> datetime:
    """In the site's zone. A local time of an unknown zone claims no offset."""
    return moment.replace(tzinfo=None) if lacks_zone(clock) else moment.astimezone(zone or moment.tzinfo)


def timestamp(moment: datetime) -> float:
    """Unlike `datetime.timestamp`, it does not put a local time in this machine's zone."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _zone(settings: dict[str, Any]) -> tzinfo | None:
    return ZoneInfo(settings["timezone"]) if settings["timezone"] else None


def resolve_person(store: Store, id_or_name: int | str, also_ignored: bool = False) -> int:
    """The id that leads for this id, or that has this name.

    With `also_ignored`, it may be someone in a zone to ignore, or someone whom the latest analysis did not find.
    """
    text, people = str(id_or_name).strip(), schema.people.c
    if text.isdecimal() and len(text) < 19:
        found = list(store.db.scalars(select(func.coalesce(people.leader, people.id)).where(people.id == int(text))))
    else:
        named = names(store, also_ignored=also_ignored)
        found = sorted(key for key, own in named.items() if text.casefold() in map(str.casefold, own))
    if len(found) > 1:
        raise ReidError(f"persons {', '.join(map(str, found))} are all named '{text}': give an id")
    owner = schema.sightings.c.person if also_ignored else schema.members.c.person
    own = select(schema.members.c.tracklet).join(schema.sightings)
    if found and store.db.scalar(own.where(owner == found[0]).limit(1)):
        return found[0]
    if found and also_ignored and lost_of(store, found[0]):
        return found[0]
    raise ReidError(f"this run has no person {text}")


def read_results(store: Store, people: Collection[int] | None = None) -> Results:
    """Everything. Or only some people, with the links among them, and the recordings and gaps that they are in."""
    seen = read_observations(store, people=people)
    settings = store.fact("site")
    zone = _zone(settings)
    found, glimpses, stills, by_key = _people(store, seen, zone)
    shown = links_among(store, {key: each.person for key, each in by_key.items() if each.person})
    links = [Match(by_key[link.first], by_key[link.second], *link[2:]) for link in shown]
    gaps = _gaps(store, seen.recordings, zone, between=people is None)
    overlaps, models = store.fact("overlaps", []), store.fact("models")
    return Results(found, glimpses, links, gaps, seen.recordings, overlaps, models, settings, stills)


def read_stills(store: Store) -> list[Still]:
    """Without the cost of reading people."""
    return _people(store, read_observations(store, ids=still_tracklets(store)), _zone(store.fact("site")))[2]


def still_tracklets(store: Store) -> list[int]:
    members = schema.members.c
    stills = select(members.tracklet).where(members.person.is_(None), members.kind == MemberKind.STILL)
    return list(store.db.scalars(stills))


def read_coverage(store: Store) -> Results:
    """All recordings and gaps, without the cost of reading people."""
    nobody, recordings = read_results(store, []), read_recordings(store)
    return replace(nobody, recordings=recordings, gaps=_gaps(store, recordings, _zone(nobody.settings), between=True))


def _gaps(store: Store, recordings: list[StoredRecording], zone: tzinfo | None, between: bool) -> list[Unseen]:
    gaps_of = defaultdict(list)
    stored = select(schema.gaps).where(among(schema.gaps.c.recording, [each.id for each in recordings]))
    for row in store.db.execute(stored.order_by(schema.gaps.c.offset_s)):
        gaps_of[row.recording].append(Gap(row.offset_s, row.duration_s, row.cause, row.detail))
    if between:
        _add_gaps_between(recordings, gaps_of)
    return [
        Unseen(*_span(recording, gap.offset_s, gap.duration_s, zone), gap.cause.kind, gap.text)
        for recording in recordings
        for gap in gaps_of[recording.id]
    ]


def _add_gaps_between(recordings: list[StoredRecording], gaps_of: dict[int, list[Gap]]) -> None:
    """Time that none of a camera's recordings, nor their own gaps, accounts for. It counts to the one before."""
    unclocked = {recording.camera for recording in recordings if not recording.start}
    timed = [(each.start.timestamp(), index, each) for index, each in enumerate(recordings) if each.start]
    latest: dict[tuple[str, bool], tuple[float, float, StoredRecording]] = {}
    for start_s, _, recording in sorted(timed):
        clock = recording.camera, lacks_zone(recording.clock)
        length_s = max([recording.duration_s, *(gap.end_s for gap in gaps_of[recording.id])])
        if clock in latest:
            earlier_start_s, earlier_length_s, earlier = latest[clock]
            hole_s = start_s - earlier_start_s - earlier_length_s
            if hole_s > SEAM_S:
                doubt = "unless in a file whose clock is unknown" * (recording.camera in unclocked)
                gaps_of[earlier.id].append(Gap(earlier_length_s, hole_s, GapCause.NOT_RECORDED, doubt))
            elif -math.inf < hole_s < -length_s:
                continue  # It lies within the earlier one.
        latest[clock] = start_s, length_s, recording


def _people(
    store: Store, seen: Observations, zone: tzinfo | None
) -> tuple[list[Person], list[Sighting], list[Still], dict[int, Sighting]]:
    """People, glimpses and stills, and all their sightings by row id."""
    ids, members = seen.ids.tolist(), schema.members.c
    columns = members.kind, members.person, members.figure, members.sighting, schema.sightings.c.label
    stored = select(members.tracklet, *columns).join(schema.sightings).where(members.kind != MemberKind.IGNORED)
    placed = {row[0]: row[1:] for row in store.db.execute(stored.where(among(members.tracklet, ids)))}
    rows_of = defaultdict(list)
    for row in np.lexsort((seen.start_s, seen.recording)).tolist():
        if ids[row] in placed:
            rows_of[placed[ids[row]]].append(row)
    owned, by_key = defaultdict(list), {}
    for (kind, person, figure, key, label), rows in rows_of.items():
        recording = seen.recordings[seen.recording[rows[0]]]
        offset_s, end_s = float(seen.start_s[rows[0]]), float(max(seen.end_s[row] for row in rows))
        steps = np.concatenate([seen.steps_of(row) for row in rows], dtype=STEP, casting="no")
        infrared, tracklets = any(seen.infrared[row] for row in rows), tuple(ids[row] for row in rows)
        span = _span(recording, offset_s, end_s - offset_s, zone)
        by_key[key] = Sighting(*span, label, person, infrared, tracklets, steps)
        start_s = timestamp(recording.start) + offset_s if recording.start else math.inf
        owned[kind, person or figure].append((start_s, by_key[key]))
    found: dict[MemberKind, dict[int, list[Sighting]]] = {kind: {} for kind in MemberKind}
    for (kind, number), own in owned.items():
        found[kind][number] = [sighting for _, sighting in sorted(own, key=lambda each: each[0])]
    former, people, table = defaultdict(list), found[MemberKind.PERSON], schema.people.c
    for old, leader in store.db.execute(select(table.id, table.leader).where(among(table.leader, people))):
        former[leader].append(old)
    named = names(store, people)
    return (
        [Person(key, people[key], sorted(former[key]), tuple(named.get(key, ()))) for key in sorted(people)],
        [sighting for own in found[MemberKind.GLIMPSE].values() for sighting in own],
        [Still(number, own) for number, own in enumerate(found[MemberKind.STILL].values(), 1)],
        by_key,
    )


def _span(
    recording: StoredRecording, offset_s: float, duration_s: float | None, zone: tzinfo | None
) -> tuple[str, str, float, float | None, datetime | None, datetime | None]:
    def at(seconds: float) -> datetime | None:
        return recording.start and as_shown(later(recording.start, seconds), recording.clock, zone)

    end = None if duration_s is None else at(offset_s + duration_s)
    return recording.camera, recording.name, offset_s, duration_s, at(offset_s), end
