"""Find single sightings in a gallery of any size."""

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery.results import Person, Sighting, read_results
from reid_pipeline.gallery.rulings import people_of
from reid_pipeline.gallery.store import Store


def read_sightings(store: Store, tracklets: list[int]) -> dict[int, tuple[Person, Sighting]]:
    """By tracklet. Those that belong to nobody are left out."""
    people = read_results(store, {key for key in people_of(store, tracklets).values() if key}).people
    return {key: (person, each) for person in people for each in person.sightings for key in each.tracklets}


def read_sighting(store: Store, tracklet: int) -> tuple[Person, Sighting]:
    if not (found := read_sightings(store, [tracklet]).get(tracklet)):
        raise ReidError(
            "that sighting belongs to no person: it may be a glimpse, a figure that never moves, erased, "
            "or not linked yet"
        )
    return found


def longest(person: Person) -> Sighting:
    return max(person.sightings, key=lambda sighting: len(sighting.steps))
