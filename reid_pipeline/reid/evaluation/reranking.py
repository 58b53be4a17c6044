"""k-reciprocal re-ranking (Zhong et al. 2017) in sparse form: no all-pairs matrix is ever held."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from reid_pipeline.core.records import Floats
from reid_pipeline.reid.evaluation.metrics import distance_rows


def reranked_distance_rows(
    queries: Floats, gallery: Floats, k1: int = 20, k2: int = 6, original_weight: float = 0.3
) -> Iterator[Floats]:
    """Like `distance_rows`, but mostly the Jaccard distance between the two samples' neighbourhoods."""
    pooled = np.concatenate((queries, gallery))
    nearest, farthest = _neighbours(pooled, max(k1 + 1, k2))
    encodings = _encode(pooled, _expanded_neighbourhoods(nearest, k1), farthest)
    encodings = (_membership(nearest[:, :k2]) @ encodings / nearest[:, :k2].shape[1]).tocsr()
    by_member = encodings[len(queries) :].T.tocsr()
    for query, distances in enumerate(distance_rows(queries, gallery)):
        span = slice(*encodings.indptr[query : query + 2])
        sharers = by_member[encodings.indices[span]]
        overlaps = np.minimum(sharers.data, np.repeat(encodings.data[span], np.diff(sharers.indptr)))
        shared = np.bincount(sharers.indices, overlaps, minlength=len(gallery))
        jaccard = 1 - shared / (2 - shared)
        yield ((1 - original_weight) * jaccard + original_weight * distances / farthest[query]).astype(np.float32)


def _neighbours(pooled: Floats, count: int) -> tuple[NDArray[np.int64], Floats]:
    """Each sample's nearest samples in order, itself first, and its distance to the farthest."""
    count = min(count, len(pooled))
    nearest = np.empty((len(pooled), count), np.int64)
    farthest = np.empty(len(pooled), np.float32)
    for sample, row in enumerate(distance_rows(pooled, pooled)):
        farthest[sample] = max(row.max(), 1e-12)
        row[sample] = -np.inf  # Even among duplicates.
        closest = np.argpartition(row, count - 1)[:count]
        nearest[sample] = closest[np.argsort(row[closest])]
    return nearest, farthest


def _membership(members: NDArray[np.int64]) -> csr_array:
    """A square matrix with ones in the given columns of each row."""
    samples, count = members.shape
    ones = np.ones(members.size, np.float32)
    return csr_array((ones, members.flatten(), np.arange(samples + 1) * count), shape=(samples, samples))


def _reciprocal(nearest: NDArray[np.int64], k: int) -> csr_array:
    forward = _membership(nearest[:, : k + 1])
    return forward.multiply(forward.T).tocsr()


def _expanded_neighbourhoods(nearest: NDArray[np.int64], k1: int) -> csr_array:
    """Mutual neighbours, plus each one's own smaller set when over two thirds of that is among them already."""
    wide, narrow = _reciprocal(nearest, k1), _reciprocal(nearest, round(k1 / 2))
    accepted = (wide @ narrow.T).multiply(wide).tocsr()
    accepted.data = (3 * accepted.data > 2 * narrow.sum(axis=1)[accepted.indices]).astype(np.float32)
    accepted.eliminate_zeros()
    return (wide + accepted @ narrow).tocsr()


def _encode(pooled: Floats, neighbourhoods: csr_array, farthest: Floats) -> csr_array:
    """Weigh each neighbourhood's members by their closeness, to a sum of one."""
    encodings = neighbourhoods.copy()
    for sample, embedding in enumerate(pooled):
        span = slice(*encodings.indptr[sample : sample + 2])
        offsets = pooled[encodings.indices[span]] - embedding
        weights = np.exp(-np.einsum("ij,ij->i", offsets, offsets) / farthest[sample])
        encodings.data[span] = weights / weights.sum()
    return encodings
