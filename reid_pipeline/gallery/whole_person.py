"""Find all of a person, also what zones to ignore hide of them."""

from sqlalchemy import select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.results import resolve_person
from reid_pipeline.gallery.store import Store, among

_members, _sightings = schema.members.c, schema.sightings.c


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
