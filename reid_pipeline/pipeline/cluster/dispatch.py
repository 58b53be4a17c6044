"""Hand recordings and cameras to workers, and again when a worker is lost."""

import logging
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import TypeVar

from reid_pipeline.config.settings import Camera
from reid_pipeline.config.stream_address import StreamAddress
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.gaps import Gap, GapCause
from reid_pipeline.core.records import Coverage, Recording
from reid_pipeline.gallery.live_pictures import Publish
from reid_pipeline.pipeline.cluster.jobs import CameraJob, FileJob
from reid_pipeline.pipeline.cluster.pool import Pool, Slot
from reid_pipeline.pipeline.cluster.worker import OUTBOX_DEPTH, CameraOrder, Ended, FileOrder, Picture, Stalled
from reid_pipeline.pipeline.observe import Observed
from reid_pipeline.pipeline.output_folder import Models
from reid_pipeline.pipeline.workers import in_threads

log = logging.getLogger(__name__)

MOST_LOSSES = 3
GIVEN_UP = f"its worker was lost or hung {MOST_LOSSES} times"
LOST, MOVED, UNPLACED = "its worker was lost", "it was moved to a less busy worker", "it had no worker"

Job = FileJob | CameraJob
Kind = TypeVar("Kind", FileJob, CameraJob)


