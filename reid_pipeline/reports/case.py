"""The case report: one person, on a page that prints, with what is needed to check it against the footage."""

import io
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from reid_pipeline.core.box_paths import box_at
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.observations import StoredRecording
from reid_pipeline.core.records import SourceHash
from reid_pipeline.gallery.links import possibly_linked_people
from reid_pipeline.gallery.results import Match, Person, Sighting, read_results, resolve_person
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.blur import only_person, sharp_share
from reid_pipeline.reports.boxes import Crowd
from reid_pipeline.reports.confirmation import confirmations
from reid_pipeline.reports.footage import current_hash, frames_of
from reid_pipeline.reports.html import route, write_page
from reid_pipeline.reports.outputs import exporting, refuse_overwriting
from reid_pipeline.reports.pictures import Picture, Pictures, jpeg_of
from reid_pipeline.reports.timeline import TimeAxis

CROPS_PER_SIGHTING = 5
SCENE_SIDE = 640
EVERY_FRAME = 240


@dataclass(frozen=True)
class Source:
    recording: StoredRecording
    now: SourceHash | None = None
    problem: str = ""


@dataclass(frozen=True)
class Exhibit:
    crops: list[tuple[float, bytes]]
    scene: tuple[float, bytes] | None
    """Offsets and JPEGs."""


def write_case_report(store: Store, person: int, path: Path) -> None:
    refuse_overwriting(path, "case", ".html")
    results = read_results(store, [resolve_person(store, person)])
    subject, pictures = results.people[0], Pictures(store, results.people[0])
    exhibits = {}
    for recording in results.recordings:
        crowd = Crowd(store, recording.id)
        for sighting in subject.sightings:
            if (sighting.camera, sighting.recording) == (recording.camera, recording.name):
                exhibits[sighting.id] = _exhibit(store, recording, sighting, crowd, pictures)
    with exporting(store, path, "case", subject.id) as draft:
        write_page(
            "case.html",
            draft,
            title=store.fact("title"),
            note=store.fact("note"),
            written=datetime.now(UTC),
            results=results,
            person=subject,
            route=route(subject),
            confirmation=confirmations(results)[subject.id],
            possible=_possible_links(store, subject),
            exhibits=exhibits,
            sources=[_source(store, recording) for recording in results.recordings],
            timeline=TimeAxis(results),
        )


def _exhibit(store: Store, recording: StoredRecording, sighting: Sighting, crowd: Crowd, pictures: Pictures) -> Exhibit:
    def clarity(picture: Picture) -> float:
        box = box_at(sighting.steps, picture.offset_s)
        return picture.quality * sharp_share(box, crowd.around(sighting, picture.offset_s)) ** 2

    chosen = pictures.of(sighting, CROPS_PER_SIGHTING, clarity)
    crops = []
    for picture in chosen:
        box, pixels = box_at(sighting.steps, picture.offset_s), np.array(Image.open(io.BytesIO(pictures.jpeg(picture))))
        shown = only_person(pixels, box, box, crowd.around(sighting, picture.offset_s))
        crops.append((picture.offset_s, jpeg_of(Image.fromarray(shown))))
    offset_s = max(chosen, key=clarity).offset_s
    with suppress(ReidError):  # The table of sources gives the cause.
        for frame in frames_of(store, recording, offset_s, offset_s + 0.1, EVERY_FRAME):
            box, view = box_at(sighting.steps, frame.offset_s), np.array([0, 0, *frame.size])
            image = Image.fromarray(only_person(frame.full, view, box, crowd.around(sighting, frame.offset_s)))
            image.thumbnail((SCENE_SIDE, SCENE_SIDE))
            ImageDraw.Draw(image).rectangle((box * image.width / frame.size[0]).tolist(), outline="white", width=2)
            return Exhibit(crops, (frame.offset_s, jpeg_of(image)))
    return Exhibit(crops, None)


def _source(store: Store, recording: StoredRecording) -> Source:
    try:
        return Source(recording, current_hash(store, recording))
    except ReidError as error:
        return Source(recording, problem=str(error))


def _possible_links(store: Store, person: Person) -> list[Match]:
    """The likeliest to each other person, with this person's sighting first."""
    people = {person.id} | possibly_linked_people(store, person.id)
    turned = [
        Match(near, far, False, link.score, link.reasons)
        for link in read_results(store, people).links
        for near, far in ((link.first, link.second), (link.second, link.first))
        if near.person == person.id != far.person
    ]
    turned.sort(key=lambda link: (link.second.person, -link.score))
    best = [next(group) for _, group in groupby(turned, lambda link: link.second.person)]
    return sorted(best, key=lambda link: -link.score)
