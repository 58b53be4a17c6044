"""Detect and track in one recording. If it proves to lie on its side or to be a time-lapse, begin it again."""

import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.records import NOBODY, Detections, Recording, Tracklet
from reid_pipeline.detectors.base import Detector
from reid_pipeline.pipeline.motion_gate import GatedDetector
from reid_pipeline.pipeline.observed import Observed
from reid_pipeline.pipeline.time_lapse import TIME_LAPSE, SpeedFinder, in_file_time
from reid_pipeline.pipeline.untracked import Tally
from reid_pipeline.pipeline.upright import TurnFinder, turn_note
from reid_pipeline.pipeline.workers import batched, in_thread
from reid_pipeline.runtime.environment import core_count
from reid_pipeline.trackers.tracklets import TrackletBuilder
from reid_pipeline.video.frame import Frame
from reid_pipeline.video.reader import open_reader

MOST_HELD_CROPS = 2000
"""Tracklets wait until the turn and the speed are settled. Past this, those are settled on what is known."""


@dataclass(frozen=True)
class _Known:
    """None stands for what is still to be found."""

    rotate: int | None
    speed: float | None
    """On top of the camera's own."""


def track_recording(
    recording: Recording, detector: Detector, analysis: Analysis, stop: threading.Event
) -> Iterator[Observed]:
    known: _Known | None = _Known(recording.rotate, 1.0 if recording.speed else None)
    while known:
        known = yield from _attempt(recording, known, detector, analysis, stop)


def detected(frames: Iterable[Frame], detector: Detector) -> Generator[list[tuple[Frame, Detections]], None, None]:
    """Batches of the frames that are worth tracking. Decoding and detecting each get a thread."""
    with (
        closing(in_thread(batched(frames, min(2 * core_count(), 8)), depth=1)) as decoded,
        closing(in_thread(_detect(decoded, GatedDetector(detector)), depth=1)) as batches,
    ):
        yield from batches


def _attempt(
    recording: Recording, known: _Known, detector: Detector, analysis: Analysis, stop: threading.Event
) -> Generator[Observed, None, _Known | None]:
    """Gives what to begin again with, if anything. It has then passed on no tracklet."""
    speed = known.speed or 1.0
    source = replace(recording, rotate=known.rotate)
    reader = open_reader(source, analysis.model_copy(update={"fps": analysis.fps * speed}), stop, hashing=True)
    frames = reader if speed == 1 else (replace(frame, offset_s=frame.offset_s * speed) for frame in reader)
    builder, tally = TrackletBuilder(keep_every_crop=analysis.embed_frames == "all"), Tally()
    search = _Search(recording, known, detector, analysis)
    held: list[Tracklet] = []
    with closing(detected(frames, detector)) as batches:
        for batch in batches:
            for frame, found in batch:
                tally.count(found, tracklets := builder.update(frame, found))
                held += [in_file_time(tracklet, speed) for tracklet in tracklets]
                if not search.settled and (better := search.update(frame, found, tracklets)):
                    return better
            ready, held = (held, []) if search.settled else ([], held)
            yield Observed(recording, batch[-1][0].offset_s / speed, ready, rotate=known.rotate or 0)
    tally.count(NOBODY, tracklets := builder.finish())
    if not search.settled and not stop.is_set() and (better := search.finish(untracked=bool(tally.notes()))):
        return better
    held += [in_file_time(tracklet, speed) for tracklet in tracklets]
    coverage = reader.coverage
    if known.rotate and recording.rotate is None:
        coverage.notes.append(turn_note(known.rotate))
    if speed != 1:
        coverage.notes.append(TIME_LAPSE)
    coverage.notes += tally.notes()
    turn, source_hash = known.rotate or 0, reader.source_hash
    yield Observed(recording, coverage.duration_s, held, coverage, last=True, rotate=turn, source_hash=source_hash)
    return None


class _Search:
    """Looks for what an attempt does not know. Its methods give something only if the attempt is to be begun again."""

    def __init__(self, recording: Recording, known: _Known, detector: Detector, analysis: Analysis) -> None:
        self._known, self._crops = known, 0
        self._turns = TurnFinder(detector)
        self._speeds = SpeedFinder(replace(recording, rotate=known.rotate), detector, analysis)
        self._turns.turn = None if known.rotate is None else 0
        self._speeds.speed = None if known.speed is None else 1.0

    @property
    def settled(self) -> bool:
        return self._turns.turn is not None and self._speeds.speed is not None

    def update(self, frame: Frame, found: Detections, tracklets: list[Tracklet]) -> _Known | None:
        self._turns.update(frame.offset_s, frame, found)
        self._speeds.update(frame, found)
        self._crops += sum(len(tracklet.crops) + len(tracklet.other_frames) for tracklet in tracklets)
        return self.finish() if self._crops > MOST_HELD_CROPS else self._better()

    def finish(self, untracked: bool = False) -> _Known | None:
        self._turns.finish()
        if not self._turns.turn:
            self._speeds.finish(untracked)
        return self._better()

    def _better(self) -> _Known | None:
        """The turn comes first, since a speed is measured on upright people."""
        if self._turns.turn:
            return replace(self._known, rotate=self._turns.turn)
        if self._turns.turn == 0 and self._speeds.speed not in (None, 1):
            return replace(self._known, speed=self._speeds.speed)
        return None


def _detect(batches: Iterable[list[Frame]], detector: GatedDetector) -> Iterator[list[tuple[Frame, Detections]]]:
    for frames in batches:
        if found := list(detector.detect(frames)):
            yield found
    if found := detector.finish():
        yield found
