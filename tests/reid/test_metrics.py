import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.geometry import unit
from reid_pipeline.reid.datasets.samples import Sample, Trial
from reid_pipeline.reid.evaluation import metrics
from reid_pipeline.reid.evaluation.metrics import distance_rows, score_trial
from reid_pipeline.reid.evaluation.reranking import reranked_distance_rows


def score_ranking(query, ranked, **protocol):
    """Scores one query against a gallery in rank order. Each is a (person, camera)."""
    trial = Trial([Sample((), *query)], [Sample((), *each) for each in ranked], **protocol)
    return score_trial(trial, [np.arange(len(ranked), dtype=np.float32)])


def test_matches_at_ranks_1_3_and_6():
    scores = score_ranking((1, 0), [(person, 1) for person in (1, 2, 1, 2, 2, 1, 2)])
    assert (scores["rank1"], scores["mAP"], scores["mINP"]) == pytest.approx((100, 72.22, 50), abs=0.01)


def test_only_the_same_person_in_the_same_camera_is_junk():
    assert score_ranking((1, 0), [(1, 0), (2, 0), (1, 1)])["mAP"] == 50


def test_sysu_ignores_a_camera_and_ranks_people():
    scores = score_ranking(
        (1, 3), [(1, 2), (5, 2), (2, 1), (2, 4), (2, 5), (1, 1)], ignored_camera={3: 2}, rank_people=True
    )
    assert (scores["rank1"], scores["rank3"], scores["mAP"]) == (0, 100, 25)


def test_queries_without_a_match_are_skipped():
    gallery = [Sample((), 1, 1)]
    rows = [np.zeros(1), np.zeros(1)]
    assert score_trial(Trial([Sample((), 1, 0), Sample((), 2, 0)], gallery), rows)["mAP"] == 100
    with pytest.raises(ReidError, match="nothing to score"):
        score_trial(Trial([Sample((), 1, 1), Sample((), 2, 0)], gallery), rows)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.integers(0, 6)), min_size=1, max_size=20))
def test_scores_equal_the_definition_with_ties_counted_against(entries):
    ranked = sorted((distance, person == 0) for person, camera, distance in entries if (person, camera) != (0, 0))
    ranks = np.flatnonzero([right for _, right in ranked]) + 1
    assume(len(ranks))
    trial = Trial([Sample((), 0, 0)], [Sample((), person, camera) for person, camera, _ in entries])
    scores = score_trial(trial, [np.array([distance for *_, distance in entries], np.float32)])
    assert scores["rank5"] == 100 * (ranks[0] <= 5)
    assert scores["mAP"] == pytest.approx(100 * np.mean([found / rank for found, rank in enumerate(ranks, 1)]))
    assert scores["mINP"] == pytest.approx(100 * len(ranks) / ranks[-1])


def test_distances_do_not_depend_on_the_chunks(monkeypatch):
    queries, gallery = np.split(np.random.default_rng(0).normal(size=(12, 4)), [7])
    monkeypatch.setattr(metrics, "CHUNK_DISTANCES", 15)
    assert np.allclose(list(distance_rows(queries, gallery)), cdist(queries, gallery, "sqeuclidean"))


def dense_reranking(queries, gallery, k1, k2):
    """The method as the paper states it, with whole matrices and sets."""
    pooled = np.concatenate((queries, gallery))
    distances = cdist(pooled, pooled, "sqeuclidean")
    distances /= distances.max(1, keepdims=True)
    order = distances.argsort(1)

    def mutual(i, k):
        return {j for j in order[i, : k + 1] if i in order[j, : k + 1]}

    encodings = np.zeros_like(distances)
    for i in range(len(pooled)):
        core = mutual(i, k1)
        candidates = [mutual(j, round(k1 / 2)) for j in core]
        members = list(core.union(*(each for each in candidates if 3 * len(each & core) > 2 * len(each))))
        encodings[i, members] = np.exp(-distances[i, members]) / np.exp(-distances[i, members]).sum()
    encodings = encodings[order[:, :k2]].mean(1)
    shared = np.minimum(encodings[:, None], encodings[None]).sum(2)
    return (0.7 * (1 - shared / (2 - shared)) + 0.3 * distances)[: len(queries), len(queries) :]


@given(st.integers(0, 1000), st.integers(3, 70), st.integers(1, 20), st.integers(1, 6))
def test_sparse_reranking_equals_the_dense_form(seed, count, k1, k2):
    queries, gallery = np.split(unit(np.random.default_rng(seed).normal(size=(count, 5))), [count // 3])
    sparse = list(reranked_distance_rows(queries, gallery, k1, k2))
    assert np.allclose(sparse, dense_reranking(queries, gallery, k1, k2), atol=1e-5)


def test_reranking_copes_with_identical_embeddings():
    same = np.ones((30, 4), np.float32) / 2
    assert np.isfinite(list(reranked_distance_rows(same[:5], same[5:]))).all()
