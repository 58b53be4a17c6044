"""Work on many pairs of rows at once."""

import numpy as np

from reid_pipeline.core.records import Floats, Ints

_CHUNK = 4096


def ranges(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with starts[i] <= j < ends[i]."""
    counts = np.maximum(ends - starts, 0)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + np.repeat(starts - (np.cumsum(counts) - counts), counts)


def starting_between(starts: np.ndarray, earliest: np.ndarray, latest: np.ndarray) -> tuple[Ints, Ints]:
    """Every (i, j) with earliest[i] <= starts[j] <= latest[i]."""
    order = np.argsort(starts, kind="stable")
    owners, places = ranges(np.searchsorted(starts[order], earliest), np.searchsorted(starts[order], latest, "right"))
    return owners, order[places]


def overlapping(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Ints, Ints]:
    """Every (i, j) whose intervals, given as starts and ends, share a moment."""
    i, j = starting_between(second[0], *first)
    later_j, later_i = starting_between(first[0], np.nextafter(second[0], np.inf), second[1])
    return np.concatenate([i, later_i]), np.concatenate([j, later_j])


def keys_of(first: Ints, second: Ints) -> Ints:
    """One number for each unordered pair."""
    return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)


def rows_of(keys: Ints) -> tuple[Ints, Ints]:
    return keys >> 32, keys & 0xFFFFFFFF


def distinct(keys: Ints) -> Ints:
    """Sorted. Several times faster than numpy.unique, which hashes."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]


def among(keys: Ints, sorted_keys: Ints) -> np.ndarray:
    if not len(sorted_keys):
        return np.zeros(len(keys), bool)
    return sorted_keys[np.searchsorted(sorted_keys, keys).clip(max=len(sorted_keys) - 1)] == keys


def dots(vectors: Floats, first: Ints, second: Ints) -> Floats:
    """In chunks, so that the gathered rows stay in the processor's cache."""
    products = np.empty(len(first), np.float32)
    for start in range(0, len(first), _CHUNK):
        part = slice(start, start + _CHUNK)
        products[part] = np.vecdot(vectors[first[part]], vectors[second[part]])
    return products


def grouped(labels: Ints) -> dict[int, Ints]:
    """The rows that have each label, in rising order."""
    order = np.argsort(labels, kind="stable")
    values, starts = np.unique(labels[order], return_index=True)
    return dict(zip(values.tolist(), np.split(order, starts[1:]), strict=False))


def summed(values: Floats, labels: Ints) -> Floats:
    """The sum of the rows with each label that occurs, in rising order."""
    order = np.argsort(labels, kind="stable")
    return np.add.reduceat(values[order], np.flatnonzero(np.diff(labels[order], prepend=-1)))


def best_of_each(labels: Ints, scores: Floats) -> Ints:
    """For each label that occurs, in rising order, its row with the highest score. Ties go to the first."""
    if not len(labels):
        return np.zeros(0, int)
    highest, first = np.full(labels.max() + 1, -np.inf), np.full(labels.max() + 1, len(labels))
    np.maximum.at(highest, labels, scores.astype(float))
    rows = np.flatnonzero(scores == highest[labels])
    np.minimum.at(first, labels[rows], rows)
    return first[first < len(labels)]
