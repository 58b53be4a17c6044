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

from reid_pipeline.core.records import Coverage, Recording
from reid_pipeline.core.times import later
from reid_pipeline.gallery.erased_places import show_erased_gap
from reid_pipeline.gallery.person_lookup import people_of
from reid_pipeline.gallery.relinking import Changes, Opinion, adopt, form_opinion
from reid_pipeline.gallery.retention import expire
from reid_pipeline.gallery.screening import store_screened
from reid_pipeline.gallery.store import Store, open_store
from reid_pipeline.pipeline.live.health import Health
from reid_pipeline.pipeline.observe import Observed, Watch
from reid_pipeline.runtime.isolated import call_isolated

log = logging.getLogger(__name__)

SAVE_EVERY_S = 1.0
LINK_EVERY_S = 5.0
EXPIRE_EVERY_S = 600.0
LINKING_SHARE = 0.2
"""Of one core. Linking waits longer when it takes longer."""
LINKED_TRACKLETS = 2000
"""Only the latest are linked while the run goes on, so that its cost stays flat. All are linked when it stops."""


@dataclass
class _Open:
    id: int
    coverage: Coverage
    saved_s: float = 0.0


class LiveWriter:
    def __init__(
        self,
        store: Store,
        cameras: list[str],
        health: Health,
        events: TextIO | None,
        background: Executor,
        watch: Watch | None,
    ) -> None:
        self._store, self._health, self._events = store, health, events
        self._open: dict[Recording, _Open] = {}
        self._watch, self._unwatched = watch, dict[int, dict[str, Any]]()
        self._is_up: dict[str, bool] = {}
        self._background, self._expire_at_s = background, time.monotonic() + EXPIRE_EVERY_S
        self._linking: Future[Opinion] | None = None
        self._link_at_s, self._unlinked = 0.0, False
        for camera in cameras:
            health.up.labels(camera).set(0)

    def keep(self, news: Observed) -> None:
        recording, coverage, now_s = news.recording, news.coverage, time.time()
        assert coverage is not None and recording.start is not None
        if recording not in self._open:
            self._open[recording] = _Open(self._store.add_live_recording(recording), Coverage())
            self._tell_state(recording.camera, None if coverage.frames else coverage.gaps[0].detail)
        entry = self._open.pop(recording) if news.last else self._open[recording]
        keys = store_screened(self._store, entry.id, news.tracklets)
        for key, tracklet in zip(keys, news.tracklets, strict=True):
            if key and self._watch:
                start = later(recording.start, tracklet.steps["offset_s"][0])
                self._unwatched[key] = {"camera": recording.camera, "start": start}
        if news.tracklets or news.last or now_s - entry.saved_s > SAVE_EVERY_S:
            self._store.finish_recording(entry.id, coverage, finished=True)
            show_erased_gap(self._store, entry.id)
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
        if now_s >= self._expire_at_s:
            self._expire_at_s = now_s + EXPIRE_EVERY_S
            expire(self._store)
            self._store.commit()
        if self._linking is None and self._unlinked and now_s >= self._link_at_s:
            # One thread, as the cameras need the rest.
            link = partial(_link_latest, self._store.folder)
            self._linking = self._background.submit(call_isolated, link, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
            self._link_at_s, self._unlinked = now_s, False
        if self._linking is None or not self._linking.done():
            return
        linking, self._linking = self._linking, None
        self._health.linking.set(took_s := now_s - self._link_at_s)
        self._link_at_s += max(LINK_EVERY_S, took_s / LINKING_SHARE)
        if error := linking.exception():
            # The cameras matter more: what they see is stored, and can be linked later.
            log.warning("Linking failed, and will be tried again: %s", error)
            self._unlinked = True
            return
        changes = adopt(self._store, linking.result())
        self._store.commit()
        self.tell_changes(changes)

    def tell_changes(self, changes: Changes) -> None:
        for person, leader in changes.merged.items():
            self.tell("merged", person=person, into=leader)
        for seen in changes.seen:
            self.tell("seen", **vars(seen))
        if self._watch and self._unwatched:
            # A tracklet waits until it has been linked, so that the event can name its person.
            people = people_of(self._store, self._unwatched)
            for name, key, score in self._watch(self._store, people):
                self.tell("watched", name=name, score=round(score, 3), person=people[key], **self._unwatched[key])
                log.warning("%s may have been seen by %s (%.0f%%).", name, self._unwatched[key]["camera"], 100 * score)
            newest = max(people, default=0)
            self._unwatched = {key: where for key, where in self._unwatched.items() if key > newest}
            self._store.commit()

    def tell(self, event: str, **details: Any) -> None:
        if self._events is None:
            return
        line = {"time": datetime.now(UTC), "event": event, **details}
        try:
            print(json.dumps(line, ensure_ascii=False, default=datetime.isoformat), file=self._events, flush=True)
        except BrokenPipeError:
            log.warning("Nothing reads the events any more. The run goes on without them.")
            self._events = None

    def _tell_state(self, camera: str, fault: str | None) -> None:
        was_up, self._is_up[camera] = self._is_up.get(camera), fault is None
        self._health.up.labels(camera).set(fault is None)
        if fault is not None:
            self._health.outages.labels(camera).inc(was_up is not False)
            log.warning("%s is down: %s. Trying again.", camera, fault)
            self.tell("camera_down", camera=camera, cause=fault)
        elif not was_up:
            log.info("%s is up.", camera)
            self.tell("camera_up", camera=camera)


def _link_latest(folder: Path) -> Opinion:
    with open_store(folder) as store:
        return form_opinion(store, latest=LINKED_TRACKLETS)
