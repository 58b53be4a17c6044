"""Choose and count a gallery's people without reading them."""

from collections.abc import Collection

from sqlalchemy import distinct, func, select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kinds import DecisionKind, MemberKind
from reid_pipeline.gallery.people.stays import Stay, read_stays
from reid_pipeline.gallery.store import Store, among

_members, _tracklets, _recordings = schema.members.c, schema.tracklets.c, schema.recordings.c


def person_ids(store: Store, only: Collection[int] | None, camera: str, in_several_cameras: bool) -> list[int]:
    """Rising. An empty `camera` is any."""
    query = select(_members.person).where(_members.person.is_not(None)).group_by(_members.person)
    if only is not None:
        query = query.where(among(_members.person, only))
    if camera:
        there = select(_tracklets.id).join(schema.recordings).where(_recordings.camera == camera)
        query = query.where(_members.person.in_(select(_members.person).where(_members.tracklet.in_(there))))
    if in_several_cameras:
        query = query.select_from(schema.members.join(schema.tracklets).join(schema.recordings))
        query = query.having(func.min(_recordings.camera) != func.max(_recordings.camera))
    return sorted(store.db.scalars(query).all())


def count_all_people(store: Store) -> int:
    return store.db.scalar(select(func.count(distinct(_members.person)))) or 0


def count_stills(store: Store) -> int:
    is_still = _members.person.is_(None) & (_members.kind == MemberKind.STILL)
    return store.db.scalar(select(func.count(distinct(_members.figure))).where(is_still)) or 0


def count_decisions(store: Store, with_names: bool = True) -> int:
    counted = select(func.count()).select_from(schema.decisions)
    return store.db.scalar(counted if with_names else counted.where(schema.decisions.c.kind != DecisionKind.NAME)) or 0


def detection_bytes(store: Store, people: Collection[int]) -> dict[int, int]:
    """In proportion to each person's number of detections."""
    sizes = select(_members.person, func.sum(func.length(_tracklets.steps))).join(schema.tracklets)
    return dict(store.db.execute(sizes.where(among(_members.person, people)).group_by(_members.person)).all())


def stays_after(store: Store, tracklet: int) -> list[Stay]:
    return list(read_stays(store.db, _tracklets.id > tracklet).values())


def footage_state(store: Store) -> object:
    """A value that changes when recordings, gaps or the site do."""
    totals = select(
        func.count(), *map(func.total, (_recordings.position, _recordings.duration_s, _recordings.finished))
    )
    gaps = select(func.count(), func.total(schema.gaps.c.duration_s))
    return store.db.execute(totals).one(), store.db.execute(gaps).one(), store.fact("site")
