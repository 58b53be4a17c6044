"""Read the links between sightings as decisions leave them."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kinds import SAME
from reid_pipeline.gallery.people.components import Components
from reid_pipeline.gallery.people.history import is_about, read_decisions, seen_at_once
from reid_pipeline.gallery.person_lookup import people_who_gained, ruled_apart
from reid_pipeline.gallery.store import Store, among

_links, _sightings = schema.links.c, schema.sightings.c


class ShownLink(NamedTuple):
    first: int
    second: int
    confident: bool
    score: float
    reasons: dict[str, float]
    decided: bool = False


def links_among(store: Store, person_of: Mapping[int, int]) -> list[ShownLink]:
    """Among these sightings, which are whole people's. The machine's come first, in the linker's order."""
    confirmed, apart = _confirmed_pairs(store, person_of), ruled_apart(store)
    decided = set(map(frozenset, confirmed))
    stored = select(*(_links[name] for name in ShownLink._fields[:-1])).where(among(_links.first, person_of))
    shown = []
    for link in (ShownLink(*row) for row in store.db.execute(stored.order_by(_links.id)) if row[1] in person_of):
        people = frozenset((person_of[link.first], person_of[link.second]))
        if link.confident == (len(people) == 1) and people not in apart and frozenset(link[:2]) not in decided:
            shown.append(link)
    impossible = _seen_together(store, person_of, [link for link in shown if not link.confident])
    shown = [link for link in shown if frozenset((person_of[link.first], person_of[link.second])) not in impossible]
    return shown + [ShownLink(*pair, True, 1.0, {}, decided=True) for pair in confirmed]


def possibly_linked_people(store: Store, person: int) -> set[int]:
    """Those whom a possible link may join to this person."""
    own, found = select(_sightings.id).where(_sightings.person == person).correlate(None), set[int | None]()
    for near, far in ((_links.first, _links.second), (_links.second, _links.first)):
        ends = select(_sightings.person).join(schema.links, far == _sightings.id)
        found.update(store.db.scalars(ends.where(near.in_(own), ~_links.confident)))
    return set(filter(None, found))


def _seen_together(store: Store, person_of: Mapping[int, int], possible: list[ShownLink]) -> set[frozenset[int]]:
    """The pairs of people whose possible link has become impossible, since one of them has gained sightings."""
    pairs = [{person_of[link.first], person_of[link.second]} for link in possible]
    gained = people_who_gained(store, set().union(*pairs))
    doubted = {person for pair in pairs if pair & gained for person in pair}
    together = seen_at_once(store.db, [key for key, person in person_of.items() if person in doubted])
    return {frozenset((person_of[a], person_of[b])) for a, b in together if person_of[a] != person_of[b]}


def _confirmed_pairs(store: Store, shown: Mapping[int, int]) -> list[tuple[int, int]]:
    """Sightings that were confirmed through one that is erased or ignored stay confirmed with each other."""
    theirs = store.db.scalars(select(_sightings.id).where(among(_sightings.person, set(shown.values()))))
    decisions = read_decisions(store.db, schema.decisions.c.kind.in_(SAME) & is_about(theirs))
    pairs = [(a, b) for each in decisions for a, b in each.pairs if a != b]
    broken = [(a, b) for a, b in pairs if a not in shown or b not in shown]
    bridged = Components(broken).grouped(sorted({end for pair in broken for end in pair if end in shown}))
    whole = [(a, b) for a, b in pairs if a in shown and b in shown]
    return whole + [pair for group in bridged for pair in pairwise(group)]
