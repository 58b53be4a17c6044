"""Keep people, ids and decisions whole when tracklets are erased or replaced.

A sighting that loses all its tracklets may still hold a decided person together. It then stays as a bare number, with
no label, time, place or looks, for as long as a decision needs it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, update

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kinds import DecisionKind, MemberKind
from reid_pipeline.gallery.people.history import held_sightings, read_history
from reid_pipeline.gallery.people.opinion import linked_inputs, set_linked_inputs
from reid_pipeline.gallery.people.replay import History, Replay
from reid_pipeline.gallery.people.settling import (
    drop_unneeded,
    insert_rows,
    people_of_sightings,
    replayed,
    settle,
    without_tracklets,
)
from reid_pipeline.gallery.people.stays import added_if_free, read_stays, stays_of_person
from reid_pipeline.gallery.store import Store, among

_members, _sightings, _links, _tracklets = schema.members.c, schema.sightings.c, schema.links.c, schema.tracklets.c


class _Former(NamedTuple):
    """A tracklet that is going or lost, as a row of `members` and with its sighting's person."""

    tracklet: int
    sighting: int
    kind: MemberKind
    person: int | None
    figure: int | None
    owner: int | None


def hand_over(store: Store, successors: Mapping[int, Sequence[int]]) -> None:
    """Call this just before erasing these tracklets. Each maps to what is kept of it, which needs no linking."""
    _pass_on(store.db, _read_members(store.db, successors), successors)
    _count_as_linked(store.db, successors)
    forget_emptied(store)


def hand_over_to_analysis(
    store: Store, successors: Mapping[int, Sequence[int]], awaited: Mapping[int, int]
) -> dict[int, int]:
    """Each old or lost tracklet maps to the new ones that show the same person, best first.

    `awaited` has the sighting of each lost one. Gives the same for people's tracklets that are missing now. The caller
    keeps their places, and then calls `forget_emptied`.
    """
    old, person_of = _read_members(store.db, successors), people_of_sightings(store.db, awaited.values())
    for key, sighting in awaited.items():
        person = person_of[sighting]
        old.append(_Former(key, sighting, MemberKind.PERSON if person else MemberKind.IGNORED, person, None, person))
    unfound, held = _pass_on(store.db, old, successors), held_sightings(store.db)
    # Where the new analysis takes someone for another, only a decision is a reason to go on waiting for them.
    return {x.tracklet: x.sighting for x in unfound if x.owner and (x.sighting in held or not successors[x.tracklet])}


def forget_emptied(store: Store) -> None:
    """The sightings that have lost their last tracklet, and wait for none."""
    db, is_unseen = store.db, _sightings.anchor.is_(None) & _sightings.label.is_not(None)
    if gone := without_tracklets(db, db.scalars(select(_sightings.id).where(is_unseen))):
        _forget(db, gone, held_sightings(db))


def _read_members(db: Connection, tracklets: Collection[int]) -> list[_Former]:
    rows = select(schema.members, _sightings.person).join(schema.sightings).where(among(_members.tracklet, tracklets))
    return [_Former(*row) for row in db.execute(rows.order_by(_members.tracklet))]


def _pass_on(db: Connection, old: Sequence[_Former], successors: Mapping[int, Sequence[int]]) -> list[_Former]:
    """Gives those whose sighting got none of their successors."""
    db.execute(delete(schema.members).where(among(_members.tracklet, successors)))
    sighting_of = _place_successors(db, old, successors)
    is_touched = among(_sightings.id, {each.sighting for each in old})
    first = select(func.min(_members.tracklet)).where(_members.sighting == _sightings.id).scalar_subquery()
    lost_anchor = among(_sightings.anchor, successors) | _sightings.anchor.is_(None)
    db.execute(update(schema.sightings).where(is_touched, lost_anchor).values(anchor=first))
    unseen = db.scalars(select(_sightings.id).where(is_touched, _sightings.anchor.is_(None))).all()
    db.execute(delete(schema.links).where(_touches(unseen), ~_links.confident))
    return [each for each in old if each.sighting not in map(sighting_of.get, successors[each.tracklet])]


def _place_successors(
    db: Connection, old: Sequence[_Former], successors: Mapping[int, Sequence[int]]
) -> dict[int, int]:
    """One that several claim goes to whom it fits best. Nobody gets two that were in view at once.

    Gives the sighting of each that was placed.
    """
    claims = [(rank, each, new) for each in old for rank, new in enumerate(successors[each.tracklet])]
    held = held_sightings(db) if claims else ()
    claims.sort(key=lambda claim: (claim[0], claim[1].sighting not in held))
    is_placed = exists().where(_members.tracklet == _tracklets.id)
    unplaced = read_stays(db, among(_tracklets.id, [new for _, _, new in claims]) & ~is_placed)
    stays_of, placed = cache(partial(stays_of_person, db)), []
    for _, each, new in claims:
        if new in unplaced and (not each.owner or added_if_free(stays_of(each.owner), unplaced[new])):
            del unplaced[new]
            placed.append(each._replace(tracklet=new))
    insert_rows(db, schema.members, [{name: getattr(each, name) for name in _Former._fields[:-1]} for each in placed])
    return {each.tracklet: each.sighting for each in placed}


def _touches(sightings: Collection[int]) -> ColumnElement[bool]:
    return among(_links.first, sightings) | among(_links.second, sightings)


def _count_as_linked(db: Connection, successors: Mapping[int, Sequence[int]]) -> None:
    linked = linked_inputs(db)
    new = {key for old, own in successors.items() if old <= linked.last_tracklet for key in own}
    if new and new.issuperset(db.scalars(select(_tracklets.id).where(_tracklets.id > linked.last_tracklet))):
        set_linked_inputs(db, linked._replace(last_tracklet=max(new)))


def _forget(db: Connection, gone: set[int], held: set[int]) -> None:
    needed, done = gone & held, set[int]()
    db.execute(update(schema.sightings).where(among(_sightings.id, needed)).values(label=None))
    db.execute(update(schema.links).where(_touches(needed)).values(reasons={}))
    for sighting in sorted(needed):
        if sighting not in done:
            history = read_history(db, [sighting])
            done |= history.proposed.keys()
            _drop_decisions_about_the_erased(db, history)
    drop_unneeded(db, gone | held)


def _drop_decisions_about_the_erased(db: Connection, history: History) -> None:
    """All of them, except those without which someone who remains would have another id or other sightings."""
    remaining = history.proposed.keys() - without_tracklets(db, history.proposed)

    def people(replay: Replay) -> set[tuple[object, ...]]:
        return {
            (each.id, frozenset(own), frozenset(each.former_ids), *each.names)
            for each in replay.people
            if (own := each.sightings & remaining)
        }

    replay, kept = replayed(db, history), history.decisions
    erased = [each for each in replay.people if remaining.isdisjoint(each.sightings)]
    theirs, namings = {x for each in erased for x in each.sightings}, {x for each in erased for x in each.namings}
    for decision in reversed(history.decisions):
        others = [each for each in kept if each is not decision]
        is_theirs = decision.kind is not DecisionKind.NAME and any(map(theirs.issuperset, decision.sides))
        is_spare = is_theirs and people(replayed(db, replace(history, decisions=others))) == people(replay)
        if is_spare or decision.id in namings or not remaining:
            kept = others
    dropped = {each.id for each in history.decisions} - {each.id for each in kept}
    db.execute(delete(schema.decisions).where(among(schema.decisions.c.id, dropped)))
    settle(db, history.proposed)
