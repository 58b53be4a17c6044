"""A whole run: check the input, observe it, and store what was seen."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import cv2

from reid_pipeline.detectors.catalog import load_detector
from reid_pipeline.gallery.store import Store
from reid_pipeline.pipeline.destination import Destination
from reid_pipeline.pipeline.observe import observe
from reid_pipeline.pipeline.progress import ProgressBars
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.settings import Site
from reid_pipeline.video.discovery import find_recordings

log = logging.getLogger(__name__)


@contextmanager
def observed_site(site: Site, destination: Destination, progress: bool) -> Iterator[tuple[Store, bool]]:
    """Observe what the run's store lacks. Also yields whether that was interrupted."""
    analysis = site.analysis
    found = find_recordings(site)
    embedder = Embedder(analysis.embedder, analysis.device, analysis.precision)
    detector = load_detector(analysis.detector, analysis.device, analysis.precision)
    cv2.setNumThreads(1)  # The stages already keep every core busy.
    with destination.open(site, {"detector": detector.record, "embedder": embedder.record}) as store:
        ids = store.enter_recordings(found)
        store.commit()
        recordings = list(ids)
        if len(recordings) < len(found):
            log.info("%s already holds %d of the %d recordings.", store.folder, len(found) - len(ids), len(found))
        with (
            _stop_on_interrupt() as stop,
            ProgressBars(recordings, progress) as bars,
            closing(observe(recordings, detector, embedder, analysis, stop)) as all_news,
        ):
            for news in all_news:
                for tracklet in news.tracklets:
                    store.add_tracklet(ids[news.recording], tracklet)
                if news.coverage:
                    store.finish_recording(ids[news.recording], news.coverage, news.finished)
                store.commit()
                bars.update(news)
        yield store, stop.is_set()


@contextmanager
def _stop_on_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C lets the stages drain. The second acts as usual."""
    stop = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return

    def on_interrupt(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, previous)
