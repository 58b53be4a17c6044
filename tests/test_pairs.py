import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reid_pipeline.appearance import neighbours
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.pairs import best_of_each, overlapping

INTERVALS = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 4)), max_size=8)


@given(INTERVALS, INTERVALS)
def test_overlapping_finds_each_pair_once(first, second):
    arrays = [np.array(each, float).reshape(-1, 2).cumsum(1).T for each in (first, second)]
    expected = [
        (i, j) for i, (a, m) in enumerate(first) for j, (b, n) in enumerate(second) if a <= b + n and b <= a + m
    ]
    assert sorted(zip(*overlapping(*arrays), strict=True)) == expected


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-2, 2)), min_size=1))
def test_best_of_each_takes_the_first_highest(rows):
    labels, scores = np.array(rows).T
    expected = [max(np.flatnonzero(labels == label), key=scores.__getitem__) for label in np.unique(labels)]
    assert best_of_each(labels, scores).tolist() == expected


def test_the_split_index_finds_nearly_the_exact_neighbours(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = unit(np.repeat(rng.normal(size=(1500, 32)), 4, 0) + 0.3 * rng.normal(size=(6000, 32)))
    monkeypatch.setattr(neighbours, "EXACT_UP_TO", 1000)
    found = neighbours.nearest_neighbours(vectors, 4)
    assert (found // 4 == np.arange(6000)[:, None] // 4).mean() > 0.97
