"""Read and write scenes. A scene is a folder that holds a <camera>.mp4 and a <camera>.gt.txt for each camera.

The labels are MOTChallenge rows, whose ids hold across cameras. Here they are arrays of frame (from 1), id, x, y,
width and height.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.geometry import ious
from reid_pipeline.runtime.weights import appearing_whole
from reid_pipeline.scoring.labels import read_labels

LEAST_IOU = 0.3
"""The default of `reid-pipeline score`."""
SCORE_HEADINGS = ["IDF1", "HOTA", "link precision", "link recall", "people true", "people found"]


def videos(scene: Path) -> list[Path]:
    if not (found := sorted(scene.glob("*.mp4"))):
        raise ReidError(f"{scene} is not a scene: it holds no <camera>.mp4")
    return found


def frames_and_rate(video: Path) -> tuple[int, float]:
    import av  # The peer is timed, and does not need it.

    with av.open(video) as container:
        return container.streams.video[0].frames, float(container.streams.video[0].average_rate or 25)


def footage_s(scene: Path) -> float:
    return sum(frames / fps for frames, fps in map(frames_and_rate, videos(scene)))


def labels_of(video: Path) -> np.ndarray:
    return read_labels(video.parent, [video.stem])[video.stem]


def people_in(scene: Path) -> set[int]:
    return {int(person) for video in videos(scene) for person in labels_of(video)[:, 1]}


def write_labels(rows: np.ndarray, video: Path) -> None:
    write_boxes(rows, video.with_suffix(".gt.txt"))


def write_boxes(rows: np.ndarray, path: Path) -> None:
    np.savetxt(path, rows, fmt="%d,%d,%.1f,%.1f,%.1f,%.1f,1,-1,-1,-1")


def made_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Use the folder if it is there. Otherwise fill it, so that it appears whole or not at all."""
    if not folder.exists():
        with appearing_whole(folder) as draft:
            draft.mkdir()
            fill(draft)
    return folder


def corners(rows: np.ndarray) -> np.ndarray:
    return np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])


def true_person(steps: np.ndarray, labels: np.ndarray, least_share: float = 0.5) -> int | None:
    """The label under most of a tracklet's or sighting's boxes, if more than this share of them lie on any label."""
    votes = Counter[int]()
    for step in steps:
        rows = labels[labels[:, 0] == step["frame"]]
        overlaps = ious(step["box"][None], corners(rows))[0]
        if overlaps.max(initial=0) >= LEAST_IOU:
            votes[int(rows[overlaps.argmax(), 1])] += 1
    return votes.most_common(1)[0][0] if votes.total() > least_share * len(steps) else None
