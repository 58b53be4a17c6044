"""Remember where people were seen, although the run no longer has a tracklet there.

A narrower `crop` loses such places. They are still needed if the person is erased later, and to give them back their id
and name if they are found again.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sqlalchemy import ColumnElement, delete, exists, func, insert, select

from reid_pipeline.core.records import STEP
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.database import among
from reid_pipeline.gallery.recording_tables import lost_places
from reid_pipeline.gallery.store import Store

_lost, _members, _sightings, _people = lost_places.c, schema.members.c, schema.sightings.c, schema.people.c
_WITH_OWNERS = lost_places.outerjoin(schema.people, _people.id == _lost.person)
_OWNER = func.coalesce(
    select(_sightings.person).where(_sightings.id == _lost.sighting).scalar_subquery(),
    select(_sightings.person).join(schema.members).where(_members.tracklet == _lost.successor).scalar_subquery(),
    _people.leader,
    _lost.person,
)


@dataclass(frozen=True)
class LostPlace:
    recording: int
    tracklet: int
    """The id that it had, by which exports know it."""
    successor: int | None
    person: int | None
    steps: np.ndarray
    sighting: int | None = None
    """The one that waits for this tracklet to be found again."""

    @property
    def is_from_format_1(self) -> bool:
        """That format kept only the first detection, and neither the id nor the settings that it was made with."""
        return self.tracklet < 0

    def reframed(self, reframe: Callable[[np.ndarray], np.ndarray]) -> Self:
        return self if self.is_from_format_1 else replace(self, steps=reframe(self.steps))

    def parted_at(self, offset_s: float) -> tuple[Self, Self]:
        """What lies before it, and the rest. Either may have no steps."""
        before = self.steps["offset_s"] < offset_s
        return replace(self, steps=self.steps[before]), replace(self, steps=self.steps[~before])


def lost_in(store: Store, recordings: Iterable[int]) -> list[LostPlace]:
    return _read(store, among(_lost.recording, recordings))


def lost_of(store: Store, person: int) -> list[LostPlace]:
    return _read(store, _OWNER.is_(person))


def take_lost_in(store: Store, recordings: Iterable[int]) -> list[LostPlace]:
    """They are removed. The caller gives back to `keep_lost` what is to stay."""
    return _take(store, among(_lost.recording, recordings))


def take_lost_of(store: Store, person: int) -> list[LostPlace]:
    return _take(store, _OWNER.is_(person))


def keep_lost(store: Store, places: Iterable[LostPlace]) -> None:
    if rows := [vars(each) | {"steps": each.steps.tobytes()} for each in places if len(each.steps)]:
        store.db.execute(insert(lost_places), rows)


def as_lost(store: Store, recording: int, steps: Mapping[int, np.ndarray]) -> list[LostPlace]:
    """For these steps of tracklets that are about to be deleted."""
    owners = select(_members.tracklet, _sightings.person).join(schema.sightings).where(among(_members.tracklet, steps))
    people = {row.tracklet: row.person for row in store.db.execute(owners)}
    return [LostPlace(recording, key, None, people.get(key), own) for key, own in steps.items()]


def unlinked_where_awaited(store: Store) -> dict[int, list[int]]:
    """By recording in which a sighting waits for a tracklet, the tracklets that are not linked yet."""
    table, found = schema.tracklets.c, dict[int, list[int]]()
    awaited = select(_lost.recording).where(_lost.sighting.is_not(None))
    is_new = table.recording.in_(awaited) & ~exists().where(_members.tracklet == table.id)
    for key, recording in store.db.execute(select(table.id, table.recording).where(is_new)):
        found.setdefault(recording, []).append(key)
    return found


def _read(store: Store, wanted: ColumnElement[bool]) -> list[LostPlace]:
    query = select(lost_places, _OWNER.label("owner")).select_from(_WITH_OWNERS).where(wanted).order_by(_lost.id)
    return [
        LostPlace(row.recording, row.tracklet, row.successor, row.owner, np.frombuffer(row.steps, STEP), row.sighting)
        for row in store.db.execute(query)
    ]


def _take(store: Store, wanted: ColumnElement[bool]) -> list[LostPlace]:
    places = _read(store, wanted)
    keys = store.db.scalars(select(_lost.id).select_from(_WITH_OWNERS).where(wanted))
    store.db.execute(delete(lost_places).where(among(_lost.id, keys)))
    return places
