"""A live run's health, as Prometheus metrics."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, start_http_server

from reid_pipeline.core.errors import ReidError

LAG_BUCKETS_S = (0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 30)


class Health:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        camera = ["camera"]
        self.up = Gauge("reid_camera_up", "Whether frames are arriving.", camera, registry=registry)
        self.outages = Counter("reid_camera_outages", "Times the camera was lost.", camera, registry=registry)
        self.frames = Counter("reid_frames", "Frames received.", camera, registry=registry)
        self.dropped = Counter("reid_frames_dropped", "Frames due for analysis and dropped.", camera, registry=registry)
        self.tracklets = Counter("reid_tracklets", "Tracklets stored.", camera, registry=registry)
        self.lag = Histogram(
            "reid_lag_seconds",
            "From a frame's time until its results are stored.",
            camera,
            registry=registry,
            buckets=LAG_BUCKETS_S,
        )
        self.linking = Gauge("reid_linking_seconds", "How long the latest linking took.", registry=registry)

    @contextmanager
    def served(self, port: int) -> Iterator[None]:
        try:
            server, _ = start_http_server(port, "127.0.0.1", self._registry)
        except (OSError, OverflowError) as error:
            raise ReidError(f"cannot serve metrics on port {port}: {error}") from error
        try:
            yield
        finally:
            server.shutdown()
            server.server_close()
