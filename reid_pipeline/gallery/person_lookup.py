"""Look up what the decisions in force say about today's people."""

from collections.abc import Collection

from sqlalchemy import Select, exists, select, true

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kinds import SAME, MemberKind
from reid_pipeline.gallery.people.rejections import Parting
from reid_pipeline.gallery.store import Store, among

_members, _sightings, _decisions = schema.members.c, schema.sightings.c, schema.decisions.c


def people_of(store: Store, tracklets: Collection[int]) -> dict[int, int | None]:
    """None for a glimpse or a still. Tracklets that are ignored, or not linked yet, are left out."""
    rows = select(_members.tracklet, _members.person).where(_members.kind != MemberKind.IGNORED)
    return dict(store.db.execute(rows.where(among(_members.tracklet, tracklets))).all())


def partings(store: Store) -> list[Parting]:
    one, other = schema.sightings.alias(), schema.sightings.alias()
    rows = select(_decisions.id, one.c.id, other.c.id, one.c.person, other.c.person).select_from(schema.decisions)
    rows = rows.join(one, one.c.id == _decisions.parted).join(other, other.c.id == _decisions.parted_from)
    return [Parting(row[0], row[1:3], row[3:]) for row in store.db.execute(rows.where(one.c.person != other.c.person))]


def ruled_apart(store: Store) -> dict[frozenset[int], int]:
    """The pairs of people whom an analyst found to differ, whoever has joined either since, with the decision."""
    return {frozenset(each.people): each.decision for each in partings(store)}


def ruled_out(store: Store, person: int) -> set[int]:
    """The people whom an analyst found to be someone else."""
    return {other for pair in ruled_apart(store) if person in pair for other in pair} - {person}


def confirmed_sightings(store: Store) -> set[int]:
    return set(store.db.scalars(_confirmed()))


def confirmed_tracklets(store: Store) -> set[int]:
    return set(store.db.scalars(select(_members.tracklet).where(_members.sighting.in_(_confirmed()))))


def confirmed_people(store: Store) -> set[int]:
    """Those of whom an analyst has confirmed a sighting."""
    return set(filter(None, store.db.scalars(select(_members.person).where(_members.sighting.in_(_confirmed())))))


def people_who_gained(store: Store, people: Collection[int]) -> set[int]:
    """Those among these who have sightings that the linker first took for someone else, or added later."""
    has_gained = _sightings.proposed.is_distinct_from(_sightings.person)
    return set(store.db.scalars(select(_sightings.person).where(among(_sightings.person, people), has_gained)))


def names(store: Store, people: Collection[int] | None = None, also_ignored: bool = False) -> dict[int, list[str]]:
    """Of everyone who has a name, or of these people. The latest name comes last."""
    table = schema.people.c
    is_seen = true() if also_ignored else exists().where(_members.person == table.id)
    rows = select(table.id, table.names).where(table.names.is_not(None), is_seen)
    return dict(store.db.execute(rows if people is None else rows.where(among(table.id, people))).all())


def _confirmed() -> Select[int]:
    return select(schema.decision_sightings.c.sighting).join(schema.decisions).where(_decisions.kind.in_(SAME))
