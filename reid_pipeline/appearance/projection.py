"""Reduce embeddings to the dimensions that a site uses, and damp those in which one person's crops differ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from reid_pipeline.core.geometry import unit
from reid_pipeline.core.records import USABLE_WEIGHT, Floats, Ints

WIDTH = 256
SAMPLE = 1500
"""The most tracklets whose crops are read."""
POSE_DAMPING = 200.0
POSE_PRIOR_CROPS = 20


@dataclass(frozen=True)
class Projection:
    basis: Floats
    """(D, at most WIDTH), orthonormal."""
    damping: Floats
    """Square. Shrinks pose, background and whatever else changes along a tracklet."""


def sample_rows(weight: Floats, count: int = SAMPLE) -> Ints:
    """Evenly spread rows: of all if they are few, else of those with usable crops."""
    usable = np.flatnonzero(weight >= USABLE_WEIGHT)
    rows = usable if len(weight) > count and len(usable) else np.arange(len(weight))
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), count)).astype(int)]


def fit_projection(weight: Floats, views_of: Callable[[Ints], Iterable[Floats]]) -> Projection:
    """From a sample of the tracklets with these weights. `views_of` gives the crops' embeddings of some rows."""
    sample = sample_rows(weight)
    views, weight = [unit(each) for each in views_of(sample)], weight[sample]
    crops = np.concatenate(views)
    if crops.shape[1] <= WIDTH:
        basis = np.eye(crops.shape[1], dtype=np.float32)
    elif len(crops) <= WIDTH:
        basis = np.linalg.qr(crops.T)[0]
    else:
        # A randomised range finder: nearly the principal subspace, at a fraction of the cost.
        mixed = crops.T @ np.random.default_rng(0).standard_normal((len(crops), WIDTH), np.float32)
        basis = np.linalg.qr(crops.T @ (crops @ mixed))[0]
    varied = [
        each - each.mean(0) for each, w in zip(views, weight, strict=True) if w >= USABLE_WEIGHT and len(each) > 1
    ]
    changes = np.concatenate([crops[:0], *varied]) @ basis
    variances, directions = np.linalg.eigh(changes.T @ changes)
    # The small constant keeps rounding noise between identical crops from counting as change.
    shares = variances.clip(0) / (variances.sum() + 0.01 * (len(changes) + 1))
    shares *= len(changes) / (len(changes) + POSE_PRIOR_CROPS)
    return Projection(basis, (directions / np.sqrt(1 + POSE_DAMPING * shares)).astype(np.float32))
