"""Arithmetic on vectors, and on boxes (N, 4) given as x0, y0, x1, y1."""

import numpy as np

from reid_pipeline.records import Floats


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def areas(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(first: Floats, second: Floats) -> Floats:
    """Shared area of every pair, (N, M)."""
    a, b = first[:, None], second[None]
    sides = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0)
    return sides[..., 0] * sides[..., 1]


def ious(first: Floats, second: Floats) -> Floats:
    shared = intersections(first, second)
    return shared / (areas(first)[:, None] + areas(second)[None] - shared + 1e-9)


def to_centre_size(boxes: Floats) -> Floats:
    return np.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], -1)


def to_corners(boxes: Floats) -> Floats:
    return np.concatenate([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)
