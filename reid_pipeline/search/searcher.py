"""Answer searches of one run, for as long as it is open."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sqlalchemy import func, select

from reid_pipeline.errors import ReidError
from reid_pipeline.gallery import audit, schema
from reid_pipeline.gallery.decisions import ruled_out
from reid_pipeline.gallery.results import resolve_person
from reid_pipeline.gallery.store import Store, open_store
from reid_pipeline.records import Ints, Pixels
from reid_pipeline.search.filters import Filters
from reid_pipeline.search.index import Index, current_index
from reid_pipeline.search.models import RunModels, embed_person
from reid_pipeline.search.photos import Box, decode_photo, find_people
from reid_pipeline.search.ranking import LIKELY, Hit, Query, pooled, rank

__all__ = ["LIKELY", "Filters", "Hit", "Searcher", "decode_photo"]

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

    def find_people(self, photo: Pixels) -> list[Box]:
        """From left to right. The whole picture if it is a crop already."""
        return find_people(photo, self._models.detector)

    def by_crops(self, crops: Sequence[Pixels], filters: Filters = EVERYWHERE) -> list[Hit]:
        """The crops all show one person."""
        embeddings, infrared = embed_person(self._models.embedder(), crops)
        hits = []
        with self._gallery() as (store, index):
            if index:
                query, rows = index.reference.photos(embeddings, infrared), index.rows
                admitted = filters.admit(store, rows)
                hits = rank(query, rows, _people(store, rows), admitted, _two_stream(store), filters.limit)
        return self._audited(hits, filters, photos=len(crops))

    def by_person(self, id: int | str, filters: Filters = EVERYWHERE) -> list[Hit]:
        """The other people who may be this one."""
        with self._gallery() as (store, index):
            id = resolve_person(store, id)
            assert index
            person = _people(store, index.rows)
            hits = _others(store, index.rows, person, person == id, filters)
        return self._audited(hits, filters, person=id)

    def by_tracklets(self, ids: Collection[int], filters: Filters = EVERYWHERE) -> list[Hit]:
        """First the people whom these tracklets belong to, with a score of 1, and then those who may be the same."""
        with self._gallery() as (store, index):
            if not index or not len(ids) or (chosen := np.isin(index.rows["id"], list(ids))).sum() < len(set(ids)):
                raise ReidError("this run has no such sighting")
            rows, person = index.rows, _people(store, index.rows)
            shown = np.flatnonzero(np.isin(person, person[chosen]) & (person > 0) & filters.admit(store, rows))
            own = {int(person[row]): int(rows["id"][row]) for row in sorted(shown, key=lambda row: bool(chosen[row]))}
            hits = [Hit(key, 1.0, tracklet) for key, tracklet in own.items()]
            hits += _others(store, rows, person, chosen, filters)
        return self._audited(hits[: filters.limit], filters, tracklets=list(map(int, ids)))

    @contextmanager
    def _gallery(self) -> Iterator[tuple[Store, Index | None]]:
        # One at a time, or a thread with an older view of the gallery would take the index for stale.
        with self._lock, open_store(self._folder) as store:
            self._index = current_index(store, self._index)
            yield store, self._index

    def _audited(self, hits: list[Hit], filters: Filters, **query: object) -> list[Hit]:
        where = {"cameras": list(filters.cameras), "since": filters.since, "until": filters.until}
        audit.record(self._folder, "search", **query, **where, found=[hit.person for hit in hits])
        return hits


def _others(store: Store, rows: np.ndarray, person: Ints, chosen: np.ndarray, filters: Filters) -> list[Hit]:
    own = set(person[chosen].tolist()) - {0}
    theirs = rows[chosen | np.isin(person, list(own))]
    near = np.flatnonzero(np.isin(rows["recording"], theirs["recording"]))
    recording, start_s, end_s = (rows[key][near] for key in ("recording", "start_s", "end_s"))
    excluded = own.union(*(ruled_out(store, each) for each in own))
    for each in theirs:
        shared_s = np.minimum(end_s, each["end_s"]) - np.maximum(start_s, each["start_s"])
        excluded.update(person[near[(recording == each["recording"]) & (shared_s > TOGETHER_S)]].tolist())
    query = Query(pooled(rows[chosen], np.zeros(chosen.sum(), int)))
    candidates = np.where(np.isin(person, list(excluded)), 0, person)
    return rank(query, rows, candidates, filters.admit(store, rows), _two_stream(store), filters.limit)


def _people(store: Store, rows: np.ndarray) -> Ints:
    """Each row's person, or 0. Read as two strings, which is several times quicker than as rows."""
    members = schema.members
    joined = select(func.group_concat(members.c.tracklet), func.group_concat(members.c.person))
    texts = store.db.execute(joined.where(members.c.person.is_not(None))).one()
    tracklets, people = (np.fromstring(text or "", int, sep=",") for text in texts)
    person = np.zeros(len(rows), int)
    person[np.searchsorted(rows["id"], tracklets)] = people
    return person


def _two_stream(store: Store) -> bool:
    return bool(store.fact("models")["embedder"]["two_stream"])
