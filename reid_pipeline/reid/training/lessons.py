"""What teachers say of each training picture. It is worked out once and stored, so that epochs need no teacher."""

from collections.abc import Sequence

import numpy as np

from reid_pipeline.core.geometry import unit
from reid_pipeline.core.records import Floats
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.reid.evaluation.embedding import embed_crops
from reid_pipeline.reid.training.stored_outputs import StoredOutputs

PICTURES_TO_KNOW_A_CAMERA = 50
PERSON_SHARE = 0.4
"""How far each picture's target is moved to the mean of its person, which shows more than one view can."""
STEADY_DIRECTIONS = 2.0
"""Directions that change less than this many times the mean are all but left alone."""


def teacher_outputs(teacher: str, samples: Sequence[Sample], stored: StoredOutputs, device: str) -> Floats:
    """Unit vectors (N, D)."""
    embedder = Embedder(teacher, device)

    def embed(some: Sequence[Sample]) -> np.ndarray:
        return unit(embed_crops(embedder, [each.crops[0] for each in some], infrared=False)).astype(np.float16)

    return stored.of(samples, embed, embedder.record.fingerprint, embedder.record.name).astype(np.float32)


def joined_targets(outputs: Sequence[Floats], samples: Sequence[Sample], width: int) -> Floats:
    """Unit vectors (N, width) in which every teacher counts alike, and a camera's own look counts for nothing."""
    sites, cameras, people = (
        np.unique([(each.site, getattr(each, name)) for each in samples], axis=0, return_inverse=True)[1]
        for name in ("site", "camera", "person")
    )
    centred = [each - _means(each, sites) for each in outputs]
    centred = [each - _means(each, cameras, PICTURES_TO_KNOW_A_CAMERA) for each in centred]
    joined = unit(np.hstack([unit(_steadied(each, people)) for each in centred]))
    joined += PERSON_SHARE * (_means(joined, people) - joined)
    strongest = np.linalg.eigh(joined.T @ joined).eigenvectors[:, ::-1][:, :width]
    return unit(np.pad(joined @ strongest, ((0, 0), (0, width - strongest.shape[1]))))


def _steadied(vectors: Floats, people: np.ndarray) -> Floats:
    """Shrink the directions in which one person's pictures differ, such as pose."""
    changes = vectors - _means(vectors, people)
    variances, directions = np.linalg.eigh(changes.T @ changes / len(changes))
    return vectors @ (directions / np.sqrt(variances.clip(0) + STEADY_DIRECTIONS * variances.mean() + 1e-12))


def _means(vectors: Floats, groups: np.ndarray, doubt: int = 0) -> Floats:
    """For each row, the mean of its group, shrunk as if the group had `doubt` further rows of zeros."""
    sums = np.zeros((groups.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, groups, vectors)
    return (sums / (np.bincount(groups)[:, None] + doubt).astype(np.float32))[groups]
