"""Cut more crops from the video, for a run that stored too few to learn from."""

import time
from collections.abc import Iterator

import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.records import Crop, Detections
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.footage import frames_of
from reid_pipeline.trackers.crops import box_qualities, cut_crop


def cut_more(store: Store, seen: Observations, count: int, until_s: float) -> Iterator[tuple[int, Crop]]:
    """Up to `count`, spread evenly over all detections, with their rows. Recordings that are gone give none."""
    every, fps = len(seen.steps) // count + 1, store.site.analysis.fps
    recording_of = np.repeat(seen.recording, np.diff(seen.bounds))
    for row in range(len(seen)):
        wanted = {
            int(seen.steps["frame"][step]): step for step in range(*seen.bounds[row : row + 2]) if step % every == 0
        }
        if not wanted or time.monotonic() > until_s:
            continue
        try:
            frames = frames_of(
                store, seen.recordings[seen.recording[row]], seen.start_s[row], seen.end_s[row] + 1e-3, fps
            )
        except ReidError:
            continue
        for frame in frames:
            if (step := wanted.get(frame.number)) is not None:
                present = (recording_of == seen.recording[row]) & (seen.steps["frame"] == frame.number)
                qualities = box_qualities(
                    Detections(seen.steps["box"][present], seen.steps["score"][present]), frame.size
                )
                quality = float(qualities[present[:step].sum()])
                yield row, Crop(frame.offset_s, quality, cut_crop(frame, seen.steps["box"][step]))
