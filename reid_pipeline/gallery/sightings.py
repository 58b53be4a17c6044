"""Find single sightings in a gallery of any size."""

from collections.abc import Collection
from numbers import Integral
from typing import NamedTuple

from sqlalchemy import func, select

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.database import among, among_texts
from reid_pipeline.gallery.person_lookup import people_of
from reid_pipeline.gallery.results import Person, Sighting, read_results
from reid_pipeline.gallery.store import Store

NOBODYS = (
    "that sighting belongs to no person: it may be a glimpse, a figure that never moves, erased, or not linked yet"
)

_members, _sightings = schema.members.c, schema.sightings.c


class FoundSighting(NamedTuple):
    key: int
    label: str
    person: int


def find_sighting(store: Store, which: str | int | Sighting) -> FoundSighting:
    """By its id, such as "12.3", or by one of its tracklets."""
    if isinstance(which, Sighting | str):
        label = which.id if isinstance(which, Sighting) else which.strip()
        is_meant = _sightings.label == label.encode(errors="replace").decode()
        if not store.db.scalar(select(_sightings.id).where(is_meant)):
            raise ReidError(f"this run has no sighting '{label}': a sighting's id looks like 12.3")
    elif isinstance(which, Integral):
        is_meant = _members.tracklet == int(which)
    else:  # As a number, 12.10 would be 12.1.
        raise ReidError(f"give a sighting's id as text, such as '12.3', not as {which!r}")
    found = select(_sightings.id, _sightings.label, _members.person).join(schema.members)
    if not (row := store.db.execute(found.where(is_meant, _members.person.is_not(None)).limit(1)).first()):
        raise ReidError(NOBODYS)
    return FoundSighting(*row)


def sightings_of(store: Store, person: int) -> list[FoundSighting]:
    """The longest first."""
    found = select(_sightings.id, _sightings.label, _members.person).join(schema.members).join(schema.tracklets)
    length = func.sum(func.length(schema.tracklets.c.steps))
    found = found.where(_members.person == person).group_by(_sightings.id).order_by(length.desc(), _sightings.id)
    return list(map(FoundSighting._make, store.db.execute(found)))


def labels_of(store: Store, keys: Collection[int]) -> dict[int, str]:
    """Erased sightings are left out."""
    found = select(_sightings.id, _sightings.label).where(among(_sightings.id, keys), _sightings.label.is_not(None))
    return dict(store.db.execute(found).all())


def read_labelled_sightings(store: Store, labels: Collection[str]) -> dict[str, Sighting]:
    """Those that belong to nobody are left out."""
    people = set(filter(None, store.db.scalars(select(_sightings.person).where(among_texts(_sightings.label, labels)))))
    return {each.id: each for person in read_results(store, people).people for each in person.sightings}


def read_sightings(store: Store, tracklets: list[int]) -> dict[int, tuple[Person, Sighting]]:
    """By tracklet. Those that belong to nobody are left out."""
    people = read_results(store, {key for key in people_of(store, tracklets).values() if key}).people
    return {key: (person, each) for person in people for each in person.sightings for key in each.tracklets}


def read_sighting(store: Store, tracklet: int) -> tuple[Person, Sighting]:
    if not (found := read_sightings(store, [tracklet]).get(tracklet)):
        raise ReidError(NOBODYS)
    return found


def longest(person: Person) -> Sighting:
    return max(person.sightings, key=lambda sighting: len(sighting.steps))
