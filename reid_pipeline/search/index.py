"""Every tracklet's calibrated look, kept in `RUN/index`. All of it can be made again from the gallery.

It knows nothing of people, so linking and decisions never change it.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from reid_pipeline.appearance.reference import Reference
from reid_pipeline.core import pairs
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.gallery.index_files import (
    FOLDER,
    HEADER,
    BadIndexError,
    BusyIndexError,
    Columns,
    IndexFiles,
    column_types,
    delete_index,
    forget_removed,
    index_lock,
    is_live,
)
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklets import count_tracklets, tracklet_ids
from reid_pipeline.search.reference import fit_reference, is_outgrown, read_looks, read_sample

if TYPE_CHECKING:
    from reid_pipeline.search.codes import Scanner

log = logging.getLogger(__name__)

LEAST_SAVED = 2000
"""Fewer tracklets are indexed in memory, when they are searched."""
LEAST_COMPRESSED = 20_000
EXACT_UP_TO = 5000
"""Where filters leave no more rows than this, all are compared in full."""
RESCORED = 3
"""For each row that is wanted, this many are taken from the compressed scan and compared in full."""
CHUNK = 10_000
"""Tracklets in memory at once."""
_NO_CODEBOOK = np.zeros(0, np.float32)


class Index:
    def __init__(self, reference: Reference, codebook: Floats, fitted_on: int, files: IndexFiles | None = None) -> None:
        """`fitted_on` is how many tracklets there were when the reference was taken."""
        self.reference, self.fitted_on, self.files, self._codebook = reference, fitted_on, files, codebook
        self._widths = reference.basis.shape[1], len(codebook) // 2
        self._types = column_types(*self._widths)
        self._scanner: Scanner | None = None
        self._set_rows(files.rows if files else {name: np.zeros(0, each) for name, each in self._types.items()})

    @classmethod
    def load(cls, store: Store) -> "Index":
        files = IndexFiles(store.folder)
        return cls(Reference.of(files.header), files.header["codebook"], int(files.header["fitted_on"]), files)

    @classmethod
    def fit(cls, store: Store, count: int) -> "Index":
        """With no rows yet."""
        reference, codebook = fit_reference(store, read_sample(store)), _NO_CODEBOOK
        if count >= LEAST_COMPRESSED:
            from reid_pipeline.search.codes import fit_codebook

            codebook = fit_codebook(read_looks(store, reference, read_observations(store, ids=reference.sources)).sums)
        index = cls(reference, codebook, count)
        try:
            if count >= LEAST_SAVED:
                header = {"codebook": codebook, "fitted_on": count, **reference.arrays()}
                index.files = IndexFiles.create(store.folder, index._widths, header)
            elif (store.folder / FOLDER / HEADER).exists():
                delete_index(store.folder)
        except OSError as error:
            _warn_unsaved(store, error)
        return index

    @property
    def is_compressed(self) -> bool:
        return bool(len(self._codebook))

    def places(self, ids: Ints) -> Ints:
        if not pairs.among(ids, self.rows["id"]).all():
            raise BadIndexError
        return np.searchsorted(self.rows["id"], ids)

    def take(self, places: Ints) -> Columns:
        return {name: self.rows[name][places] for name in self._types if name != "vector"} | {
            "vector": self._vectors(places)
        }

    def nearest(self, vector: Floats, count: int, admitted: np.ndarray) -> Ints:
        """The places of the most alike admitted rows, best first. Fewer than `count` only if there are no more."""
        admitted = admitted & self.live
        if self.is_compressed and np.count_nonzero(admitted) > max(EXACT_UP_TO, RESCORED * count):
            places = np.sort(self._scanned().nearest(vector, RESCORED * count, admitted))
        else:
            places = np.flatnonzero(admitted)
        parts = np.split(places, range(1000, len(places), 1000))  # Each stays in the processor's cache.
        likeness = np.concatenate([np.vecdot(self._vectors(part), vector) for part in parts])
        return places[np.argsort(-likeness / self.rows["weight"][places], kind="stable")[:count]]

    def has_no_removed(self, store: Store) -> bool:
        """Ids only rise, so a count shows whether any was removed."""
        return count_tracklets(store) - count_tracklets(store, self.last_id) == self.count

    def is_of(self, store: Store) -> bool:
        """Whether the gallery gives the same last row again."""
        last = np.flatnonzero(self.live)[-1:]
        seen = read_observations(store, ids=self.rows["id"][last])
        if not len(seen):
            return not len(last)
        with suppress(ValueError):  # Embeddings of another width.
            return np.allclose(read_looks(store, self.reference, seen).sums, self._vectors(last), atol=1e-3)
        return False

    def extend(self, store: Store) -> None:
        """Add the tracklets that were stored since."""
        start = len(self.live)
        if self.files:
            try:
                for part in self._new_rows(store):
                    self.files.append(part)
            except OSError as error:
                _warn_unsaved(store, error)
                self._set_rows(self.files.rows)
                self.files = None
            else:
                if len(self.files.rows["id"]) > start:
                    self._set_rows(self.files.rows)
        if not self.files and (parts := list(self._new_rows(store))):
            self._set_rows({name: np.concatenate([each[name] for each in (self.rows, *parts)]) for name in self._types})
        if self._scanner and len(new := np.arange(start, len(self.live))):
            self._scanner.add(self._vectors(new), new)

    def _set_rows(self, rows: Columns) -> None:
        self.rows, self.live = rows, is_live(rows)
        self.count = int(np.count_nonzero(self.live))
        self.last_id = int(rows["id"][-1]) if len(self.live) else 0

    def _new_rows(self, store: Store) -> Iterator[Columns]:
        after_id = self.last_id
        while len(ids := tracklet_ids(store, after_id, CHUNK)):
            seen, after_id = read_observations(store, ids=ids), int(ids[-1])
            looks, order = read_looks(store, self.reference, seen), np.argsort(seen.ids)
            rows = {"id": seen.ids, "start_s": seen.start_s, "end_s": seen.end_s, "vector": looks.sums}
            rows["recording"] = np.array([each.id for each in seen.recordings])[seen.recording]
            rows |= {"weight": looks.weight, "neutral": looks.neutral, "infrared": looks.infrared}
            if self.is_compressed:
                from reid_pipeline.search.codes import encode

                rows["code"] = encode(self._codebook, looks.sums)
            yield {name: rows[name][order].astype(each.base) for name, each in self._types.items()}

    def _vectors(self, places: Ints) -> Floats:
        vectors = self.rows["vector"].take(places, 0)
        if self.files:
            self.files.check_vectors(places, vectors)
        return vectors

    def _scanned(self) -> "Scanner":
        from reid_pipeline.search.codes import Scanner

        if not self._scanner:
            self._scanner = Scanner(self._codebook, self.rows["code"][self.live], np.flatnonzero(self.live))
        return self._scanner


def refresh_index(store: Store) -> None:
    """Bring the saved index up to date, so that the next search need not. `store` is the gallery's writer."""
    if count_tracklets(store) >= LEAST_SAVED:
        with suppress(BusyIndexError), index_lock(store.folder, patient=False):
            current_index(store)


