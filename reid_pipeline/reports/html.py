"""The report: one page that opens offline."""

from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from reid_pipeline.gallery.results import Person, Results, Sighting
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.confirmation import confirmations
from reid_pipeline.reports.coverage import summarise_cameras
from reid_pipeline.reports.pictures import Pictures, jpeg_address
from reid_pipeline.reports.timeline import TimeAxis

CROPS_PER_SIGHTING = 4
CROPS_PER_PERSON = 16
"""Exceeded only to give every sighting one."""
LARGE_SIGHTINGS = 1000
"""Past this, a sighting has one small crop, and the lists of people are folded."""
MOST_PICTURED_SIGHTINGS = 20_000
"""Past this, only a person's first sighting has a crop."""
PEOPLE_PER_FOLD = 100
MOST_LISTED = 200
"""Of possible links, and of glimpses, in a large report."""


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("reid_pipeline.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        length_of_time=length_of_time, position=position, clock=clock, jpeg_address=jpeg_address, label=label
    )
    return environment


def write_page(template: str, path: Path, **values: Any) -> None:
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(templates().get_template(template).stream(**values))


def write_html(store: Store, results: Results, path: Path) -> None:
    sightings, confirmation = (
        [sighting for person in results.people for sighting in person.sightings],
        confirmations(results),
    )
    large = len(sightings) > LARGE_SIGHTINGS

    def crops_for(person: Person, sighting: Sighting) -> int:
        if large and not confirmation[person.id].groups:
            return int(len(sightings) <= MOST_PICTURED_SIGHTINGS or sighting is person.sightings[0])
        return max(1, min(CROPS_PER_SIGHTING, CROPS_PER_PERSON // len(person.sightings)))

    unreviewed = [person for person in results.people if not confirmation[person.id].groups]
    write_page(
        "report.html",
        path,
        title=store.fact("title"),
        note=store.fact("note"),
        written=datetime.now(UTC),
        results=results,
        sightings=sightings,
        confirmations=confirmation,
        confirmed=[person for person in results.people if confirmation[person.id].groups],
        matched=[person for person in unreviewed if len(person.cameras) > 1],
        unmatched=[person for person in unreviewed if len(person.cameras) == 1],
        possible=sorted((link for link in results.links if not link.confident), key=lambda link: -link.score),
        cameras=summarise_cameras(results),
        timeline=TimeAxis(results),
        pictures=Pictures(store, small=large),
        route=route,
        crops_for=crops_for,
        fold=PEOPLE_PER_FOLD if large else None,
        most_listed=MOST_LISTED if large else None,
    )


def label(person: Person) -> str:
    return f"Person {person.id}" + (f", {' / '.join(person.names)}" if person.names else "")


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
