"""Look up whose a few tracklets are, quickly in a gallery of any size."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, distinct, func, select

from reid_pipeline.core.records import STEP, Ints
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.store import Store, among

SAMPLED_RANGES, RANGE_LENGTH = 256, 32

_members = schema.members.c


class Member(NamedTuple):
    tracklet: int
    recording: int
    owner: tuple[int | None, ...]
    """The same for all tracklets of one person, glimpse or still."""
    steps: np.ndarray


def members_in(store: Store, recordings: Collection[int]) -> Iterator[Member]:
    tracklets = schema.tracklets.c
    stored = select(tracklets.id, tracklets.recording, tracklets.steps, _members.person, _members.figure)
    stored = stored.where(_members.kind != MemberKind.IGNORED)
    for row in store.db.execute(stored.join(schema.members).where(among(tracklets.recording, recordings))):
        yield Member(row.id, row.recording, (row.person, row.figure), np.frombuffer(row.steps, STEP))


def members_by_tracklet(store: Store, tracklets: Collection[int]) -> tuple[Ints, Ints]:
    """Those of these tracklets that belong to a person, and the person of each."""
    return _read(store, among(_members.tracklet, tracklets))


def members_by_person(store: Store, people: Collection[int]) -> tuple[Ints, Ints]:
    """These people's tracklets, and the person of each."""
    return _read(store, among(_members.person, people))


def people_among(store: Store, tracklets: Ints) -> set[int]:
    return set(members_by_tracklet(store, tracklets)[1].tolist())


def count_people(store: Store) -> int:
    """Exact where they are few. Else from the share of ids in use, in ranges spread over all of them."""
    # Apart, since SQLite scans the table for a minimum and a maximum together.
    first, last = (store.db.scalar(select(end(_members.person))) or 0 for end in (func.min, func.max))
    span, sampled, people = (
        last - first + 1,
        SAMPLED_RANGES * RANGE_LENGTH,
        select(func.count(distinct(_members.person))),
    )
    if span <= sampled:
        return store.db.scalar(people) or 0
    starts = first + np.arange(SAMPLED_RANGES) * span // SAMPLED_RANGES
    start = func.json_each(str(starts.tolist())).table_valued("value")
    inside = _members.person.between(start.c.value, start.c.value + RANGE_LENGTH - 1)
    found = store.db.scalar(people.select_from(start.join(schema.members, inside))) or 0
    return round(found * span / sampled)


def _read(store: Store, which: ColumnElement[bool]) -> tuple[Ints, Ints]:
    """Tracklets and their people. Read as two strings, which is several times quicker than as rows."""
    joined = select(func.group_concat(_members.tracklet), func.group_concat(func.coalesce(_members.person, 0)))
    tracklets, people = (
        np.fromstring(text or "", int, sep=",") for text in store.db.execute(joined.where(which)).one()
    )
    return tracklets[people > 0], people[people > 0]
