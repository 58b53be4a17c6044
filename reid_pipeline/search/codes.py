"""Looks compressed to two bits a dimension, which FAISS scans in the processor's registers.

All codes are scanned, not only those of some clusters, so a filter cannot starve the search of candidates.
"""

import faiss
import numpy as np

from reid_pipeline.core.geometry import unit
from reid_pipeline.core.records import Floats, Ints

BITS, DIMENSIONS = 4, 2
"""Of each part of a code. FAISS's fast scan takes only parts of four bits."""
PADDED_TO = 16
"""Dimensions, so that a code is a whole number of 32-bit words."""


def fit_codebook(vectors: Floats) -> Floats:
    """(parts, 16, DIMENSIONS)."""
    vectors = _prepared(vectors)
    quantizer = faiss.ProductQuantizer(vectors.shape[1], vectors.shape[1] // DIMENSIONS, BITS)
    quantizer.cp.niter, quantizer.cp.min_points_per_centroid = 10, 1
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)  # Its thousands of tiny steps crawl if threads wait for each other on a busy machine.
    try:
        quantizer.train(vectors)
    finally:
        faiss.omp_set_num_threads(threads)
    return faiss.vector_to_array(quantizer.centroids).reshape(-1, 1 << BITS, DIMENSIONS)


def encode(codebook: Floats, vectors: Floats) -> np.ndarray:
    return _quantizer(codebook).compute_codes(_prepared(vectors))


class Scanner:
    def __init__(self, codebook: Floats, codes: np.ndarray, places: Ints) -> None:
        # An inverted file of one list, because the flat kind of fast scan takes no filter.
        quantizer = _quantizer(codebook)
        self._one_list = faiss.IndexFlatIP(quantizer.d)
        self._one_list.add(np.zeros((1, quantizer.d), np.float32))
        plain = faiss.IndexIVFPQ(self._one_list, quantizer.d, 1, quantizer.M, BITS, faiss.METRIC_INNER_PRODUCT)
        plain.pq, plain.by_residual, plain.is_trained = quantizer, False, True
        ids = places.astype(np.int64)  # Named, or FAISS 1.12's wrapper frees it before it is read.
        plain.add_sa_codes(codes, ids)
        self._packed = faiss.IndexIVFPQFastScan(plain)
        self._packed.orig_invlists = None  # It would point into `plain`, which is freed.

    def add(self, vectors: Floats, places: Ints) -> None:
        self._packed.add_with_ids(_prepared(vectors), places.astype(np.int64))

    def nearest(self, vector: Floats, count: int, admitted: np.ndarray) -> Ints:
        """The places of up to `count` admitted rows that seem most alike."""
        bitmap = np.packbits(admitted, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
        options = faiss.SearchParametersIVF()
        options.sel = selector  # Neither owns what it points to, so the names above must stay.
        places = self._packed.search(_prepared(vector[None]), count, params=options)[1]
        return places[places >= 0]


def _quantizer(codebook: Floats) -> faiss.ProductQuantizer:
    quantizer = faiss.ProductQuantizer(len(codebook) * DIMENSIONS, len(codebook), BITS)
    faiss.copy_array_to_vector(codebook.ravel(), quantizer.centroids)
    return quantizer


def _prepared(vectors: Floats) -> Floats:
    return np.pad(unit(vectors).astype(np.float32), ((0, 0), (0, -vectors.shape[1] % PADDED_TO)))
