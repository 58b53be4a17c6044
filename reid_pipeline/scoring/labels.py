"""Read labels in MOTChallenge format."""

from pathlib import Path

import numpy as np

from reid_pipeline.errors import ReidError
from reid_pipeline.file_names import file_stem
from reid_pipeline.records import Floats


def read_labels(folder: Path, cameras: list[str]) -> dict[str, Floats]:
    """Rows of frame, id, x, y, width, height for each camera that has a file."""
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


def _read(path: Path) -> Floats:
    rows, taken = [], set()
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not (cells := line.replace(",", " ").split()):
            continue
        try:
            frame, person, x, y, width, height, *rest = (float(cell) for cell in cells[:7])
            valid = frame >= 1 and frame % 1 == person % 1 == 0 and min(width, height) >= 0
        except ValueError:
            valid = False
        if not valid or not np.isfinite([x, y, width, height]).all():
            raise ReidError(
                f"{path}, line {number}: expected frame (from 1), id, x, y, width, height, not {line[:60]!r}"
            )
        if rest == [0]:  # MOTChallenge's mark for a box that is not to be scored.
            continue
        if (frame, person) in taken:
            raise ReidError(f"{path}, line {number}: id {person:.0f} has two boxes in frame {frame:.0f}")
        taken.add((frame, person))
        rows.append((frame, person, x, y, width, height))
    return np.array(rows).reshape(-1, 6)
