"""Which rows of a MOTChallenge file show people, by its class column."""

from pathlib import Path

import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Floats
from reid_pipeline.detectors.base import PERSON_LABELS

NO_CLASS, PEDESTRIAN = -1, 1
DISTRACTORS = {2: "person_on_vehicle", 7: "static_person", 8: "distractor", 12: "reflection"}
"""TrackEval's, for MOT16 and MOT17."""
CLASS_NAMES = "labels.txt"
"""CVAT writes it beside gt.txt, and numbers the classes by its lines."""


def read_classes(columns: Floats, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row is a person, and whether it is a distractor. `columns` are the eighth to tenth of `path`."""
    classes = columns[:, 0]
    if not _has_classes(columns):
        return np.ones(len(classes), bool), np.zeros(len(classes), bool)
    if (classes == 0).any():
        raise ReidError(f"{path} has a class 0 in its eighth column: classes count from 1, which is a pedestrian")
    people, distractors = _meanings(path.with_name(CLASS_NAMES))
    is_person = np.isin(classes, [NO_CLASS, *people])
    return is_person, np.isin(classes, distractors) & ~is_person


def _has_classes(columns: Floats) -> bool:
    """MOT16 and later have a class and a visibility here. MOT15 has a position in the world, or -1."""
    classes, visibility, tenth = columns.T
    fits = (classes == classes.round()) & (classes >= NO_CLASS) & (visibility <= 1) & (tenth == -1)
    return bool(fits.all() and (classes >= PEDESTRIAN).any())


def _meanings(path: Path) -> tuple[list[int], list[int]]:
    """The classes of people, and those of distractors."""
    lines = path.read_text("utf-8-sig", "replace").strip().lower().splitlines() if path.is_file() else []
    names = {number: "_".join(line.split()) for number, line in enumerate(lines, 1)}
    people = [number for number, name in names.items() if name in PERSON_LABELS]
    if len(names) <= 1 or people == [PEDESTRIAN]:
        return [PEDESTRIAN], list(DISTRACTORS)
    if not people:
        raise ReidError(f"{path} has no class named 'person' or 'pedestrian': give that name to the class to score")
    return people, [number for number, name in names.items() if name in DISTRACTORS.values()]
