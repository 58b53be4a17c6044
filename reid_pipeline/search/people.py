"""Ask the gallery who the index's rows belong to, without reading all of its members."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import ColumnElement, distinct, func, select

from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store, among
from reid_pipeline.search.index import Index
from reid_pipeline.search.ranking import SHORTLIST

ROWS_PER_PERSON = 4
"""A first guess at how many of the nearest rows it takes to find another person."""
SAMPLED_RANGES, RANGE_LENGTH = 256, 32

_members = schema.members.c


def nearest_people(store: Store, index: Index, vector: Floats, admitted: np.ndarray, excluded: set[int]) -> list[int]:
    """The shortlist: the people with the most alike admitted tracklets."""
    count = ROWS_PER_PERSON * SHORTLIST
    while True:
        ids = index.rows["id"][index.nearest(vector, count, admitted)]
        person = dict(zip(*(each.tolist() for each in _read(store, among(_members.tracklet, ids))), strict=True))
        people = [each for each in dict.fromkeys(map(person.get, ids.tolist())) if each and each not in excluded]
        if len(people) >= SHORTLIST or len(ids) < count:
            return people[:SHORTLIST]
        count *= ROWS_PER_PERSON


def places_of(store: Store, index: Index, people: Collection[int]) -> tuple[Ints, Ints]:
    """The rising places of these people's tracklets in the index, and the person of each."""
    ids, person = _read(store, among(_members.person, people))
    order = np.argsort(ids)
    return index.places(ids[order]), person[order]


def people_among(store: Store, tracklets: Ints) -> set[int]:
    return set(_read(store, among(_members.tracklet, tracklets))[1].tolist())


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
