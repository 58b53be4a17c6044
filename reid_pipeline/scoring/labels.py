"""Read labels in MOTChallenge format."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.file_names import file_stem
from reid_pipeline.core.records import Floats
from reid_pipeline.scoring.classes import read_classes

COLUMNS = 10


@dataclass(frozen=True)
class Labels:
    """Of one camera."""

    boxes: Floats
    """Rows of frame, id, x, y, width, height, of every class."""
    is_scored: np.ndarray
    is_distractor: np.ndarray
    """Whether it is something like a person, such as a reflection, which it is no mistake to find or to miss."""

    @property
    def people(self) -> Floats:
        return self.boxes[self.is_scored]


def read_labels(folder: Path, cameras: list[str]) -> dict[str, Floats]:
    """Rows of frame, id, x, y, width, height of the people to find, for each camera that has a file."""
    return {camera: labels.people for camera, labels in read_all_labels(folder, cameras).items()}


def read_all_labels(folder: Path, cameras: list[str]) -> dict[str, Labels]:
    if not folder.is_dir():
        raise ReidError(f"{folder} is not a folder")
    labels = {}
    for camera in cameras:
        stem = file_stem(camera)
        names = (f"{stem}.gt.txt", f"{stem}.txt", f"{stem}/gt/gt.txt")
        if path := next((folder / name for name in names if (folder / name).is_file()), None):
            labels[camera] = _read(path)
    if not labels:
        raise ReidError(f"{folder} has no labels for this run's cameras, such as {file_stem(cameras[0])}.gt.txt")
    return labels


def _read(path: Path) -> Labels:
    lines = enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1)
    rows = {number: _row(line, f"{path}, line {number}") for number, line in lines if line.replace(",", " ").split()}
    table = np.array(list(rows.values())).reshape(-1, COLUMNS)
    is_person, is_distractor = read_classes(table[:, 7:], path)
    is_scored = is_person & (table[:, 6] != 0)  # MOTChallenge's mark for a box that is not to be scored.
    taken = set()
    for (number, (frame, person, *_)), scored in zip(rows.items(), is_scored, strict=True):
        if scored:
            if (frame, person) in taken:
                raise ReidError(f"{path}, line {number}: id {person:.0f} has two boxes in frame {frame:.0f}")
            taken.add((frame, person))
    return Labels(table[:, :6], is_scored, is_distractor)


def _row(line: str, place: str) -> list[float]:
    """Missing values are -1, as MOTChallenge writes them."""
    values = [_number(cell) for cell in line.replace(",", " ").split()[:COLUMNS]]
    frame, person, _, _, width, height, *_ = row = values + [-1.0] * (COLUMNS - len(values))
    if not (all(map(math.isfinite, row[:7])) and frame >= 1 and frame % 1 == person % 1 == 0 <= min(width, height)):
        raise ReidError(f"{place}: expected frame (from 1), id, x, y, width, height, not {line[:60]!r}")
    return row


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
