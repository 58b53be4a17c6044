"""The expensive half: recordings in, embedded tracklets out."""

import threading
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from reid_pipeline.detectors.base import Detector
from reid_pipeline.gallery.store import Store
from reid_pipeline.pipeline.gate import GatedDetector
from reid_pipeline.pipeline.workers import batched, in_thread, in_threads
from reid_pipeline.records import Coverage, Detections, Recording, Tracklet
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.runtime.environment import core_count
from reid_pipeline.settings import Analysis
from reid_pipeline.trackers.tracklets import TrackletBuilder
from reid_pipeline.video.frame import Frame
from reid_pipeline.video.reader import INTERRUPTED, open_reader

MOST_RECORDINGS_AT_ONCE = 16
CROPS_AT_ONCE = 32
DEPTH, LIVE_DEPTH = 16, 32

Watch = Callable[[Store, Collection[int]], list[tuple[str, int, float]]]
"""Gives the name, tracklet and probability of each likely match with a watch list."""


@dataclass(frozen=True)
class Observed:
    """News of one recording."""

    recording: Recording
    offset_s: float
    """How far it has been read."""
    tracklets: list[Tracklet]
    coverage: Coverage | None = None
    """Set in the last news of a file, and in all news of a live camera."""
    live: bool = False
    last: bool = False
    rotate: int = 0
    """In the last news of a file: the degrees clockwise by which its pictures were turned."""

    @property
    def interrupted(self) -> bool:
        return self.coverage is not None and any(gap.cause == INTERRUPTED for gap in self.coverage.gaps)


def observe(
    recordings: Sequence[Recording],
    cameras: Sequence[Iterator[Observed]],
    detector: Detector,
    embedder: Embedder,
    analysis: Analysis,
    stop: threading.Event,
) -> Generator[Observed, None, None]:
    """Files take turns on the cores, beside all live `cameras`.

    Once `stop` is set, reading ends and what was read is still finished. It is also set when a stage fails.
    """
    files = (track_recording(each, detector, analysis, stop) for each in recordings if not stop.is_set())
    tracked = in_threads(files, min(len(recordings), core_count(), MOST_RECORDINGS_AT_ONCE), DEPTH, on_failure=stop.set)
    if cameras:
        tracked = in_threads([tracked, *cameras], 1 + len(cameras), DEPTH, on_failure=stop.set)
    # Live news keeps coming while its consumer is busy linking.
    depth = DEPTH + LIVE_DEPTH * len(cameras)
    with closing(tracked):
        yield from in_threads([embed_tracklets(tracked, embedder)], 1, depth, on_failure=stop.set)


def track_recording(
    recording: Recording, detector: Detector, analysis: Analysis, stop: threading.Event
) -> Iterator[Observed]:
    reader = open_reader(recording, analysis, stop)
    builder = TrackletBuilder(keep_every_crop=analysis.embed_frames == "all")
    frames_at_once = min(2 * core_count(), 8)
    with (
        closing(in_thread(batched(reader, frames_at_once), depth=1)) as decoded,
        closing(in_thread(_detect(decoded, GatedDetector(detector)), depth=1)) as detected,
    ):
        for batch in detected:
            tracklets = [tracklet for frame, found in batch for tracklet in builder.update(frame, found)]
            yield Observed(recording, batch[-1][0].offset_s, tracklets)
    yield Observed(
        recording,
        reader.coverage.duration_s,
        builder.finish(),
        reader.coverage,
        last=True,
        rotate=recording.rotate or 0,
    )


def _detect(batches: Iterable[list[Frame]], detector: GatedDetector) -> Iterator[list[tuple[Frame, Detections]]]:
    for frames in batches:
        if found := list(detector.detect(frames)):
            yield found
    if found := detector.finish():
        yield found


def embed_tracklets(news: Iterable[Observed], embedder: Embedder) -> Iterator[Observed]:
    """Holds news back until it has enough crops to fill the embedder's batches."""
    held: list[Observed] = []
    crops = 0
    for item in news:
        if not item.tracklets and not item.last:
            yield item
            continue
        held.append(item)
        crops += sum(len(tracklet.crops) + len(tracklet.other_frames) for tracklet in item.tracklets)
        if crops >= CROPS_AT_ONCE or item.last or item.live:
            embed_crops([(each.recording.camera, tracklet) for each in held for tracklet in each.tracklets], embedder)
            yield from held
            held, crops = [], 0


def embed_crops(seen: Sequence[tuple[str, Tracklet]], embedder: Embedder) -> None:
    """Give these tracklets, each with its camera's id, their embeddings and those of their crops."""
    for infrared in (False, True):
        alike = [(camera, tracklet) for camera, tracklet in seen if tracklet.infrared == infrared]
        _embed([tracklet for _, tracklet in alike], [camera for camera, _ in alike], embedder, infrared)


def _embed(tracklets: list[Tracklet], cameras: list[str], embedder: Embedder, infrared: bool) -> None:
    frames = [[crop.pixels for crop in tracklet.crops] + tracklet.other_frames for tracklet in tracklets]
    seen_by = [camera for camera, each in zip(cameras, frames, strict=True) for _ in each]
    embeddings = embedder.embed([pixels for each in frames for pixels in each], infrared, seen_by)
    ends = np.cumsum([len(each) for each in frames], dtype=int)
    for tracklet, own in zip(tracklets, np.split(embeddings, ends), strict=False):
        tracklet.embedding = own.mean(0)  # AGW+.
        tracklet.other_frames = []
        for crop, embedding in zip(tracklet.crops, own, strict=False):
            crop.embedding = embedding
