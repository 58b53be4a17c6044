"""The people that a gallery had when an update replaced its weights. Only `link` or a decision regroups them."""

from sqlalchemy import select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.people.opinion import KEPT_PEOPLE
from reid_pipeline.gallery.people.settling import last_id
from reid_pipeline.gallery.store import Store


def keep_people(store: Store) -> None:
    store.set_fact(KEPT_PEOPLE, last_id(store.db, schema.sightings))


def release_people(store: Store) -> None:
    store.drop_fact(KEPT_PEOPLE)


def kept_sightings(store: Store) -> set[int]:
    sightings = schema.sightings.c
    kept = select(sightings.id).where(sightings.id <= store.fact(KEPT_PEOPLE, 0), sightings.person.is_not(None))
    return set(store.db.scalars(kept))
