"""How each recording's footage runs in time, judged by its tracklets."""

import numpy as np

from reid_pipeline.core.geometry import to_centre_size
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import grouped
from reid_pipeline.core.records import Floats

USUAL_PERIOD_S = 0.2
BRISK_QUANTILE, LEAST_MOVES = 0.75, 5
USUAL_SPEED, MOST_SPEED = 0.5, 3.0
"""In body heights a second, across the picture. No crowd keeps up the second, so its footage is a time-lapse."""


def frame_periods_s(seen: Observations) -> Floats:
    """For each tracklet, the time between its recording's analysed frames."""
    periods_s = np.full(len(seen.recordings), np.inf)
    recording, intervals_s, _ = _moves(seen)
    np.minimum.at(periods_s, recording, intervals_s)
    of_files_s = [each.duration_s / max(each.frames, 1) for each in seen.recordings]
    return np.where(np.isfinite(periods_s), periods_s, of_files_s)[seen.recording]


def speed_ups(seen: Observations) -> Floats:
    """For each tracklet, about how many real seconds pass in one of its camera's. It is 1 except in a time-lapse."""
    factors = np.ones(len(seen.cameras))
    camera = np.zeros(len(seen.recordings), int)
    camera[seen.recording] = seen.camera
    recording, intervals_s, distances = _moves(seen)
    for number, rows in grouped(camera[recording]).items():
        speed = np.quantile(distances[rows] / intervals_s[rows], BRISK_QUANTILE)
        if len(rows) >= LEAST_MOVES and speed > MOST_SPEED:
            factors[number] = speed / USUAL_SPEED
    return factors[seen.camera]


def _moves(seen: Observations) -> tuple[np.ndarray, Floats, Floats]:
    """From each detection of a tracklet to its next: the recording, the time, and the distance in body heights."""
    intervals_s, boxes = np.diff(seen.steps["offset_s"]), to_centre_size(seen.steps["box"])
    within = intervals_s > 0
    within[seen.bounds[1:-1] - 1] = False
    distances = np.hypot(*np.diff(boxes[:, :2], axis=0).T) / boxes[1:, 3]
    return np.repeat(seen.recording, np.diff(seen.bounds))[1:][within], intervals_s[within], distances[within]
