"""Write labelled people in Market-1501's layout, with a table of where each label came from."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from reid_pipeline.gallery.crops import read_crops
from reid_pipeline.gallery.store import Store
from reid_pipeline.learning.dataset_labels import LEAST_QUALITY
from reid_pipeline.learning.dataset_people import LabelledPerson
from reid_pipeline.reid.datasets.image import GALLERY, QUERY, TRAIN, market_name
from reid_pipeline.reports.tables import write_table

LABELS = "labels.csv"
MARKET_CAMERAS, MARKET_PEOPLE = 6, 1501


class Row(NamedTuple):
    file: str
    person: int
    camera: int
    tracklet: int
    label: str
    camera_name: str
    run_person: int
    infrared: int
    quality: float


def write_files(
    store: Store, train: Sequence[LabelledPerson], test: Sequence[LabelledPerson], cameras: Sequence[str], folder: Path
) -> list[Row]:
    folder.mkdir(0o700)
    for part in (TRAIN, QUERY, GALLERY):
        (folder / part).mkdir()
    rows: list[Row] = []
    tracklet_numbers = count(1)
    # From 1, because Market's person 0 is "nobody".
    for number, person in enumerate([*train, *test], 1):
        part = TRAIN if number <= len(train) else GALLERY
        own = list(_write_person(store, person, number, tracklet_numbers, cameras, folder / part))
        rows += own
        if part == GALLERY and person.crosses_cameras:
            rows += _write_queries(own, folder)
    write_table(folder / LABELS, Row._fields, rows)
    return rows


def _write_person(
    store: Store, person: LabelledPerson, number: int, numbers: Iterator[int], cameras: Sequence[str], folder: Path
) -> Iterator[Row]:
    for tracklet, serial in zip(person.tracklets, numbers, strict=False):
        camera, label = cameras.index(tracklet.camera) + 1, "confirmed" if tracklet.confirmed else "proposed"
        clear = [crop for crop in read_crops(store, [tracklet.id]) if crop.quality >= LEAST_QUALITY]
        for position, crop in enumerate(clear):
            crop.pixels()  # Refuse a damaged one now, and not in the middle of training.
            name = market_name(number, camera, serial, position)
            (folder / name).write_bytes(crop.jpeg)
            origin = tracklet.camera, person.id, int(tracklet.infrared), round(crop.quality, 2)
            yield Row(f"{folder.name}/{name}", number, camera, serial, label, *origin)


def _write_queries(own: list[Row], folder: Path) -> Iterator[Row]:
    """One for each camera. It stays in the gallery too: scoring ignores matches in a query's own camera."""
    best = {row.camera: row for row in sorted(own, key=lambda row: (row.label == "confirmed", row.quality))}
    for _, row in sorted(best.items()):
        copy = row._replace(file=row.file.replace(GALLERY, QUERY))
        (folder / copy.file).write_bytes((folder / row.file).read_bytes())
        yield copy


def foreign_limits(people: int, cameras: int, folder: Path) -> Iterator[str]:
    """What would stop the Market-1501 readers of Torchreid and FastReID."""
    readers = "Torchreid's and FastReID's Market-1501 readers"
    if cameras > MARKET_CAMERAS:
        yield f"{readers} take {MARKET_CAMERAS} cameras, and this has {cameras}: for them, choose some with --camera."
    if people > MARKET_PEOPLE:
        yield f"{readers} take {MARKET_PEOPLE} people, and this has {people}: for them, give --most-people."
    if found := re.search(r"[-\d]+_c\d", str(folder)):
        yield f"{readers} would take '{found[0]}' in the folder's path for a person and camera: for them, move it."
