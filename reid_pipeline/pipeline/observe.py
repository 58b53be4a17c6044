"""The expensive half: recordings in, embedded tracklets out."""

import threading
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.records import Recording, Tracklet
from reid_pipeline.detectors.base import Detector
from reid_pipeline.gallery.store import Store
from reid_pipeline.pipeline.observed import Observed
from reid_pipeline.pipeline.recorded import track_recording
from reid_pipeline.pipeline.workers import in_threads
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.runtime.environment import core_count

MOST_RECORDINGS_AT_ONCE = 16
CROPS_AT_ONCE = 32
DEPTH, LIVE_DEPTH = 16, 32

Watch = Callable[[Store, Collection[int]], list[tuple[str, int, float]]]
"""Gives the name, tracklet and probability of each likely match with a watch list."""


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
