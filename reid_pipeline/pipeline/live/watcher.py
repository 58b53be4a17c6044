"""Keep a camera connected, and cut what it sends, and what it fails to send, into consecutive stretches."""

import math
import queue
import re
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from reid_pipeline.config.settings import Analysis, Camera
from reid_pipeline.config.stream_address import StreamAddress
from reid_pipeline.video.container import UnreadableRecording
from reid_pipeline.video.frame import Frame, Framing, Scaler
from reid_pipeline.video.nvdec import on_host
from reid_pipeline.video.stream import Connection

LONGEST_STRETCH_S = 600.0
MOST_WAITING_S = 1.0
"""Frames that have waited this long for the detector are dropped."""
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 15.0


@dataclass
class Stretch:
    """Footage, or an outage. The watcher's thread writes it, while another reads it."""

    start_s: float
    """In seconds since 1970."""
    outage: str | None = None
    waiting: deque[Frame] = field(default_factory=deque)
    framing: Framing | None = None
    frames: int = 0
    due: int = 0
    """Frames that should be analysed. Those that are not have been dropped."""
    last_s: float = 0.0
    """The offset of the latest frame."""
    end_s: float | None = None
    changed: threading.Event = field(default_factory=threading.Event)

    def end(self, time_s: float) -> None:
        self.end_s = max(time_s, self.start_s)
        self.changed.set()


class Watcher:
    """Never waits for the analysis: when that is slow, old frames make way for new ones."""

    def __init__(self, address: StreamAddress, camera: Camera, analysis: Analysis, stop: threading.Event) -> None:
        self._address, self._track, self._analysis, self._stop = address, camera.track, analysis, stop
        self.framing = Framing.of(camera)
        """Another thread may replace it, and a new stretch then begins."""
        self._current: Stretch | None = None
        self.stretches: queue.SimpleQueue[Stretch | Exception | None] = queue.SimpleQueue()
        """Ends with None, or with a fault of our own."""

    def run(self) -> None:
        try:
            self._keep_connected()
            self.stretches.put(None)
        except Exception as error:
            self.stretches.put(error)
        finally:
            if self._current:
                self._current.end(self._covered_until_s())

    def _keep_connected(self) -> None:
        retry_s = FIRST_RETRY_S
        while not self._stop.is_set():
            tried_s = time.time()
            try:
                self._read(Connection(self._address, self._track))
            except UnreadableRecording as error:
                if not (self._current and self._current.outage):
                    # A camera that fails again at once keeps its longer wait.
                    retry_s = FIRST_RETRY_S if time.time() - tried_s > LONGEST_RETRY_S else retry_s
                    self._begin(Stretch(self._covered_until_s() if self._current else tried_s, str(error)))
                elif self._current.outage != str(error) and re.search("password|certificate|'crop'", str(error)):
                    self._begin(Stretch(tried_s, str(error)))  # Waiting will not mend these, so they are told too.
                self._stop.wait(retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    def _read(self, connection: Connection) -> None:
        fps, stretch, slot = self._analysis.fps, None, -1
        for time_s, decoded in connection:
            if self._stop.is_set():
                return
            framing = self.framing
            goes_on = stretch and stretch.framing == framing and abs(time_s - stretch.start_s) < LONGEST_STRETCH_S
            if not goes_on and decoded is not None:
                scaler = Scaler(decoded, connection.pixel_aspect, self._analysis.detector_size, *framing)
                waiting: deque[Frame] = deque(maxlen=math.ceil(fps * MOST_WAITING_S) + 1)
                stretch, slot = self._begin(Stretch(time_s, waiting=waiting, framing=framing)), -1
            assert stretch is not None  # A connection begins with a picture.
            offset_s = stretch.last_s = max(time_s - stretch.start_s, stretch.last_s)
            stretch.frames += 1
            if (now := math.floor((offset_s + 0.01) * fps)) > slot:
                slot = now
                if decoded is not None:
                    stretch.waiting.append(Frame(stretch.frames, offset_s, on_host(decoded), scaler))
                stretch.due += 1
                stretch.changed.set()

    def _begin(self, stretch: Stretch) -> Stretch:
        if self._current:
            self._current.end(stretch.start_s)
        self._current = stretch
        self.stretches.put(stretch)
        return stretch

    def _covered_until_s(self) -> float:
        stretch = self._current
        return stretch.start_s + stretch.last_s if stretch and not stretch.outage else time.time()
