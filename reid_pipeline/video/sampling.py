"""Which frames are analysed, and what counts as a gap, for videos and pictures alike."""

import math

from reid_pipeline.core.gaps import Gap, GapCause
from reid_pipeline.core.records import Coverage, Recording

DEFAULT_FPS = 25.0
LEAST_GAP_S = 1.0


def slot(offset_s: float, period_s: float, fps: float) -> int:
    """The first frame of each slot is analysed."""
    # A quarter of a frame's grace, so that rounded stamps do not slip into the slot before.
    return math.floor((offset_s + period_s / 4) * fps)


def least_gap_s(period_s: float) -> float:
    return max(LEAST_GAP_S, 2 * period_s)


def assumed_rate(fps: float, origin: str) -> str:
    return f"has no timestamps, so times assume {fps:.4g} frames a second ({origin}): the camera's 'fps' sets another"


def misfit(error: Exception) -> Coverage:
    """Of a recording that the camera's settings do not fit."""
    return Coverage(gaps=[Gap(0.0, None, GapCause.NOT_ANALYSED, str(error))])


def within_window(gaps: list[Gap], recording: Recording, length_s: float | None) -> list[Gap]:
    """What lies outside the part that was asked for is skipped, whatever else is wrong with it."""
    from_s, until_s = recording.from_s, recording.until_s
    end_s = math.inf if length_s is None else length_s
    kept = [Gap(0.0, min(from_s, end_s), GapCause.SKIPPED)] if from_s else []
    for gap in gaps:
        first_s, last_s = max(gap.offset_s, from_s), min(gap.end_s, until_s)
        if from_s <= gap.offset_s and gap.end_s <= until_s:
            kept.append(gap)
        elif first_s < last_s:
            kept.append(Gap(first_s, None if gap.duration_s is None else last_s - first_s, gap.cause, gap.detail))
    if until_s < end_s - 1e-3:
        kept.append(Gap(until_s, None if length_s is None else length_s - until_s, GapCause.SKIPPED))
    return kept
