"""A whole run: check the input, observe it, and store what was seen."""

import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from itertools import count
from pathlib import Path

import cv2

from reid_pipeline.detectors.catalog import load_detector
from reid_pipeline.errors import ReidError
from reid_pipeline.gallery.store import Store, open_store
from reid_pipeline.pipeline.observe import observe
from reid_pipeline.pipeline.progress import ProgressBars
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.settings import Site
from reid_pipeline.video.discovery import find_recordings

RUNS_FOLDER = Path("runs")


def choose_folder(out: Path | None, title: str) -> Path:
    """A folder that holds nothing yet."""
    if out is None:
        names = (title if number == 1 else f"{title}-{number}" for number in count(1))
        return next(folder for name in names if not (folder := RUNS_FOLDER / name).exists())
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ReidError(f"{out} is not an empty folder, and a run overwrites nothing: choose another --out")
    return out


@contextmanager
def observed_site(site: Site, folder: Path, title: str, progress: bool) -> Iterator[tuple[Store, bool]]:
    """Fill a new store. Also yields whether the run was interrupted."""
    analysis = site.analysis
    recordings = find_recordings(site)
    embedder = Embedder(analysis.embedder, analysis.device, analysis.precision)
    detector = load_detector(analysis.detector, analysis.device, analysis.precision)
    cv2.setNumThreads(1)  # The stages already keep every core busy.
    with open_store(folder, create=True) as store:
        if store.fact("site"):
            raise ReidError(f"another run has just been written to {folder}")
        store.set_fact("title", title)
        store.set_fact("site", site.model_dump(mode="json"))
        store.set_fact("models", {"detector": asdict(detector.record), "embedder": asdict(embedder.record)})
        ids = store.add_recordings(recordings)
        store.commit()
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
