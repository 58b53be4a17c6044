"""Compare new tracklets with photos of people to look out for."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from reid_pipeline.appearance.query import Query
from reid_pipeline.appearance.reference import MOST_TRACKLETS, Reference
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Pixels
from reid_pipeline.detectors.base import Detector
from reid_pipeline.gallery import audit
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklets import last_tracklet_id
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.search.models import embed_person
from reid_pipeline.search.photos import cut, find_people, read_photo
from reid_pipeline.search.ranking import LIKELY
from reid_pipeline.search.reference import fit_reference, is_outgrown, read_looks

CROWD = 100
"""Before looks are compared, one passer-by in this many is taken to be a given person on the list."""


class WatchList:
    def __init__(
        self, store: Store, embedder: Embedder, detector: Detector, entries: Mapping[str, Sequence[Path]]
    ) -> None:
        """Each photo has to show exactly one person."""
        self._two_stream = embedder.record.two_stream
        self._embedded = {
            name: embed_person(embedder, [_only_person(path, detector) for path in paths])
            for name, paths in entries.items()
        }
        self._reference: Reference | None = None
        self._queries: dict[str, Query] = {}
        self._fitted_on = self._fitted_until = 0
        audit.record(store.folder, "watch", people=len(entries))

    def check(self, store: Store, tracklet_ids: Collection[int]) -> list[tuple[str, int, float]]:
        """The likely matches among these tracklets, as name, tracklet id and probability, likeliest first."""
        if not len(tracklet_ids) or not self._embedded:
            return []
        seen = read_observations(store, min(tracklet_ids) - 1)
        if not len(seen) or not len(seen := seen.only(np.isin(seen.ids, list(tracklet_ids)))):
            return []
        looks, found = read_looks(store, self._current_reference(store), seen), []
        for name, query in self._queries.items():
            scores = query.chances_one_by_one(looks, CROWD, self._two_stream)
            found += [(name, int(seen.ids[row]), float(scores[row])) for row in np.flatnonzero(scores >= LIKELY)]
        return sorted(found, key=lambda match: -match[2])

    def _current_reference(self, store: Store) -> Reference:
        """Of the latest tracklets, so that its cost stays flat and it follows the light."""
        last = last_tracklet_id(store)
        if not self._reference or is_outgrown(self._fitted_on, self._fitted_on + last - self._fitted_until):
            seen = read_observations(store, max(last - MOST_TRACKLETS, 0))
            self._reference, self._fitted_on, self._fitted_until = fit_reference(store, seen), len(seen), last
            self._queries = {name: self._reference.photos(*each) for name, each in self._embedded.items()}
        return self._reference


def _only_person(path: Path, detector: Detector) -> Pixels:
    photo = read_photo(path)
    boxes = find_people(photo, lambda: detector)
    if len(boxes) != 1:
        raise ReidError(f"{path} shows {len(boxes)} people: crop a watch list's photo to one")
    return cut(photo, boxes[0])
