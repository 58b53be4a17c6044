"""What runs on a node: the usual stages, around networks that are loaded once. It knows nothing of Ray."""

import queue
import threading
import time
from collections.abc import Generator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, replace

import cv2
from filelock import FileLock

from reid_pipeline.config.settings import Analysis, Camera
from reid_pipeline.config.stream_address import StreamAddress
from reid_pipeline.core.records import Recording
from reid_pipeline.detectors.catalog import load_detector
from reid_pipeline.pipeline.cluster.stalls import StallWatch, WatchedStop
from reid_pipeline.pipeline.cluster.weights_bundle import WeightsBundle
from reid_pipeline.pipeline.live.tracking import track_camera, warm_up
from reid_pipeline.pipeline.live.wall import snapshots
from reid_pipeline.pipeline.observe import Observed, observe
from reid_pipeline.pipeline.output_folder import Models
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.runtime.environment import limit_cores, restrain_dependencies
from reid_pipeline.runtime.weights import cache_folder
from reid_pipeline.video.files import Footage

OUTBOX_DEPTH = 64
"""When the driver leaves this many messages uncollected, the stages wait."""
QUIET_S = 0.1


@dataclass(frozen=True)
class FileOrder:
    recording: Recording
    size: int
    fingerprint: str
    """As the driver last found them."""

    def as_found_here(self) -> "FileOrder":
        return FileOrder(self.recording, *Footage(self.recording.path, self.recording.images).size_and_fingerprint())

    def holds_here(self) -> bool:
        """Whether this machine has that footage at that path. It may have grown."""
        found = self.as_found_here()
        return found.fingerprint == self.fingerprint and found.size >= self.size


@dataclass(frozen=True)
class CameraOrder:
    camera: Camera
    address: StreamAddress


@dataclass(frozen=True)
class Picture:
    camera: str
    jpeg: bytes


@dataclass(frozen=True)
class Ended:
    unseen: bool = False
    """The node does not have the recording, so any news of it is void."""


@dataclass(frozen=True)
class Stalled:
    """The job has hung. A thread cannot be ended, so its worker has to be."""


Order = FileOrder | CameraOrder
Message = Observed | Picture | Ended | Stalled


class Worker:
    def __init__(self, cores: int) -> None:
        restrain_dependencies()
        limit_cores(cores)
        cv2.setNumThreads(1)
        self._outbox: queue.Queue[tuple[int, Message | Exception]] = queue.Queue(OUTBOX_DEPTH)
        self._stops: dict[int, threading.Event] = {}
        self._watch = StallWatch()

    def clock(self) -> float:
        return time.time()

    def has(self, bundle: WeightsBundle) -> bool:
        return bundle.delivered.exists()

    def receive(self, bundle: WeightsBundle, contents: dict[str, bytes]) -> None:
        bundle.unpack(contents)

    def load(self, bundles: dict[str, WeightsBundle], analysis: Analysis, device: str) -> Models:
        self._analysis = analysis
        # Or every worker of a new node would convert the same networks at once.
        with FileLock(cache_folder() / "received/.lock") if device == "cpu" else nullcontext():
            self._embedder = Embedder(bundles["embedder"].delivered, device, analysis.precision)
            self._detector = load_detector(bundles["detector"].delivered, device, analysis.precision)
            warm_up(self._embedder)
        return {"detector": self._detector.record, "embedder": self._embedder.record}

    def exchange(self, orders: dict[int, Order], to_stop: list[int]) -> list[tuple[int, Message]]:
        """Begin and stop jobs, by number, and give what has happened since the last call."""
        for number, order in orders.items():
            self._stops[number] = WatchedStop() if isinstance(order, FileOrder) else threading.Event()
            self._watch.note_progress(number)
            threading.Thread(target=self._work, args=(number, order), daemon=True).start()
        for number in self._stops.keys() & to_stop:
            self._stops[number].set()
        messages: list[tuple[int, Message]] = []
        with suppress(queue.Empty):
            while len(messages) < OUTBOX_DEPTH:
                number, message = self._outbox.get(block=not messages, timeout=QUIET_S)
                if isinstance(message, Exception):
                    raise message
                if isinstance(message, Ended):
                    del self._stops[number]
                    self._watch.forget(number)
                elif number in self._stops:
                    self._watch.note_progress(number)
                messages.append((number, message))
        return messages + self._stalls() if len(messages) < OUTBOX_DEPTH else messages

    def _stalls(self) -> list[tuple[int, Message]]:
        """A camera is read on even if its analysis hangs, so only its news counts. That comes every second."""
        for number, stop in self._stops.items():
            if isinstance(stop, WatchedStop) and stop.asked:
                stop.asked = False
                self._watch.note_progress(number)
        return [(number, Stalled()) for number in self._watch.stalled()]

    def _work(self, number: int, order: Order) -> None:
        def is_at_hand() -> bool:
            return isinstance(order, CameraOrder) or order.holds_here()

        try:
            if seen := is_at_hand():
                with closing(self._observe(number, order)) as all_news:
                    for news in all_news:
                        # A list of every picture would be sent back with each message.
                        self._outbox.put((number, replace(news, recording=replace(news.recording, images=()))))
            # Asked again, because a share that went away meanwhile looks like a file that was cut short.
            self._outbox.put((number, Ended(unseen=not (seen and is_at_hand()))))
        except Exception as error:
            self._outbox.put((number, error))

    def _observe(self, number: int, order: Order) -> Generator[Observed, None, None]:
        detector, analysis, stop = self._detector, self._analysis, self._stops[number]
        if isinstance(order, FileOrder):
            return observe([order.recording], [], detector, self._embedder, analysis, stop)
        show = snapshots(lambda camera, jpeg: self._outbox.put((number, Picture(camera, jpeg))))
        lane = track_camera(order.camera, order.address, detector, analysis, stop, show)
        return observe([], [lane], detector, self._embedder, analysis, stop)
