"""Answer searches of one run, for as long as it is open."""

import threading
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from reid_pipeline.appearance.query import Query
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.pairs import among
from reid_pipeline.core.records import Floats, Ints, Pixels
from reid_pipeline.core.together import shared_time
from reid_pipeline.gallery import audit
from reid_pipeline.gallery.index_files import BadIndexError, Columns, index_lock
from reid_pipeline.gallery.member_lookup import count_people, people_among
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.person_lookup import ruled_out
from reid_pipeline.gallery.results import resolve_person
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.without_expired import read_run
from reid_pipeline.reports.current import keep_to_retention
from reid_pipeline.search.filters import Filters
from reid_pipeline.search.index import Index, current_index, rebuilt_index
from reid_pipeline.search.models import RunModels, embed_person
from reid_pipeline.search.people import nearest_people, places_of
from reid_pipeline.search.photos import Box, decode_photo, find_people
from reid_pipeline.search.ranking import LIKELY, Hit, pooled, rank

__all__ = ["LIKELY", "Filters", "Hit", "Searcher", "decode_photo"]

T = TypeVar("T")

EVERYWHERE = Filters()
TOGETHER_S = 1.0
"""Two tracks that share a view for longer are two people."""


class Searcher:
    """Safe to share between threads. Every search sees the gallery as it is then, and enters the audit log."""

    def __init__(
        self, run_folder: Path, embedder: str | Path | None = None, detector: str | Path | None = None
    ) -> None:
        self._folder = run_folder
        self._models = RunModels(run_folder, embedder, detector)
        self._lock = threading.Lock()
        self._index: Index | None = None
        self._indexed_with: str | None = None

    def find_people(self, photo: Pixels) -> list[Box]:
        """From left to right. The whole picture if it is a crop already."""
        return find_people(photo, self._models.detector)

    def by_crops(self, crops: Sequence[Pixels], filters: Filters = EVERYWHERE) -> list[Hit]:
        """The crops all show one person."""
        embedder = self._models.embedder()
        embedded = embed_person(embedder, crops)  # Before the search, so that others need not wait for it.

        def search(store: Store, index: Index | None) -> list[Hit]:
            own = self._models.embedder(store)  # The run may have moved to other weights since.
            return _like(store, index, *(embedded if own is embedder else embed_person(own, crops)), filters)

        return self._audited(self._answer(search), filters, photos=len(crops))

    def by_embeddings(self, embeddings: Floats, infrared: bool = False, filters: Filters = EVERYWHERE) -> list[Hit]:
        """What the run's embedder makes of one person's crops."""
        hits = self._answer(lambda store, index: _like(store, index, embeddings, infrared, filters))
        return self._audited(hits, filters, photos=len(embeddings))

    def by_person(self, id: int | str, filters: Filters = EVERYWHERE) -> list[Hit]:
        """The other people who may be this one."""

        def search(store: Store, index: Index | None) -> tuple[int, list[Hit]]:
            key = resolve_person(store, id)
            assert index
            return key, _others(store, index, places_of(store, index, [key])[0], filters.admit(store, index.rows))

        person, hits = self._answer(search)
        return self._audited(hits, filters, person=person)

    def by_tracklets(self, ids: Collection[int], filters: Filters = EVERYWHERE) -> list[Hit]:
        """First the people whom these tracklets belong to, with a score of 1, and then those who may be the same."""

        def search(store: Store, index: Index | None) -> list[Hit]:
            stored = np.sort(read_observations(store, ids=ids).ids)
            if not index or not len(ids) or len(stored) < len(set(ids)):
                raise ReidError("this run has no such sighting")
            chosen, admitted = index.places(stored), filters.admit(store, index.rows)
            places, person = places_of(store, index, people_among(store, stored))
            order = np.argsort(among(places, chosen), kind="stable")
            own = {int(person[i]): int(index.rows["id"][places[i]]) for i in order if admitted[places[i]]}
            return [Hit(key, 1.0, tracklet) for key, tracklet in own.items()] + _others(store, index, chosen, admitted)

        return self._audited(self._answer(search), filters, tracklets=list(map(int, ids)))

    def _answer(self, search: Callable[[Store, Index | None], T]) -> T:
        keep_to_retention(self._folder)
        with self._lock, index_lock(self._folder), read_run(self._folder) as store:
            known, self._index = self._index, None  # An update that fails halfway leaves nothing to trust.
            if (weights := store.fact("models")["embedder"]["fingerprint"]) != self._indexed_with:
                known, self._indexed_with = None, weights
            self._index = current_index(store, known)
            try:
                return search(store, self._index)
            except BadIndexError:  # Damage to a vector shows only when it is read.
                self._index = rebuilt_index(store)
                return search(store, self._index)

    def _audited(self, hits: list[Hit], filters: Filters, **query: object) -> list[Hit]:
        hits = hits[: filters.limit]
        where = {"cameras": list(filters.cameras), "since": filters.since, "until": filters.until}
        audit.record(self._folder, "search", **query, **where, found=[hit.person for hit in hits])
        return hits


def _like(store: Store, index: Index | None, embeddings: Floats, infrared: bool, filters: Filters) -> list[Hit]:
    if not index:
        return []
    if embeddings.shape[1] != (width := len(index.reference.basis)):
        raise ReidError(f"this run's embeddings have {width} numbers, not {embeddings.shape[1]}: use its embedder")
    return _ranked(store, index, index.reference.photos(embeddings, infrared), filters.admit(store, index.rows), set())


def _others(store: Store, index: Index, chosen: Ints, admitted: np.ndarray) -> list[Hit]:
    """Who else the rows at these places may show."""
    rows = index.rows
    own = people_among(store, rows["id"][chosen])
    theirs = np.union1d(chosen, places_of(store, index, own)[0])
    excluded = own.union(people_among(store, _seen_with(rows, theirs)), *(ruled_out(store, each) for each in own))
    query = Query(pooled(index.take(chosen), np.zeros(len(chosen), int)))
    return _ranked(store, index, query, admitted, excluded)


def _seen_with(rows: Columns, places: Ints) -> Ints:
    """The ids of the tracklets that shared a view with any of these."""
    near = np.flatnonzero(np.isin(rows["recording"], rows["recording"][places]))
    recording, start_s, end_s = (rows[key][near] for key in ("recording", "start_s", "end_s"))
    _, other, shared_s = shared_time(recording, start_s, end_s, np.searchsorted(near, places))
    return rows["id"][near[other[shared_s > TOGETHER_S]]]


def _ranked(store: Store, index: Index, query: Query, admitted: np.ndarray, excluded: set[int]) -> list[Hit]:
    vector = query.look.sums[0]
    shortlist = nearest_people(store, index, vector, admitted, excluded)
    if shortlist and not admitted.all():  # Look-alikes elsewhere still compete.
        shortlist += nearest_people(store, index, vector, index.live, excluded)
    places, person = places_of(store, index, shortlist)
    two_stream = bool(store.fact("models")["embedder"]["two_stream"])
    return rank(query, index.take(places), person, admitted[places], count_people(store) - len(excluded), two_stream)
