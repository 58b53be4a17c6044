"""What the server keeps between requests."""

import threading
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from pydantic import Field

from reid_pipeline.gallery.questions import Question
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.without_expired import read_run
from reid_pipeline.review.footage_overview import FootageOverview, read_overview
from reid_pipeline.review.photos import Photos
from reid_pipeline.search.searcher import Searcher

Id = Annotated[int, Field(ge=1, lt=2**62)]
Count = Annotated[int, Field(ge=0, lt=10**9)]
Seconds = Annotated[float, Field(ge=0, le=1e10)]


class ServedRun:
    def __init__(self, folder: Path, embedder: str | Path | None = None, detector: str | Path | None = None) -> None:
        self.folder = folder.resolve()
        with read_run(folder) as store:
            self.title: str = store.fact("title", self.folder.name)
            self.note: str = store.fact("note", "")
            self._overview = read_overview(store)
        self._lock = threading.Lock()
        self.searcher = Searcher(self.folder, embedder, detector)
        self.photos = Photos()
        self.long_shots: list[Question] = []
        """Not stored, since reports would show them as leads."""

    def overview(self, store: Store) -> FootageOverview:
        with self._lock:
            self._overview = read_overview(store, self._overview)
            return self._overview


def _served_run(request: Request) -> ServedRun:
    return request.app.state.served


CurrentRun = Annotated[ServedRun, Depends(_served_run)]
