"""The report: one page that opens offline."""

from collections import defaultdict
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from reid_pipeline.gallery.results import Match, Person, Results
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.coverage import summarise_cameras
from reid_pipeline.reports.pictures import Pictures, jpeg_address
from reid_pipeline.reports.timeline import Timeline

CROPS_PER_SIGHTING = 4
CROPS_PER_PERSON = 16
"""Exceeded only to give every sighting one."""


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("reid_pipeline.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(length_of_time=length_of_time, position=position, clock=clock, jpeg_address=jpeg_address)
    return environment


def write_page(template: str, path: Path, **values: Any) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(templates().get_template(template).stream(**values))


def write_html(store: Store, results: Results, path: Path) -> None:
    links_of: dict[int | None, list[Match]] = defaultdict(list)
    for link in sorted(results.links, key=lambda link: link.score):
        if link.confident:
            links_of[link.first.person].append(link)
    page = (
        templates()
        .get_template("report.html")
        .stream(
            title=store.fact("title"),
            note=store.fact("note"),
            results=results,
            sightings=[sighting for person in results.people for sighting in person.sightings],
            matched=[person for person in results.people if len(person.cameras) > 1],
            unmatched=[person for person in results.people if len(person.cameras) == 1],
            links_of=links_of,
            possible=sorted((link for link in results.links if not link.confident), key=lambda link: -link.score),
            cameras=summarise_cameras(results),
            timeline=Timeline(results),
            pictures=Pictures(store),
            route=route,
            crops_each=lambda person: max(1, min(CROPS_PER_SIGHTING, CROPS_PER_PERSON // len(person.sightings))),
        )
    )
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(page)


def route(person: Person) -> tuple[list[str], bool]:
    """The cameras, and whether their order is known."""
    starts = [sighting.start for sighting in person.sightings if sighting.start]
    if len(starts) < len(person.sightings) or len({not start.tzinfo for start in starts}) > 1:
        return person.cameras, len(person.cameras) == 1
    return [camera for camera, _ in groupby(sighting.camera for sighting in person.sightings)], True


def length_of_time(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s".removesuffix(" 0 s") if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def position(seconds: float) -> str:
    """As a video player shows it."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def clock(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds")
