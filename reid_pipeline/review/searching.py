"""A search, as both the page and the API ask for it."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery.results import Person, Sighting
from reid_pipeline.gallery.sightings import read_sightings
from reid_pipeline.gallery.without_expired import read_run
from reid_pipeline.review.served_run import Id, ServedRun
from reid_pipeline.search.searcher import LIKELY, Filters


class SearchForm(BaseModel):
    photo: str = ""
    box: str = ""
    person: Id | None = None
    tracklet: Id | None = None
    camera: list[str] = []
    since: str = Field("", max_length=100)
    until: str = Field("", max_length=100)
    limit: int = Field(12, ge=1, le=100)


@dataclass(frozen=True)
class Found:
    person: Person
    sighting: Sighting
    """The one that is most alike."""
    score: float

    @property
    def likely(self) -> bool:
        return self.score >= LIKELY


def answer(served: ServedRun, asked: SearchForm) -> list[Found]:
    if sum(map(bool, (asked.photo, asked.person, asked.tracklet))) != 1:
        raise ReidError("search by one of photo, person and tracklet")
    cameras = tuple(filter(None, asked.camera))
    filters = Filters(cameras, asked.since.strip() or None, asked.until.strip() or None, asked.limit)
    if asked.person:
        hits = served.searcher.by_person(asked.person, filters)
    elif asked.tracklet:
        hits = served.searcher.by_tracklets([asked.tracklet], filters)
    else:
        hits = served.searcher.by_crops([served.photos.get(asked.photo).cut(asked.box)], filters)
    with read_run(served.folder) as store:
        seen = read_sightings(store, [hit.tracklet for hit in hits])
    return [Found(*seen[hit.tracklet], hit.score) for hit in hits if hit.tracklet in seen]
