"""Arithmetic on vectors, and on boxes (N, 4) given as x0, y0, x1, y1."""

import numpy as np

from reid_pipeline.core.records import Floats

EDGE_SHARE = 0.01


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


def at_edge(boxes: Floats, size: np.ndarray) -> np.ndarray:
    """(N, 2): whether each box touches a side, and the top or bottom, of a frame of `size` (width, height)."""
    return (boxes[:, :2] < EDGE_SHARE * size) | (boxes[:, 2:] > (1 - EDGE_SHARE) * size)


def feet(boxes: Floats) -> Floats:
    return np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]])


def to_centre_size(boxes: Floats) -> Floats:
    return np.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], -1)


def to_corners(boxes: Floats) -> Floats:
    return np.concatenate([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1)


def inside(points: Floats, polygon: Floats) -> np.ndarray:
    """Whether each point (N, 2) lies in the polygon (M, 2): a ray from it then crosses an odd number of sides."""
    x, y = points.T
    odd = np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, 1, 0), strict=True):
        if y0 != y1:
            odd ^= ((y0 > y) != (y1 > y)) & (x < x0 + (x1 - x0) * (y - y0) / (y1 - y0))
    return odd
