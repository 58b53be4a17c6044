"""The JSON API."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request
from starlette.concurrency import run_in_threadpool

from reid_pipeline.gallery import audit, decisions
from reid_pipeline.gallery.results import Match, Person
from reid_pipeline.gallery.sightings import read_sighting
from reid_pipeline.gallery.store import open_store
from reid_pipeline.gallery.without_expired import read_run
from reid_pipeline.linking.merge import POSSIBLE
from reid_pipeline.reports.tables import describe_decisions, describe_with_person
from reid_pipeline.review.clips import read_clip
from reid_pipeline.review.people import PAGE, Listing, list_people, read_person
from reid_pipeline.review.photos import LONGEST_KEPT, Photo, at_most
from reid_pipeline.review.queue import Queue, look_further
from reid_pipeline.review.searching import SearchForm, answer
from reid_pipeline.review.served_run import Count, CurrentRun, Id, ServedRun
from reid_pipeline.review.wall import read_wall
from reid_pipeline.search.searcher import decode_photo

router = APIRouter()
Json = dict[str, Any]
BodyId = Annotated[Id, Body(embed=True)]
OptionalBodyId = Annotated[Id | None, Body(embed=True)]


@router.get("/people")
def people(served: CurrentRun, listing: Annotated[Listing, Query()]) -> Json:
    with read_run(served.folder) as store:
        results, total = list_people(store, listing)
    return {"total": total, "people": [_person(each) for each in results.people]}


@router.get("/people/{id}")
def person(served: CurrentRun, id: Id) -> Json:
    with read_run(served.folder) as store:
        found, confirmation = read_person(store, id)
    return _person(found) | {"links": [_link(each) for each in confirmation.confirmed + confirmation.proposed]}


@router.get("/queue")
def queue(served: CurrentRun, skip: Count = 0, person: Id | None = None) -> Json:
    with read_run(served.folder) as store:
        waiting = Queue(store, served.long_shots, person)
        links = [_link(each) for each in waiting.questions(skip, PAGE)]
        return {"total": len(waiting), "links": links, "progress": None if person else waiting.progress()}


@router.post("/further")
def further(served: CurrentRun) -> Json:
    with read_run(served.folder) as store:
        served.long_shots = look_further(store)
        return {"total": len(Queue(store, served.long_shots))}


@router.get("/clips/{tracklet}")
def clip(served: CurrentRun, tracklet: Id, part: Count = 0) -> Json:
    with read_run(served.folder) as store:
        found = read_clip(store, served.overview(store), tracklet, part)
    if part == 0:
        audit.record(served.folder, "play", tracklet=tracklet)
    return found


@router.get("/wall")
def wall(served: CurrentRun) -> Json:
    with read_run(served.folder) as store:
        return {"cameras": read_wall(store)}


@router.post("/photos")
async def add_photo(served: CurrentRun, request: Request) -> Json:
    def look_at(data: bytes) -> Photo:
        pixels = at_most(decode_photo(data), LONGEST_KEPT)
        return Photo(pixels, served.searcher.find_people(pixels))

    photo = await run_in_threadpool(look_at, await request.body())
    served.photos.add(photo)
    return {"photo": photo.id, "size": photo.pixels.shape[1::-1], "boxes": photo.boxes}


@router.get("/search")
def search(served: CurrentRun, asked: Annotated[SearchForm, Query()]) -> Json:
    matches = [
        {
            "person": each.person.id,
            "name": each.person.name,
            "score": round(each.score, 4),
            "likely": each.likely,
            "closest": each.sighting.id,
            "sightings": [describe_with_person(sighting) for sighting in each.person.sightings],
        }
        for each in answer(served, asked)
    ]
    return {"matches": matches}


@router.get("/decisions")
def history(served: CurrentRun, limit: Count = 100, skip: Count = 0) -> Json:
    with read_run(served.folder) as store:
        return {"decisions": describe_decisions(store, decisions.history(store, limit, skip))}


@router.post("/confirm")
def confirm(
    served: CurrentRun, tracklet: BodyId, others: Annotated[list[Id], Body(min_length=1, max_length=100)]
) -> Json:
    return _decide(served, decisions.confirm, tracklet, *others)


@router.post("/reject")
def reject(served: CurrentRun, tracklet: BodyId, other: BodyId) -> Json:
    return _decide(served, decisions.reject, tracklet, other)


@router.post("/merge")
def merge(served: CurrentRun, person: BodyId, other: BodyId) -> Json:
    return _decide(served, decisions.merge, person, other)


@router.post("/split")
def split(served: CurrentRun, tracklet: BodyId, reference: OptionalBodyId = None) -> Json:
    made = _decide(served, decisions.split, tracklet, reference)
    with read_run(served.folder) as store:
        person, sighting = read_sighting(store, tracklet)
    return made | {"with": [each.id for each in person.sightings if each is not sighting]}


@router.post("/name")
def name(served: CurrentRun, person: BodyId, name: Annotated[str, Body(max_length=decisions.LONGEST_NAME)]) -> Json:
    return _decide(served, decisions.name, person, name)


@router.post("/undo")
def undo(served: CurrentRun, decision: OptionalBodyId = None) -> Json:
    return _decide(served, decisions.undo, decision)


def _decide(served: ServedRun, decide: Callable[..., decisions.Decision | None], *arguments: object) -> Json:
    with open_store(served.folder, decide=True) as store:
        decision = decide(store, *arguments)
        return {"decisions": describe_decisions(store, [decision] if decision else [])}


def _person(person: Person) -> Json:
    sightings = [describe_with_person(each) for each in person.sightings]
    names = {"name": person.name, "names": person.names}
    return {"id": person.id, **names, "former_ids": person.former_ids, "sightings": sightings}


def _link(link: Match) -> Json:
    undecided = "confident" if link.confident else "possible" if link.score >= POSSIBLE else "long shot"
    return {
        "sightings": [describe_with_person(link.first), describe_with_person(link.second)],
        "outcome": "confirmed" if link.decided else undecided,
        "score": round(link.score, 4),
        "reasons": link.reasons,
    }
