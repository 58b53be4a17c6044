"""The pages."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, PackageLoader

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery.decisions import LONGEST_NAME, history
from reid_pipeline.gallery.listing import count_decisions, count_stills
from reid_pipeline.gallery.results import read_stills, resolve_person
from reid_pipeline.gallery.sightings import longest, read_labelled_sightings, read_sighting, read_sightings
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.without_expired import read_run
from reid_pipeline.reports.case import write_case_report
from reid_pipeline.reports.html import route, templates
from reid_pipeline.review import people
from reid_pipeline.review.clips import picture_address
from reid_pipeline.review.lanes import Lanes
from reid_pipeline.review.queue import Queue
from reid_pipeline.review.searching import SearchForm, answer
from reid_pipeline.review.served_run import Count, CurrentRun, Id, Seconds

SIGHTINGS_PER_DECISION = 6
LINKS_AHEAD = 6

router = APIRouter()
_templates = templates().overlay(
    loader=ChoiceLoader([PackageLoader("reid_pipeline.review"), PackageLoader("reid_pipeline.reports")])
)
_templates.globals.update(route=route, longest=longest, PAGE=people.PAGE, LONGEST_NAME=LONGEST_NAME)


def render(request: Request, page: str, store: Store | None = None, status: int = 200, **values: Any) -> HTMLResponse:
    def here(**changes: Any) -> str:
        url = request.url.include_query_params(**changes)
        return f"{url.path}?{url.query}"

    values |= {"page": page, "served": request.app.state.served, "root": request.scope["root_path"], "here": here}
    if store:
        values |= {"pictures": partial(people.crops_of, store), "site": store.site, "latest": history(store, 1)}
    text = _templates.get_template(f"{page}.page.html").render({"site": None, "latest": [], **values})
    return HTMLResponse(text.encode(errors="replace"), status)


@router.get("/")
def everyone(request: Request, served: CurrentRun, listing: Annotated[people.Listing, Query()]) -> HTMLResponse:
    with read_run(served.folder) as store:
        results, total = people.list_people(store, listing)
        confirmed = {link.first.person for link in results.links if link.decided}
        counts: dict[str, Any] = {"total": total, "stills": count_stills(store)}
        return render(request, "people", store, listing=listing, results=results, confirmed=confirmed, **counts)


@router.get("/stills")
def stills(request: Request, served: CurrentRun) -> HTMLResponse:
    with read_run(served.folder) as store:
        return render(request, "stills", store, stills=read_stills(store))


@router.get("/people/{id}")
def person(request: Request, served: CurrentRun, id: Id, reference: Id | None = None, skip: Count = 0) -> HTMLResponse:
    with read_run(served.folder) as store:
        found, confirmation = people.read_person(store, id)
        chosen = people.reference_sighting(found, confirmation, reference)
        best_link = {end.id: link for link in confirmation.proposed for end in (link.first, link.second)}
        return render(
            request,
            "person",
            store,
            person=found,
            reference=chosen,
            others=[sighting for sighting in found.sightings if sighting is not chosen],
            skip=skip,
            confirmed={sighting.id for group in confirmation.groups for sighting in group},
            tied=people.confirmed_with(chosen, confirmation),
            best_link=best_link,
            possible=len(Queue(store, person=found.id)),
            lanes=Lanes.around(served.overview(store), found.sightings),
        )


@router.get("/people/{id}/report")
def case_report(served: CurrentRun, id: Id) -> HTMLResponse:
    with read_run(served.folder) as store, TemporaryDirectory() as scratch:
        key, path = resolve_person(store, id), Path(scratch) / "case.html"
        write_case_report(store, key, path)
        return HTMLResponse(path.read_bytes(), headers={"Content-Disposition": f'inline; filename="person-{key}.html"'})


@router.get("/timeline")
def timeline(request: Request, served: CurrentRun, from_s: Seconds = 0, until_s: Seconds | None = None) -> HTMLResponse:
    with read_run(served.folder) as store:
        overview = served.overview(store)
        lanes = Lanes.of_everyone(store, overview, from_s, until_s)
        return render(request, "timeline", store, lanes=lanes, footage=overview.footage, axis=overview.timeline)


@router.get("/queue")
def queue(request: Request, served: CurrentRun, skip: Count = 0, person: Id | None = None) -> HTMLResponse:
    with read_run(served.folder) as store:
        person = person and resolve_person(store, person)
        waiting = Queue(store, served.long_shots, person)
        skip = skip if skip < len(waiting) else 0
        links, progress = waiting.questions(skip, 1 + LINKS_AHEAD), None if person else waiting.progress()
        ends = (links[0].first, links[0].second) if links else ()
        sides = [read_sighting(store, sighting.tracklets[0]) for sighting in ends]
        return render(
            request,
            "queue",
            store,
            links=links,
            total=len(waiting),
            skip=skip,
            sides=sides,
            only=person,
            progress=progress,
        )


@router.get("/compare")
def compare(request: Request, served: CurrentRun, person: Id, other: str) -> HTMLResponse:
    with read_run(served.folder) as store:
        pair = [people.read_person(store, each)[0] for each in (person, other)]
        if pair[0].id == pair[1].id:
            raise ReidError(f"both are person {pair[0].id}")
        return render(request, "compare", store, sides=[(each, longest(each)) for each in pair])


@router.get("/photos/{id}")
def photo(request: Request, served: CurrentRun, id: str) -> HTMLResponse:
    found = served.photos.get(id)
    with read_run(served.folder) as store:
        return render(request, "photo", store, photo=found, picture=picture_address(found.pixels))


@router.get("/search")
def search(request: Request, served: CurrentRun, asked: Annotated[SearchForm, Query()]) -> HTMLResponse:
    found = answer(served, asked) if asked.photo or asked.person or asked.tracklet else None
    crop = picture_address(served.photos.get(asked.photo).cut(asked.box)) if asked.photo else None
    with read_run(served.folder) as store:
        subject = None
        if asked.tracklet:
            subject = read_sightings(store, [asked.tracklet]).get(asked.tracklet)
        elif asked.person:
            one, confirmation = people.read_person(store, asked.person)
            subject = one, people.reference_sighting(one, confirmation, None)
        return render(request, "search", store, asked=asked, found=found, crop=crop, subject=subject)


@router.get("/decisions")
def decisions(request: Request, served: CurrentRun, skip: Count = 0) -> HTMLResponse:
    with read_run(served.folder) as store:
        listed = history(store, people.PAGE, skip)
        sightings = read_labelled_sightings(store, {label for each in listed for label in each.sightings})
        counts: dict[str, Any] = {"skip": skip, "total": count_decisions(store), "most_shown": SIGHTINGS_PER_DECISION}
        return render(request, "decisions", store, decisions=listed, sightings=sightings, **counts)


@router.get("/wall")
def wall(request: Request, served: CurrentRun) -> HTMLResponse:
    with read_run(served.folder) as store:
        return render(request, "wall", store)
