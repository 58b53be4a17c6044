"""A whole run: check the input, observe it, and store what was seen."""

import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from reid_pipeline.config.settings import Site
from reid_pipeline.core.errors import ReidError
from reid_pipeline.detectors.base import Detector
from reid_pipeline.detectors.catalog import load_detector
from reid_pipeline.gallery.live_pictures import publishing
from reid_pipeline.gallery.relinking import link_gallery
from reid_pipeline.gallery.retention import expire
from reid_pipeline.gallery.store import Store
from reid_pipeline.pipeline.intake import Intake
from reid_pipeline.pipeline.observe import Watch, observe
from reid_pipeline.pipeline.output_folder import Models, OutputFolder
from reid_pipeline.pipeline.progress import ProgressBars
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.video.discovery import find_recordings

if TYPE_CHECKING:
    from reid_pipeline.pipeline.cluster.dispatch import Dispatcher
    from reid_pipeline.pipeline.live.writer import LiveWriter

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Controls:
    """Where a run is done, and how it is followed and ended."""

    progress: bool = False
    events: Path | None = None
    metrics_port: int | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    load_watch: Callable[[Store, Embedder, Detector], Watch] | None = None
    ray: str | None = None
    """The address of the cluster that observes."""


@contextmanager
def observed_site(site: Site, output: OutputFolder, controls: Controls) -> Iterator[tuple[Store, bool]]:
    """Observe what the run's store lacks, and link. Also yields whether a stop left recordings unfinished."""
    site, analysis, stop = output.known_site(site), site.analysis, controls.stop
    found = find_recordings(site)
    addresses = [(camera, camera.stream_address()) for camera in site.cameras if camera.is_live]
    if not addresses and (controls.events or controls.metrics_port or site.watch):
        raise ReidError("events, metrics and a watch list are for runs with a live camera, and this one has none")
    with (
        _networks(site, output, controls.ray, live=bool(addresses)) as (detector, embedder, models, cluster),
        output.open(site, models, embedder.record.device, controls.progress) as store,
    ):
        intake = Intake(store, found)
        expire(store)
        store.commit()
        recordings = list(intake.unfinished)
        with ExitStack() as stack, ExitStack() as drained:
            stack.callback(intake.close)
            stack.enter_context(_stop_on_signals(stop))
            writer, publish, cameras = None, None, []
            if addresses:
                from reid_pipeline.pipeline.live.tracking import track_camera, warm_up
                from reid_pipeline.pipeline.live.wall import snapshots

                warm_up(embedder)
                watch = controls.load_watch(store, embedder, detector) if controls.load_watch else None
                store.commit()
                live_ids = [camera.id for camera, _ in addresses]
                writer = stack.enter_context(_kept_live(store, live_ids, controls, watch))
                publish = stack.enter_context(publishing(store.folder, live_ids))
                if not cluster:
                    cameras = [track_camera(*each, detector, analysis, stop, snapshots(publish)) for each in addresses]
            bars = drained.enter_context(ProgressBars(recordings, controls.progress and bool(recordings)))
            if cluster:
                all_news = cluster.observe(recordings, addresses, store.folder, publish, stop)
            else:
                all_news = observe(recordings, cameras, detector, embedder, analysis, stop)
            for news in drained.enter_context(closing(all_news)):
                if writer and news.live:
                    writer.keep(news)
                else:
                    intake.keep(news)
                    bars.update(news)
                if writer:
                    writer.link_if_due(news)
            drained.close()
            expire(store)
            changes = link_gallery(store)
            store.commit()
            if writer:
                writer.tell_changes(changes)
        yield store, bool(intake.unfinished)


@contextmanager
def _networks(
    site: Site, output: OutputFolder, ray: str | None, live: bool
) -> Iterator[tuple[Detector, Embedder, Models, "Dispatcher | None"]]:
    """Beside a cluster, this machine's own only vouch for the weights and serve the watch list. They need no GPU."""
    analysis = site.analysis
    device, precision = analysis.device, analysis.precision
    with ExitStack() as stack:
        if ray is not None:
            from reid_pipeline.pipeline.cluster.connection import connected

            stack.enter_context(connected(ray))
            device, precision = "cpu", "auto" if precision == "fp16" else precision
        # A wrong name is refused before a detector is downloaded. With none, the detector helps to find the gallery.
        embedder = Embedder(analysis.embedder, device, precision) if analysis.embedder else None
        detector = load_detector(analysis.detector, device, precision)
        if not embedder:
            analysis = analysis.model_copy(update={"embedder": output.own_embedder(site, detector.record)})
            embedder = Embedder(analysis.embedder, device, precision)
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)  # The stages already keep every core busy.
        models, cluster = {"detector": detector.record, "embedder": embedder.record}, None
        if ray is not None:
            from reid_pipeline.pipeline.cluster.launch import launched

            cluster = stack.enter_context(launched(detector, models, analysis, live))
        yield detector, embedder, cluster.models if cluster else models, cluster


@contextmanager
def _kept_live(store: Store, cameras: list[str], controls: Controls, watch: Watch | None) -> Iterator["LiveWriter"]:
    from reid_pipeline.pipeline.live.health import Health
    from reid_pipeline.pipeline.live.writer import LiveWriter

    with ExitStack() as stack:
        health, events = Health(), None
        if controls.metrics_port:
            stack.enter_context(health.served(controls.metrics_port))
        if controls.events:
            to_file = str(controls.events) != "-"
            events = stack.enter_context(controls.events.open("a", encoding="utf-8")) if to_file else sys.stdout
        writer = LiveWriter(store, cameras, health, events, stack.enter_context(ThreadPoolExecutor(1)), watch)
        log.info("Watching live cameras into %s. Stop with Ctrl-C; `export` works meanwhile.", store.folder)
        writer.tell("started", run=str(store.folder))
        yield writer
        writer.tell("stopped")


@contextmanager
def _stop_on_signals(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM lets the stages drain. The second acts as usual."""
    may_handle = threading.current_thread() is threading.main_thread()
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if may_handle}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def on_signal(*_: object) -> None:
        stop.set()
        restore()

    for number in previous:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        restore()
