"""Detect and track in a live camera. Each stretch of it becomes a recording."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from reid_pipeline.config.settings import Analysis, Camera
from reid_pipeline.config.stream_address import StreamAddress
from reid_pipeline.core.clock_sources import ClockSource
from reid_pipeline.core.gaps import Gap, GapCause
from reid_pipeline.core.records import NOBODY, Coverage, Detections, Recording, Tracklet
from reid_pipeline.detectors.base import Detector
from reid_pipeline.pipeline.live.watcher import MOST_WAITING_S, Stretch, Watcher
from reid_pipeline.pipeline.motion_gate import GatedDetector
from reid_pipeline.pipeline.observed import Observed
from reid_pipeline.pipeline.untracked import Tally
from reid_pipeline.pipeline.upright import TurnFinder, turn_note
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.trackers.tracklets import TrackletBuilder
from reid_pipeline.video.frame import Frame

log = logging.getLogger(__name__)

FRAMES_AT_ONCE = 2
"""Few, because the first of a batch waits for the last."""
IDLE_NEWS_S = 1.0
PLACES_TO_TURN = 8
"""Fewer than for a file, since what has passed cannot be analysed again."""
UNSTORED = "people who were still in view had not been stored"
TOO_SLOW = "frames came faster than this machine could analyse them"
NO_FRAMES = "the camera sent no frames"

Show = Callable[[str, Frame], None]


def track_camera(
    camera: Camera, address: StreamAddress, detector: Detector, analysis: Analysis, stop: threading.Event, show: Show
) -> Iterator[Observed]:
    """Until `stop` is set. Whoever abandons this must set it first."""
    watcher = Watcher(address, camera, analysis, stop)
    turns = TurnFinder(detector, PLACES_TO_TURN)

    def look_for_turn(time_s: float, frame: Frame, found: Detections) -> None:
        if watcher.framing.rotate is None:
            turns.update(time_s, frame, found)
            if turns.turn:
                log.warning("%s: %s.", camera.id, turn_note(turns.turn))
                watcher.framing = watcher.framing._replace(rotate=turns.turn)

    thread = threading.Thread(target=watcher.run, daemon=True)
    thread.start()
    while stretch := watcher.stretches.get():
        if isinstance(stretch, Exception):
            raise stretch
        recording = recording_of(camera, stretch)
        if stretch.outage:
            yield from _outage(recording, stretch)
        else:
            turn = stretch.framing.rotate if stretch.framing and camera.rotate is None else None
            recording = replace(recording, notes=(turn_note(turn),) if turn else ())
            yield from _footage(recording, stretch, detector, analysis, show, look_for_turn)
    thread.join()


def warm_up(embedder: Embedder) -> None:
    """Loading it later would hold every camera up."""
    embedder.embed([np.zeros((2, 1, 3), np.uint8)])


def recording_of(camera: Camera, stretch: Stretch) -> Recording:
    start = datetime.fromtimestamp(stretch.start_s, UTC)
    name = f"{'outage' if stretch.outage else 'live'} {start.isoformat(timespec='milliseconds')}"
    return Recording(camera.id, Path(), name, 0, "", start, ClockSource.MACHINE)


def outage_news(recording: Recording, stretch: Stretch) -> Observed:
    end_s = stretch.end_s
    gap = Gap(0.0, (end_s or time.time()) - stretch.start_s, GapCause.NOT_RECORDED, stretch.outage or "")
    return Observed(recording, 0.0, [], Coverage(gaps=[gap]), live=True, last=end_s is not None)


def _outage(recording: Recording, stretch: Stretch) -> Iterator[Observed]:
    while True:
        yield (news := outage_news(recording, stretch))
        if news.last:
            return
        stretch.changed.wait(IDLE_NEWS_S)


def _footage(
    recording: Recording,
    stretch: Stretch,
    detector: Detector,
    analysis: Analysis,
    show: Show,
    look_for_turn: Callable[[float, Frame, Detections], None],
) -> Iterator[Observed]:
    gate, builder = GatedDetector(detector), TrackletBuilder(analysis.embed_frames == "all", staggered=True)
    ledger, tally = _Ledger(stretch, list(recording.notes), least_gap_s=1 + 1 / analysis.fps), Tally()

    def follow(frame: Frame, found: Detections) -> list[Tracklet]:
        look_for_turn(stretch.start_s + frame.offset_s, frame, found)
        tally.count(found, tracklets := builder.update(frame, found))
        return tracklets

    while stretch.end_s is None or stretch.waiting:
        stretch.changed.clear()
        if frames := _take_fresh(stretch):
            tracklets = [t for pair in gate.detect(frames) for t in follow(*pair)]
            yield Observed(
                recording, frames[0].offset_s, tracklets, ledger.after(frames, builder.open_since_s), live=True
            )
            show(recording.camera, frames[-1])
        elif stretch.end_s is None:
            stretch.changed.wait(IDLE_NEWS_S)
    tracklets = [t for pair in gate.finish() for t in follow(*pair)]
    tally.count(NOBODY, unfinished := builder.finish())
    coverage = replace(ledger.closed(), notes=[*recording.notes, *tally.notes()])
    yield Observed(recording, stretch.last_s, tracklets + unfinished, coverage, live=True, last=True)


def _take_fresh(stretch: Stretch) -> list[Frame]:
    frames: list[Frame] = []
    while stretch.waiting and len(frames) < FRAMES_AT_ONCE:
        frame = stretch.waiting.popleft()
        if time.time() - (stretch.start_s + frame.offset_s) < MOST_WAITING_S or not stretch.waiting:
            frames.append(frame)
    return frames


class _Ledger:
    """Accounts for every moment of a stretch: analysed, dropped, or never sent."""

    def __init__(self, stretch: Stretch, notes: list[str], least_gap_s: float) -> None:
        self._stretch, self._least_gap_s = stretch, least_gap_s
        self._coverage = Coverage(notes=notes)
        self._analysed = 0

    def after(self, frames: list[Frame], open_since_s: float | None) -> Coverage:
        self._analysed += len(frames)
        self._coverage.width, self._coverage.height = frames[-1].size
        for frame in frames:
            self._reach(frame.offset_s, frame.number)
        # Stands only until the next news, or for good if the run is killed.
        unstored = (
            []
            if open_since_s is None
            else [Gap(open_since_s, self._coverage.duration_s - open_since_s, GapCause.NOT_ANALYSED, UNSTORED)]
        )
        return replace(self._coverage, gaps=self._coverage.gaps + unstored)

    def closed(self) -> Coverage:
        stretch = self._stretch
        self._reach(min((stretch.end_s or 0) - stretch.start_s, stretch.last_s + 1), stretch.frames)
        return self._coverage

    def _reach(self, offset_s: float, frames: int) -> None:
        coverage, stretch = self._coverage, self._stretch
        if (hole_s := offset_s - coverage.duration_s) > self._least_gap_s:
            sent = frames - coverage.frames > hole_s
            cause, detail = (GapCause.NOT_ANALYSED, TOO_SLOW) if sent else (GapCause.NOT_RECORDED, NO_FRAMES)
            coverage.gaps.append(Gap(coverage.duration_s, hole_s, cause, detail))
        coverage.duration_s, coverage.frames = max(offset_s, coverage.duration_s), frames
        coverage.dropped = max(coverage.dropped, stretch.due - len(stretch.waiting) - self._analysed)
