"""Store the people that replaying gives, so that reading them costs no more than a look-up."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, exists, func, insert, select, update

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.database import among
from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.people.history import held_sightings, read_history, related, seen_at_once
from reid_pipeline.gallery.people.replay import History, Replay
from reid_pipeline.gallery.recording_tables import lost_places

_sightings, _people, _members, _links = schema.sightings.c, schema.people.c, schema.members.c, schema.links.c


def replayed(db: Connection, history: History) -> Replay:
    return Replay(history, partial(_spare_id, db))


def settle(db: Connection, sightings: Iterable[int]) -> None:
    """Bring the people of these sightings, and those related to them, up to date."""
    history = read_history(db, sightings)
    _write(db, history, replayed(db, history))


def settle_after_taking_back(db: Connection, sightings: Iterable[int]) -> None:
    """What was decided or linked since may now bring together two who were in view at once, which nobody checked."""
    history = read_history(db, sightings)
    before = people_of_sightings(db, history.proposed)
    while True:
        replay = replayed(db, history)
        joined = [each.sightings for each in replay.people if len({before[key] for key in each.sightings}) > 1]
        pairs = {(a, b) for own in joined for a, b in seen_at_once(db, own) if before[a] != before[b]}
        if not (pairs := pairs - history.together):
            break
        history.together.update(pairs)
        db.execute(insert(schema.seen_together), [{"first": a, "second": b} for a, b in sorted(pairs)])
    _write(db, history, replay)
    drop_unneeded(db, history.proposed)


def people_of_sightings(db: Connection, sightings: Iterable[int]) -> dict[int, int | None]:
    return dict(db.execute(select(_sightings.id, _sightings.person).where(among(_sightings.id, sightings))).all())


def release(db: Connection, held: Collection[int]) -> None:
    """Make today's people the linker's own opinion, except where decisions hold them."""
    unlike = set(db.scalars(select(_sightings.id).where(_sightings.proposed.is_distinct_from(_sightings.person))))
    if not (ids := related(db, unlike.difference(held))):
        return
    person = people_of_sightings(db, ids)
    db.execute(update(schema.sightings).where(among(_sightings.id, ids)).values(proposed=_sightings.person))
    db.execute(delete(schema.seen_together).where(among(schema.seen_together.c.first, ids)))
    links = db.execute(select(schema.links).where(among(_links.first, ids), _links.confident)).all()
    parted = [link.id for link in links if person[link.first] != person.get(link.second)]
    db.execute(delete(schema.links).where(among(_links.id, parted)))
    db.execute(update(schema.links).where(among(_links.first, ids)).values(after_decision=None))
    first_of = {own: key for key, own in sorted(person.items(), reverse=True)}
    homes = {
        row.id: {"home": row.home if person[row.home] == own else first_of[own], "parted_by": None}
        for row in db.execute(select(schema.people).where(among(_people.home, ids)))
        if (own := row.leader or row.id) in first_of
    }
    update_rows(db, schema.people, homes)


def without_tracklets(db: Connection, sightings: Iterable[int]) -> set[int]:
    """A sighting that waits for a lost tracklet is not among them."""
    has_none = (~exists().where(each.sighting == _sightings.id) for each in (_members, lost_places.c))
    return set(db.scalars(select(_sightings.id).where(among(_sightings.id, sightings), *has_none)))


def drop_unneeded(db: Connection, sightings: Iterable[int]) -> None:
    """Those among these that have no tracklet left, and that no decision needs."""
    if empty := without_tracklets(db, sightings):
        held = held_sightings(db)
        release(db, held)
        drop_sightings(db, empty - held)


def drop_sightings(db: Connection, gone: Collection[int]) -> None:
    """The ids that stayed with them move on to another sighting of their person."""
    homed = select(_people.id, _sightings.person).join(schema.sightings).where(among(_people.home, gone))
    person = dict(db.execute(homed.where(_people.parted_by.is_(None), _sightings.person.is_not(None))).all())
    db.execute(delete(schema.sightings).where(among(_sightings.id, gone)))
    firsts = select(_sightings.person, func.min(_sightings.id)).where(among(_sightings.person, person.values()))
    first_of = dict(db.execute(firsts.group_by(_sightings.person)).all())
    update_rows(db, schema.people, {key: {"home": first_of[own]} for key, own in person.items() if own in first_of})


def update_rows(db: Connection, table: Table, rows: Mapping[int, dict[str, Any]]) -> None:
    """By id. Each row sets the same columns."""
    if rows:
        db.execute(update(table).where(table.c.id == bindparam("key")), [{"key": x, **rows[x]} for x in rows])


def insert_rows(db: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        db.execute(insert(table), rows)


def last_id(db: Connection, table: Table) -> int:
    """The highest that was ever given, also if its row has gone."""
    return db.exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = ?", (table.name,)).scalar() or 0


def _write(db: Connection, history: History, replay: Replay) -> None:
    before = people_of_sightings(db, history.proposed)
    moved = {key: {"person": own.id} for key, own in replay.person_of.items() if before[key] != own.id}
    update_rows(db, schema.sightings, moved)
    own_person = select(_sightings.person).where(_sightings.id == _members.sighting).scalar_subquery()
    is_moved = among(_members.sighting, moved) & (_members.kind == MemberKind.PERSON)
    db.execute(update(schema.members).where(is_moved).values(person=own_person))
    db.execute(update(schema.people).where(among(_people.home, history.proposed)).values(leader=None, names=None))
    people: dict[int, dict[str, Any]]
    people = {each.id: {"leader": None, "names": each.names} for each in replay.people if each.names}
    people |= {key: {"leader": each.id, "names": None} for each in replay.people for key in each.former_ids}
    update_rows(db, schema.people, people)
    apart = {each.id: replay.apart.get(each.id, (None, None)) for each in history.decisions}
    update_rows(db, schema.decisions, {key: {"parted": a, "parted_from": b} for key, (a, b) in apart.items()})


def _spare_id(db: Connection, decision: int, sighting: int) -> int:
    known = select(_people.id).where(_people.home == sighting, _people.parted_by == decision)
    return db.scalar(known) or db.execute(insert(schema.people).values(home=sighting, parted_by=decision)).lastrowid
