"""CMC, mAP and mINP, from distances that arrive a few queries at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Floats
from reid_pipeline.reid.datasets.samples import Sample, Trial

CHUNK_DISTANCES = 8_000_000
CMC_RANKS = (1, 3, 5, 10, 20)


def distance_rows(queries: Floats, gallery: Floats) -> Iterator[Floats]:
    """Each query's squared Euclidean distances to the gallery. Only a chunk of them is in memory at a time."""
    gallery_squares = np.einsum("ij,ij->i", gallery, gallery)
    rows = max(CHUNK_DISTANCES // len(gallery), 1)
    for start in range(0, len(queries), rows):
        chunk = queries[start : start + rows]
        distances = (-2 * chunk) @ gallery.T
        distances += gallery_squares
        distances += np.einsum("ij,ij->i", chunk, chunk)[:, None]
        yield from distances


class Judge:
    """Says which of a trial's gallery samples are right and wrong answers to a query. The rest are junk."""

    def __init__(self, trial: Trial) -> None:
        self.people = np.array([sample.person for sample in trial.gallery])
        self._cameras = np.array([sample.camera for sample in trial.gallery])
        self._ignored_camera = trial.ignored_camera

    def right_and_wrong(self, query: Sample) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        same_person = self.people == query.person
        right, wrong = same_person & (self._cameras != query.camera), ~same_person
        if query.camera in self._ignored_camera:
            counted = self._cameras != self._ignored_camera[query.camera]
            return right & counted, wrong & counted
        return right, wrong


def score_trial(trial: Trial, distances: Iterable[Floats]) -> dict[str, float]:
    """rank1 to rank20, mAP and mINP in percent, over the queries that have a right answer.

    A wrong answer that ties with a right one ranks before it, so the gallery's order never matters.
    """
    judge = Judge(trial)
    per_query: list[list[Any]] = []
    for query, row in zip(trial.queries, distances, strict=True):
        right, wrong = judge.right_and_wrong(query)
        if not right.any():
            continue
        matches = np.sort(row[right])
        # Only the wrong answers before the last match affect any score, and they are usually few.
        ahead = wrong & (row <= matches[-1])
        found = np.arange(1, len(matches) + 1)
        ranks = found + np.searchsorted(np.sort(row[ahead]), matches, side="right")
        first = 1 + len(np.unique(judge.people[ahead & (row <= matches[0])])) if trial.rank_people else ranks[0]
        per_query.append([*(first <= rank for rank in CMC_RANKS), np.mean(found / ranks), found[-1] / ranks[-1]])
    if not per_query:
        raise ReidError("no query's person is in the gallery under another camera, so there is nothing to score")
    names = [*(f"rank{rank}" for rank in CMC_RANKS), "mAP", "mINP"]
    return dict(zip(names, (100 * np.mean(per_query, axis=0)).tolist(), strict=True))
