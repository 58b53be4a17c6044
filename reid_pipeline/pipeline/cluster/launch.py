"""Start a run's workers, with the driver's weights."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from reid_pipeline.config.settings import Analysis
from reid_pipeline.detectors.base import Detector
from reid_pipeline.pipeline.cluster.dispatch import Dispatcher
from reid_pipeline.pipeline.cluster.pool import Pool
from reid_pipeline.pipeline.cluster.weights_bundle import WeightsBundle
from reid_pipeline.pipeline.output_folder import Models
from reid_pipeline.reid.catalog import resolve_embedder

STRAGGLERS_S = 10.0
"""How long cameras wait for the other workers, since moving one later costs a gap."""


@contextmanager
def launched(detector: Detector, models: Models, analysis: Analysis, live: bool) -> Iterator[Dispatcher]:
    """Waits for a first worker, so that a cluster that cannot do the work fails before anything is written."""
    bundles = {
        "detector": WeightsBundle.of(detector.source),
        "embedder": WeightsBundle.of(resolve_embedder(analysis.embedder)),
    }
    with closing(Pool(bundles, analysis, live)) as pool:
        begin_s = math.inf
        while not pool.ready or (len(pool.ready) < len(pool.slots) and time.monotonic() < begin_s):
            pool.poll(wait=True)
            pool.insist_on_workers()
            if pool.ready:
                begin_s = min(begin_s, time.monotonic() + STRAGGLERS_S * live)
        used = pool.ready[0].models or {}
        yield Dispatcher(
            pool,
            {role: replace(models[role], device=own.device, precision=own.precision) for role, own in used.items()},
        )
