"""Read what bears on some sightings, at a cost that does not depend on the size of the gallery."""

from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Connection, exists, select, true, union

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.database import among
from reid_pipeline.gallery.kinds import DecisionKind, MemberKind
from reid_pipeline.gallery.people.replay import History, Link, Pair, StoredDecision
from reid_pipeline.gallery.people.stays import read_stays, together

_sightings, _links, _decisions = schema.sightings.c, schema.links.c, schema.decisions.c
_sides = schema.decision_sightings.c


def related(db: Connection, sightings: Iterable[int]) -> set[int]:
    """These, and all that taking back any decisions could put into one person with them."""
    found, new = set[int](), set(sightings)
    while new:
        found |= new
        is_late = _links.after_decision.is_not(None)
        about = select(_sides.decision).join(schema.decisions).where(among(_sides.sighting, new))
        steps = [
            select(_sightings.id).where(column.in_(select(column).where(among(_sightings.id, new)).correlate(None)))
            for column in (_sightings.proposed, _sightings.person)
        ]
        steps += [
            select(_links.second).where(among(_links.first, new), is_late),
            select(_links.first).where(among(_links.second, new), is_late),
            select(_sides.sighting).where(
                _sides.decision.in_(about.where(_decisions.kind != DecisionKind.REJECT).correlate(None))
            ),
        ]
        new = set(db.scalars(union(*steps))) - found
    return found


def held_sightings(db: Connection) -> set[int]:
    """Those of the people whom a decision has shaped. The linker may add to these people, and change nothing else.

    A rejection of two who were apart anyway only keeps its two sightings apart, so their people may still improve.
    """
    other_side, other = schema.decision_sightings.alias(), schema.sightings.alias()
    parts_one_person = exists().where(
        other_side.c.decision == _sides.decision,
        other_side.c.side != _sides.side,
        other.c.id == other_side.c.sighting,
        other.c.proposed == _sightings.proposed,
    )
    is_shown = exists().where(schema.members.c.sighting == _sightings.id, schema.members.c.kind == MemberKind.PERSON)
    # A sighting that the linker cannot see, or only added, is tied to its person by nothing but the hold.
    holds = (_decisions.kind != DecisionKind.REJECT) | parts_one_person | ~is_shown | _sightings.proposed.is_(None)
    return related(db, db.scalars(select(_sides.sighting).join(schema.decisions).join(schema.sightings).where(holds)))


def read_history(db: Connection, sightings: Iterable[int]) -> History:
    ids, people, known = related(db, sightings), schema.people.c, schema.seen_together.c
    proposed = select(_sightings.id, _sightings.proposed).where(among(_sightings.id, ids)).order_by(_sightings.id)
    homes = select(people.id, people.home).where(among(people.home, ids), people.parted_by.is_(None))
    links = select(*(_links[name] for name in Link._fields)).where(among(_links.first, ids), _links.confident)
    pairs = db.execute(select(known.first, known.second).where(among(known.first, ids)))
    return History(
        proposed=dict(db.execute(proposed).all()),
        homes=dict(db.execute(homes).all()),
        links=[Link(*row) for row in db.execute(links.order_by(_links.id)) if row.second in ids],
        decisions=read_decisions(db, is_about(ids)),
        together={(first, second) for first, second in pairs if second in ids},
    )


def is_about(sightings: Iterable[int]) -> ColumnElement[bool]:
    return _decisions.id.in_(select(_sides.decision).where(among(_sides.sighting, sightings)).correlate(None))


def read_decisions(db: Connection, which: ColumnElement[bool] | None = None) -> list[StoredDecision]:
    """Oldest first."""
    rows = select(schema.decisions, _sides.side, _sides.sighting).join(schema.decision_sightings)
    found: dict[int, StoredDecision] = {}
    for row in db.execute(rows.where(true() if which is None else which).order_by(_decisions.id, _sides.id)):
        if row.id not in found:
            found[row.id] = StoredDecision(row.id, row.kind, ([], []), row.person, row.name, tuple(row.replaces or ()))
        found[row.id].sides[row.side].append(row.sighting)
    return list(found.values())


def seen_at_once(db: Connection, sightings: Collection[int]) -> set[Pair]:
    """The pairs among these that one recording shows at the same moment, the lower id first."""
    members = schema.members.c
    sighting = dict(
        db.execute(select(members.tracklet, members.sighting).where(among(members.sighting, sightings))).all()
    )
    pairs = together(list(read_stays(db, among(schema.tracklets.c.id, sighting)).values()))
    return {(sighting[a], sighting[b]) for a, b in pairs if sighting[a] < sighting[b]}
