"""Nearest neighbours among unit vectors."""

import faiss
import numpy as np

from reid_pipeline.records import Floats, Ints


def nearest_neighbours(vectors: Floats, count: int) -> Ints:
    """For each vector, the rows of the most similar ones, itself among them."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return index.search(vectors, min(count, len(vectors)))[1]
