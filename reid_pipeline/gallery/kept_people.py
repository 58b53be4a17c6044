"""The people that a gallery had when an update replaced its weights. Only `link` or a decision regroups them."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sqlalchemy import select

from reid_pipeline.core.records import Ints
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store

_FACT = "kept people"


def keep_people(store: Store) -> None:
    members, links = schema.members.c, schema.links.c
    people = store.db.execute(select(members.tracklet, members.person).where(members.person.is_not(None)))
    made = select(links.first, links.second, links.score, links.reasons).where(links.confident, ~links.decided)
    store.set_fact(_FACT, {"members": list(map(list, people)), "links": list(map(list, store.db.execute(made)))})


def release_people(store: Store) -> None:
    store.drop_fact(_FACT)


def kept_people(store: Store, tracklets: Ints) -> Ints:
    """For each of these tracklets, the id of its kept person, or 0."""
    person = dict(store.fact(_FACT, {}).get("members", []))
    return np.array([person.get(key, 0) for key in tracklets.tolist()], int)


def kept_links(store: Store, tracklets: Collection[int]) -> list[dict[str, Any]]:
    """The links among these tracklets, with the evidence that the former weights gave, as rows to store."""
    return [
        {"first": first, "second": second, "confident": True, "score": score, "reasons": reasons}
        for first, second, score, reasons in store.fact(_FACT, {}).get("links", [])
        if first in tracklets and second in tracklets
    ]
