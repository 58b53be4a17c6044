"""Read a few people out of a gallery of any size."""

from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery.listing import person_ids
from reid_pipeline.gallery.person_lookup import confirmed_people, names
from reid_pipeline.gallery.results import Person, Results, Sighting, read_results, resolve_person
from reid_pipeline.gallery.sightings import longest
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.confirmation import Confirmation, confirmations
from reid_pipeline.reports.pictures import Pictures
from reid_pipeline.review.served_run import Count

PAGE = 48


class Listing(BaseModel):
    text: str = Field("", max_length=200)
    """An id, or part of a name."""
    camera: str = ""
    only: Literal["", "several", "checked"] = ""
    order: Literal["first", "latest"] = "first"
    skip: Count = 0


def list_people(store: Store, listing: Listing) -> tuple[Results, int]:
    """One page of people, and how many there are in all."""
    only: set[int] | None = None
    if (text := listing.text.strip().casefold()).isdecimal():
        only = set()
        with suppress(ReidError):  # To a filter, an unknown id is an empty list.
            only.add(resolve_person(store, text))
    elif text:
        only = {key for key, own in names(store).items() if any(text in name.casefold() for name in own)}
    if listing.only == "checked":
        only = checked_people(store) if only is None else only & checked_people(store)
    ids = person_ids(store, only, listing.camera, listing.only == "several")[:: -1 if listing.order == "latest" else 1]
    results = read_results(store, ids[listing.skip : listing.skip + PAGE])
    results.people.sort(key=lambda person: person.id, reverse=listing.order == "latest")
    return results, len(ids)


def checked_people(store: Store) -> set[int]:
    """Those whom an analyst has named, or confirmed a sighting of."""
    return confirmed_people(store) | set(names(store))


def read_person(store: Store, id_or_name: int | str) -> tuple[Person, Confirmation]:
    results = read_results(store, [resolve_person(store, id_or_name)])
    return results.people[0], confirmations(results)[results.people[0].id]


def reference_sighting(person: Person, confirmation: Confirmation, tracklet: int | None) -> Sighting:
    """What the others are compared with: the one asked for, or else one that was confirmed, or else the longest."""
    asked = [sighting for sighting in person.sightings if tracklet in sighting.tracklets]
    return next(iter(asked + [link.first for link in confirmation.confirmed]), longest(person))


def confirmed_with(reference: Sighting, confirmation: Confirmation) -> set[str]:
    """The sightings that analysts' decisions alone tie to this one."""
    groups = ({sighting.id for sighting in group} for group in confirmation.groups)
    return next((group - {reference.id} for group in groups if reference.id in group), set())


def crops_of(store: Store, sighting: Sighting, count: int) -> list[str]:
    """As addresses for a page."""
    pictures = Pictures(store, Person(0, [sighting], []))
    return [pictures.address(picture) for picture in pictures.of(sighting, count)]
