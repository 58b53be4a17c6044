"""The networks that a run was made with, loaded when they are first needed."""

import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Floats, ModelRecord, Pixels
from reid_pipeline.detectors.base import Detector
from reid_pipeline.detectors.catalog import FALLBACK, load_detector
from reid_pipeline.gallery.database import is_read_only
from reid_pipeline.gallery.store import BusyStoreError, Store, open_store
from reid_pipeline.pipeline.reembed import follow_bundled_weights
from reid_pipeline.reid.catalog import replaces
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.trackers.infrared import is_monochrome

MOST_CROPS = 32
DEVICE = "cpu"
"""It embeds a few crops sooner than PyTorch starts."""


class RunModels:
    def __init__(self, folder: Path, embedder: str | Path | None = None, detector: str | Path | None = None) -> None:
        """`embedder` and `detector` say where the run's weights are now."""
        self._folder = folder
        if not is_read_only(folder):
            with suppress(BusyStoreError):  # Searching by a person needs no network, and `_check` tells the others.
                follow_bundled_weights(folder, embedder, "auto", progress=sys.stderr.isatty())
        with open_store(folder) as store:
            analysis, self._records = store.site.analysis, store.fact("models")
        fell_back = FALLBACK if self._records["detector"]["name"] == FALLBACK else None
        self._names = embedder or analysis.embedder, detector or analysis.detector or fell_back
        self._precision = analysis.precision if analysis.precision in ("fp32", "int8") else "auto"
        self._lock = threading.Lock()
        self._embedder: Embedder | None = None
        self._detector: Detector | None = None

    def embedder(self, store: Store | None = None) -> Embedder:
        """The one that made the embeddings that `store` sees, or else those that the run has now."""
        if store is None:
            with open_store(self._folder) as now:
                return self.embedder(now)
        with self._lock:
            if (own := store.fact("models")["embedder"])["fingerprint"] != self._records["embedder"]["fingerprint"]:
                self._records["embedder"], self._embedder = own, None
                self._names = store.site.analysis.embedder, self._names[1]
            self._embedder = self._embedder or Embedder(self._names[0], DEVICE, self._precision)
            self._check("embedder", self._embedder.record)
            return self._embedder

    def detector(self) -> Detector:
        with self._lock:
            self._detector = self._detector or load_detector(self._names[1], DEVICE, self._precision)
        self._check("detector", self._detector.record)
        return self._detector

    def _check(self, role: str, loaded: ModelRecord) -> None:
        own = self._records[role]
        if role == "embedder" and replaces(self._names[0], own["fingerprint"]):
            raise ReidError(
                f"{self._folder} was made with an earlier release's weights and must be embedded again, but it is "
                "read-only or in use: stop what is writing to it, or search a copy"
            )
        if loaded.fingerprint != own["fingerprint"]:
            raise ReidError(f"{loaded.name} is not the {role} that made this run: name its {own['name']} with --{role}")


def check_photo_count(count: int) -> None:
    if not 1 <= count <= MOST_CROPS:
        raise ReidError(f"a search takes 1 to {MOST_CROPS} photos of a person, not {count}")


def embed_person(embedder: Embedder, crops: Sequence[Pixels]) -> tuple[Floats, bool]:
    """The embeddings of one person's crops, and whether those are infrared."""
    check_photo_count(len(crops))
    if not all(crop.size for crop in crops):
        raise ReidError("the box to search for holds no pixels")
    infrared = all(map(is_monochrome, crops))
    return embedder.embed(crops, infrared), infrared
