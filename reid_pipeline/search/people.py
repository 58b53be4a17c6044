"""Who the rows of the search index belong to."""

from collections.abc import Collection

import numpy as np

from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.gallery.member_lookup import members_by_person, members_by_tracklet
from reid_pipeline.gallery.store import Store
from reid_pipeline.search.index import Index
from reid_pipeline.search.ranking import SHORTLIST

ROWS_PER_PERSON = 4
"""A first guess at how many of the nearest rows it takes to find another person."""


def nearest_people(store: Store, index: Index, vector: Floats, admitted: np.ndarray, excluded: set[int]) -> list[int]:
    """The shortlist: the people with the most alike admitted tracklets."""
    count = ROWS_PER_PERSON * SHORTLIST
    while True:
        ids = index.rows["id"][index.nearest(vector, count, admitted)]
        person = dict(zip(*(each.tolist() for each in members_by_tracklet(store, ids)), strict=True))
        people = [each for each in dict.fromkeys(map(person.get, ids.tolist())) if each and each not in excluded]
        if len(people) >= SHORTLIST or len(ids) < count:
            return people[:SHORTLIST]
        count *= ROWS_PER_PERSON


def places_of(store: Store, index: Index, people: Collection[int]) -> tuple[Ints, Ints]:
    """The rising places of these people's tracklets in the index, and the person of each."""
    ids, person = members_by_person(store, people)
    order = np.argsort(ids)
    return index.places(ids[order]), person[order]
