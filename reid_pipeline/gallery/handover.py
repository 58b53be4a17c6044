"""Keep people, ids and decisions whole when tracklets are erased or replaced.

A sighting that loses all its tracklets may still hold a decided person together. It then stays as a bare number, with
no label, time, place or looks, for as long as a decision needs it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from sqlalchemy import Connection, Row, delete, exists, func, select, update

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kinds import DecisionKind
from reid_pipeline.gallery.people.history import held_sightings, read_history
from reid_pipeline.gallery.people.opinion import linked_inputs, set_linked_inputs
from reid_pipeline.gallery.people.replay import History, Replay
from reid_pipeline.gallery.people.settling import (
    drop_unneeded,
    insert_rows,
    replayed,
    settle,
    without_tracklets,
)
from reid_pipeline.gallery.people.stays import added_if_free, read_stays, stays_of_person
from reid_pipeline.gallery.results import resolve_person
from reid_pipeline.gallery.store import Store, among

_members, _sightings, _links, _tracklets = schema.members.c, schema.sightings.c, schema.links.c, schema.tracklets.c


def hand_over(store: Store, successors: Mapping[int, Sequence[int]], analysed_again: bool = False) -> None:
    """Call this just before deleting these tracklets. Each maps to the new ones that show the same person, best first.

    Unless they were `analysed_again`, the successors give the linker nothing new to do.
    """
    db, held = store.db, held_sightings(store.db)
    rows = select(schema.members, _sightings.person.label("owner")).join(schema.sightings)
    old = db.execute(rows.where(among(_members.tracklet, successors)).order_by(_members.tracklet)).all()
    db.execute(delete(schema.members).where(among(_members.tracklet, successors)))
    _place_successors(db, old, successors, held)
    if not analysed_again:
        _count_as_linked(db, successors)
    touched = {row.sighting for row in old}
    first = select(func.min(_members.tracklet)).where(_members.sighting == _sightings.id).scalar_subquery()
    lost_anchor = among(_sightings.id, touched) & among(_sightings.anchor, successors)
    db.execute(update(schema.sightings).where(lost_anchor).values(anchor=first))
    if gone := without_tracklets(db, touched):
        _forget(db, gone, held)


def tracklets_to_erase(store: Store, id_or_name: int | str) -> tuple[int, list[int]]:
    """A person's id and tracklets, with those in zones to ignore that were theirs, or would be without the zones."""
    person = resolve_person(store, id_or_name, also_ignored=True)
    own = set(store.db.scalars(select(_members.tracklet).join(schema.sightings).where(_sightings.person == person)))
    if any(camera.ignore for camera in store.site.cameras):
        from reid_pipeline.gallery.relinking import ignored_tracklets_of

        taken = select(_members.tracklet).join(schema.sightings).where(_sightings.person.is_not(None))
        found = ignored_tracklets_of(store, own)
        own |= found - set(store.db.scalars(taken.where(among(_members.tracklet, found))))
    return person, sorted(own)


def _place_successors(
    db: Connection, old: Sequence[Row], successors: Mapping[int, Sequence[int]], held: Collection[int]
) -> None:
    """One that several claim goes to whom it fits best. Nobody gets two that were in view at once."""
    claims = [(rank, row, new) for row in old for rank, new in enumerate(successors[row.tracklet])]
    claims.sort(key=lambda claim: (claim[0], claim[1].sighting not in held))
    is_placed = exists().where(_members.tracklet == _tracklets.id)
    unplaced = read_stays(db, among(_tracklets.id, [new for _, _, new in claims]) & ~is_placed)
    stays_of, members = cache(partial(stays_of_person, db)), []
    for _, row, new in claims:
        if new in unplaced and (not row.owner or added_if_free(stays_of(row.owner), unplaced[new])):
            del unplaced[new]
            members.append({column.name: row._mapping[column] for column in schema.members.c} | {"tracklet": new})
    insert_rows(db, schema.members, members)


def _count_as_linked(db: Connection, successors: Mapping[int, Sequence[int]]) -> None:
    linked = linked_inputs(db)
    new = {key for old, own in successors.items() if old <= linked.last_tracklet for key in own}
    if new and new.issuperset(db.scalars(select(_tracklets.id).where(_tracklets.id > linked.last_tracklet))):
        set_linked_inputs(db, linked._replace(last_tracklet=max(new)))


def _forget(db: Connection, gone: set[int], held: set[int]) -> None:
    needed, done = gone & held, set[int]()
    db.execute(update(schema.sightings).where(among(_sightings.id, needed)).values(label=None))
    touches = among(_links.first, needed) | among(_links.second, needed)
    db.execute(delete(schema.links).where(touches, ~_links.confident))
    db.execute(update(schema.links).where(touches).values(reasons={}))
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
