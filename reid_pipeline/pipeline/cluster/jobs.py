"""The driver's account of one recording or camera, which stays true when a worker is lost."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from reid_pipeline.pipeline.cluster.worker import CameraOrder, FileOrder
from reid_pipeline.pipeline.live.tracking import IDLE_NEWS_S, outage_news, recording_of
from reid_pipeline.pipeline.live.watcher import Stretch
from reid_pipeline.pipeline.observe import Observed
from reid_pipeline.pipeline.spool import Spool


@dataclass(eq=False)
class FileJob:
    """Tracklets wait on disk until the recording ends, so that nothing of a failed attempt is ever stored."""

    order: FileOrder
    folder: Path
    losses: int = 0
    unseen_by: set[str] = field(default_factory=set)
    stalled_on: set[str] = field(default_factory=set)
    """These two hold ids of nodes."""

    def __post_init__(self) -> None:
        self._spool = Spool[Observed](self.folder)

    def hear(self, news: Observed) -> Iterator[Observed]:
        """Passes on only how far it has come."""
        if news.tracklets or news.last:
            self._spool.add(news)
        yield Observed(self.order.recording, news.offset_s, [])

    def release(self) -> Iterator[Observed]:
        return (replace(news, recording=self.order.recording) for news in self._spool.drain())

    def discard(self) -> None:
        self._spool.discard()


@dataclass(eq=False)
class CameraJob:
    """Live news cannot be had again, so it is passed on at once, and time without a worker becomes an outage."""

    order: CameraOrder
    _covered_until_s: float = field(default_factory=time.time)
    _open: Observed | None = None
    _outage: Stretch | None = None
    _told_s: float = 0.0

    @property
    def in_outage(self) -> bool:
        return self._outage is not None

    def hear(self, news: Observed) -> Iterator[Observed]:
        assert news.recording.start is not None and news.coverage is not None
        start_s = news.recording.start.timestamp()
        yield from self.end_outage(start_s)
        self._covered_until_s = start_s + max([news.coverage.duration_s, *(gap.end_s for gap in news.coverage.gaps)])
        self._open = None if news.last else news
        yield news

    def begin_outage(self, cause: str) -> Iterator[Observed]:
        if self._open:
            # Its coverage already counts as a gap the time of anyone who was still in view.
            yield replace(self._open, tracklets=[], last=True)
        self._open, self._outage = None, self._outage or Stretch(self._covered_until_s, cause)
        yield from self._tell_outage()

    def remind(self) -> Iterator[Observed]:
        """Keeps the stored gap growing, in case the driver is killed too."""
        if time.monotonic() > self._told_s + IDLE_NEWS_S:
            yield from self._tell_outage()

    def end_outage(self, time_s: float) -> Iterator[Observed]:
        if self._outage:
            self._outage.end(time_s)
            yield from self._tell_outage()
            self._outage = None

    def _tell_outage(self) -> Iterator[Observed]:
        if self._outage:
            self._told_s = time.monotonic()
            yield outage_news(recording_of(self.order.camera, self._outage), self._outage)