def current_index(store: Store, known: Index | None = None) -> Index | None:
    """`known` or the saved index, updated or rebuilt as the gallery requires. None if that is empty.

    The caller holds `index_lock`.
    """
    with suppress(BadIndexError):
        index = known if known and _still_serves(known, store) else _saved(store)
        if not is_outgrown(index.fitted_on, index.count + count_tracklets(store, index.last_id)):
            index.extend(store)
            return index
    return rebuilt_index(store)


def rebuilt_index(store: Store) -> Index | None:
    if not (count := count_tracklets(store)):
        return None
    index = Index.fit(store, count)
    index.extend(store)
    return index


def _still_serves(index: Index, store: Store) -> bool:
    if not index.files:
        return index.has_no_removed(store) and index.is_of(store)
    # A large gallery is not counted for each search: erasing changes the files, and no person has a removed tracklet.
    return index.files.is_unchanged() and (index.is_compressed or (index.has_no_removed(store) and index.is_of(store)))


def _saved(store: Store) -> Index:
    index = Index.load(store)
    if not index.has_no_removed(store):
        forget_removed(store)
        index = Index.load(store)
        if not index.has_no_removed(store):
            raise BadIndexError
    if not index.is_of(store):
        raise BadIndexError
    return index


def _warn_unsaved(store: Store, error: OSError) -> None:
    folder = store.folder / FOLDER
    log.warning("The search index cannot be saved in %s, so searches start slowly: %s", folder, error.strerror)
