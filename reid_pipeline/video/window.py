"""Apply --from and --until to a camera's recordings."""

import math
from dataclasses import replace
from datetime import datetime, tzinfo

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.clock_sources import lacks_zone
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Recording
from reid_pipeline.core.times import later, offset_into
from reid_pipeline.video.container import read_header

WHOLE = "its clock is unknown, so the clock times of --from and --until do not limit it"


def limited(
    recordings: list[Recording], analysis: Analysis, zone: tzinfo | None, clock_offset_s: float
) -> list[Recording]:
    """Those that reach into the time asked for, each with its part of it."""
    if analysis.since is None and analysis.until is None:
        return recordings

    def offset_s(limit: datetime | float | None, recording: Recording, unlimited: float) -> float:
        if lacks_zone(recording.clock) and isinstance(limit, datetime) and limit.tzinfo:
            advice = f"set 'timezone', or give {limit} without its offset"
            raise ReidError(f"{recording.name} is named in local time: {advice}")
        start = recording.start and later(recording.start, clock_offset_s)
        found_s = math.nan if limit is None else offset_into(limit, start, recording.clock, zone)
        return unlimited if math.isnan(found_s) else found_s

    windows = [(offset_s(analysis.since, each, 0), offset_s(analysis.until, each, math.inf)) for each in recordings]
    latest_begun_s = min((from_s for from_s, _ in windows if from_s > 0), default=0)
    kept = []
    for recording, (from_s, until_s) in zip(recordings, windows, strict=True):
        if until_s <= 0:
            continue
        if from_s > 0:
            header = read_header(recording.path, recording.track)
            length_s = (header.duration_s or 0) * (recording.speed or 1)
            # An estimated length is believed only once the next file has begun.
            if from_s >= length_s and (header.states_length or from_s > latest_begun_s):
                continue
        from_s = max(from_s, 0)
        notes = (WHOLE,) if analysis.limited_by_clock and not recording.start else ()
        reading = recording.reading + (f" from {from_s:.3f} until {until_s:.3f}")
        kept.append(replace(recording, from_s=from_s, until_s=until_s, notes=recording.notes + notes, reading=reading))
    return kept