class Dispatcher:
    def __init__(self, pool: Pool, models: Models) -> None:
        self._pool, self.models = pool, models
        self._files: deque[FileJob] = deque()
        self._cameras: list[CameraJob] = []
        """These two wait for a worker."""
        self._running: dict[Slot, dict[int, Job]] = {}
        self._ended: deque[Iterator[Observed]] = deque()
        self._numbers = count()
        self._moving: CameraJob | None = None
        self._warned: set[str] = set()

    def observe(
        self,
        recordings: Sequence[Recording],
        cameras: Sequence[tuple[Camera, StreamAddress]],
        folder: Path,
        publish: Publish | None,
        stop: threading.Event,
    ) -> Generator[Observed, None, None]:
        """As `pipeline.observe.observe`, and only once. `folder` holds what is not stored yet."""
        self._publish, self._stop = publish, stop
        self._files += [FileJob(FileOrder(each, each.size, each.fingerprint), folder) for each in recordings]
        live = [CameraJob(CameraOrder(*each)) for each in cameras]
        # In a thread, so that live news keeps coming while its consumer is busy. Workers wait when this is full.
        return in_threads([self._dispatch(live)], 1, OUTBOX_DEPTH * (1 + len(live)), on_failure=stop.set)

    def _dispatch(self, live: list[CameraJob]) -> Iterator[Observed]:
        self._cameras += live
        try:
            while self._ended or any(self._running.values()) or ((self._files or live) and not self._stop.is_set()):
                if self._stop.is_set():
                    for slot, jobs in self._running.items():
                        slot.to_stop = list(jobs)
                else:
                    if self._files and not live:  # A service waits for its nodes to come back.
                        self._pool.insist_on_workers()
                    yield from self._place_cameras()
                    self._even_out_cameras()
                    self._place_files()
                yield from self._listen()
                for camera in live:
                    yield from camera.remind()
                yield from self._release_some()
            for camera in live:
                yield from camera.end_outage(time.time())
        finally:
            self._pool.close()  # The cluster is free while the driver links.
            for job in (job for jobs in self._running.values() for job in jobs.values() if isinstance(job, FileJob)):
                job.discard()

    def _listen(self) -> Iterator[Observed]:
        for slot, messages in self._pool.poll(wait=not self._ended):
            stalled = []
            for number, message in messages or ():
                if isinstance(message, Stalled):
                    stalled.append(number)
                else:
                    yield from self._hear(slot, number, message)
            if stalled:
                log.warning("A worker on %s has made no progress. Others take its work.", slot.node.name)
                self._pool.dismiss(slot)
            if stalled or messages is None:
                for number, job in self._running.pop(slot, {}).items():
                    if number in stalled and isinstance(job, FileJob):
                        job.stalled_on.add(slot.node.id)
                    yield from self._lose(job, suspected=number in stalled or not stalled)

    def _hear(self, slot: Slot, number: int, message: Observed | Picture | Ended) -> Iterator[Observed]:
        job = self._running[slot][number]
        if isinstance(message, Observed):
            yield from job.hear(self._with_note(message, slot))
        elif isinstance(message, Picture):
            if self._publish:
                self._publish(message.camera, message.jpeg)
        else:
            del self._running[slot][number]
            if isinstance(job, CameraJob):
                if not self._stop.is_set():
                    yield from self._take_back(job, MOVED)
            elif message.unseen:
                self._try_elsewhere(job, slot)
            else:
                self._ended.append(job.release())

    def _release_some(self) -> Iterator[Observed]:
        """A little at a time, so that live news need not wait for a long recording to be stored."""
        if self._ended:
            some = list(islice(self._ended[0], OUTBOX_DEPTH))
            if len(some) < OUTBOX_DEPTH:
                self._ended.popleft()
            yield from some

    def _with_note(self, news: Observed, slot: Slot) -> Observed:
        """The report names one device and precision, so any other is noted with its recording."""
        if news.coverage and slot.models:
            notes = [
                f"its {role} ran on {own.device} in {own.precision}, unlike that of other recordings"
                for role, own in slot.models.items()
                if (own.device, own.precision) != (self.models[role].device, self.models[role].precision)
            ]
            return replace(news, coverage=replace(news.coverage, notes=news.coverage.notes + notes))
        return news

    def _lose(self, job: Job, suspected: bool) -> Iterator[Observed]:
        if isinstance(job, CameraJob):
            yield from self._take_back(job, LOST)
            return
        job.discard()
        job.losses += suspected
        if job.losses < MOST_LOSSES:
            self._files.appendleft(job)
        else:
            yield Observed(
                job.order.recording,
                0.0,
                [],
                Coverage(gaps=[Gap(0.0, None, GapCause.NOT_ANALYSED, GIVEN_UP)]),
                last=True,
            )

    def _take_back(self, job: CameraJob, cause: str) -> Iterator[Observed]:
        self._cameras.append(job)
        self._moving = None if self._moving is job else self._moving
        yield from job.begin_outage(cause)

    def _try_elsewhere(self, job: FileJob, slot: Slot) -> None:
        job.discard()
        self._files.appendleft(job)
        if not job.order.holds_here():  # It has changed for the driver too, so the node is not to blame.
            job.order, job.unseen_by = job.order.as_found_here(), set()
            return
        job.unseen_by.add(slot.node.id)
        if slot.node.id not in self._warned:
            self._warned.add(slot.node.id)
            log.warning("The node %s lacks %s, or has another file there.", slot.node.name, job.order.recording.path)

    def _place_files(self) -> None:
        # Where storing is the slowest step, more recordings would only pile up on disk.
        if len(self._ended) > sum(slot.cores for slot in self._pool.slots):
            return
        nodes, passed = self._pool.nodes, []
        with_room = [slot for slot in self._pool.ready if self._load(slot) <= 1]
        while self._files and with_room:
            job = self._files.popleft()
            if job.unseen_by >= nodes:
                raise ReidError(
                    f"no node of the Ray cluster has {job.order.recording.path} as this machine does: "
                    "put the recordings on storage that the nodes share, at the same path"
                )
            if suited := [slot for slot in with_room if self._suits(slot, job)]:
                self._assign(slot := min(suited, key=self._load), job)
                if self._load(slot) > 1:
                    with_room.remove(slot)
            else:
                passed.append(job)
        self._files.extendleft(reversed(passed))

    def _suits(self, slot: Slot, job: FileJob) -> bool:
        # Retried recordings are kept apart, so that one that kills its worker does not use up another's tries.
        beside_suspect = job.losses and any(each.losses for each in self._jobs(slot, FileJob))
        # A node on which it hung gets it again only if there is no other.
        avoided = job.stalled_on if self._pool.nodes - job.unseen_by - job.stalled_on else set()
        return slot.node.id not in job.unseen_by | avoided and not beside_suspect

    def _place_cameras(self) -> Iterator[Observed]:
        for job in list(self._cameras):
            if slots := self._slots_for(job):
                self._cameras.remove(job)
                self._assign(min(slots, key=self._camera_load), job)
            elif not job.in_outage:
                yield from job.begin_outage(UNPLACED)

    def _even_out_cameras(self) -> None:
        """One at a time. Or they would stay crowded on the workers that outlived a failure."""
        if self._moving is None and len(ready := self._pool.ready) > 1:
            busiest = max(ready, key=lambda slot: self._camera_load(slot, added=0))
            idlest = min(ready, key=self._camera_load)
            # A move costs a short gap, so it must leave the new worker better off than the old one was.
            if (
                self._camera_load(idlest) < self._camera_load(busiest, added=0)
                and len(self._jobs(busiest, CameraJob)) > 1
            ):
                for number, each in self._running[busiest].items():
                    if isinstance(each, CameraJob) and idlest in self._slots_for(each):
                        self._moving = each
                        busiest.to_stop.append(number)
                        break

    def _slots_for(self, job: CameraJob) -> list[Slot]:
        """/dev/video0 is another camera on another machine."""
        anywhere = not job.order.address.is_device
        return [slot for slot in self._pool.ready if anywhere or slot.node.id == self._pool.own_node]

    def _assign(self, slot: Slot, job: Job) -> None:
        number = next(self._numbers)
        self._running.setdefault(slot, {})[number] = job
        slot.orders[number] = job.order

    def _jobs(self, slot: Slot, kind: type[Kind]) -> list[Kind]:
        return [job for job in self._running.get(slot, {}).values() if isinstance(job, kind)]

    def _load(self, slot: Slot) -> float:
        """Recordings for each core, if it took one more."""
        return (len(self._jobs(slot, FileJob)) + 1) / slot.cores

    def _camera_load(self, slot: Slot, added: int = 1) -> float:
        return (len(self._jobs(slot, CameraJob)) + added) / slot.cores
