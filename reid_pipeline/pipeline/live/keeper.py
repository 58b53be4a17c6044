"""Store a live run's news, link people as it goes, and tell what happens."""

import json
import logging
import time
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from reid_pipeline.gallery.linking.gallery import Opinion, adopt, form_opinion
from reid_pipeline.gallery.store import Store, open_store
from reid_pipeline.pipeline.live.health import Health
from reid_pipeline.pipeline.observe import Observed
from reid_pipeline.records import NOT_RECORDED, Coverage, Recording
from reid_pipeline.runtime.isolated import call_isolated

log = logging.getLogger(__name__)

SAVE_EVERY_S = 1.0
LINK_EVERY_S = 5.0
LINKING_SHARE = 0.2
"""Of one core. Linking waits longer when it takes longer."""
LINKED_TRACKLETS = 2000
"""Only the latest are linked while the run goes on, so that its cost stays flat. All are linked when it stops."""


@dataclass
class _Open:
    id: int
    coverage: Coverage
    saved_s: float = 0.0


class Keeper:
    def __init__(
        self, store: Store, cameras: list[str], health: Health, events: TextIO | None, background: Executor
    ) -> None:
        self._store, self._health, self._events = store, health, events
        self._open: dict[Recording, _Open] = {}
        self._is_up: dict[str, bool] = {}
        self._background = background
        self._linking: Future[Opinion] | None = None
        self._link_at_s, self._unlinked = 0.0, False
        for camera in cameras:
            health.up.labels(camera).set(0)

    def keep(self, news: Observed) -> None:
        recording, coverage, now_s = news.recording, news.coverage, time.time()
        assert coverage is not None and recording.start is not None
        if recording not in self._open:
            self._open[recording] = _Open(self._store.add_live_recording(recording), Coverage())
            self._tell_state(recording.camera, None if coverage.frames else coverage.gaps[0].cause)
        entry = self._open.pop(recording) if news.last else self._open[recording]
        for tracklet in news.tracklets:
            self._store.add_tracklet(entry.id, tracklet)
        if news.tracklets or news.last or now_s - entry.saved_s > SAVE_EVERY_S:
            self._store.finish_recording(entry.id, coverage, finished=True)
            self._store.commit()
            entry.saved_s = now_s
        health, camera = self._health, recording.camera
        health.frames.labels(camera).inc(coverage.frames - entry.coverage.frames)
        health.dropped.labels(camera).inc(coverage.dropped - entry.coverage.dropped)
        health.tracklets.labels(camera).inc(len(news.tracklets))
        if not news.last and coverage.frames:
            health.lag.labels(camera).observe(time.time() - recording.start.timestamp() - news.offset_s)
        entry.coverage = coverage

    def link_if_due(self, news: Observed) -> None:
        """For news of files as well, since those join the same gallery."""
        self._unlinked |= bool(news.tracklets)
        now_s = time.monotonic()
        if self._linking is None and self._unlinked and now_s >= self._link_at_s:
            # One thread, as the cameras need the rest.
            link = partial(_link_latest, self._store.folder)
            self._linking = self._background.submit(call_isolated, link, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
            self._link_at_s, self._unlinked = now_s, False
        if self._linking is None or not self._linking.done():
            return
        changes = adopt(self._store, self._linking.result())
        self._store.commit()
        self._health.linking.set(took_s := now_s - self._link_at_s)
        self._linking, self._link_at_s = None, self._link_at_s + max(LINK_EVERY_S, took_s / LINKING_SHARE)
        for person, leader in changes.merged.items():
            self.tell("merged", person=person, into=leader)
        for seen in changes.seen:
            self.tell("seen", **vars(seen))

    def tell(self, event: str, **details: Any) -> None:
        if self._events:
            line = {"time": datetime.now(UTC), "event": event, **details}
            print(json.dumps(line, ensure_ascii=False, default=datetime.isoformat), file=self._events, flush=True)

    def _tell_state(self, camera: str, fault: str | None) -> None:
        was_up, self._is_up[camera] = self._is_up.get(camera), fault is None
        self._health.up.labels(camera).set(fault is None)
        if fault is not None:
            cause = fault.removeprefix(f"{NOT_RECORDED}: ")
            self._health.outages.labels(camera).inc(was_up is not False)
            log.warning("%s is down: %s. Trying again.", camera, cause)
            self.tell("camera_down", camera=camera, cause=cause)
        elif not was_up:
            log.info("%s is up.", camera)
            self.tell("camera_up", camera=camera)


def _link_latest(folder: Path) -> Opinion:
    with open_store(folder) as store:
        return form_opinion(store, latest=LINKED_TRACKLETS)
