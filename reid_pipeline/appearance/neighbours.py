"""Nearest neighbours among unit vectors."""

import numpy as np

from reid_pipeline.core.records import Floats, Ints

FEW = 500
"""Sorting this many takes less time than importing FAISS."""
EXACT_UP_TO = 8_000
VECTORS_PER_LIST = 128
LISTS_SEARCHED = 12


def nearest_neighbours(vectors: Floats, count: int) -> Ints:
    """For each vector, the rows of the most similar ones, itself among them. Padded with -1.

    Large sets are split into lists of a fixed size, of which a few are searched, so that time grows with the size.
    """
    vectors = np.ascontiguousarray(vectors, np.float32)
    if len(vectors) <= FEW:
        return np.argsort(-vectors @ vectors.T, kind="stable")[:, :count]
    import faiss

    exact = faiss.IndexFlatIP(vectors.shape[1])
    index: faiss.Index = exact
    if len(vectors) > EXACT_UP_TO:
        lists = len(vectors) // VECTORS_PER_LIST
        index = faiss.IndexIVFFlat(exact, vectors.shape[1], lists, faiss.METRIC_INNER_PRODUCT)
        index.cp.max_points_per_centroid, index.cp.niter, index.nprobe = 40, 6, LISTS_SEARCHED
        index.train(vectors)
    index.add(vectors)
    return index.search(vectors, min(count, len(vectors)))[1]
