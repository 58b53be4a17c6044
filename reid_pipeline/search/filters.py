"""Where and when to look."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, tzinfo

import numpy as np

from reid_pipeline.errors import ReidError
from reid_pipeline.gallery.observations import StoredRecording, read_recordings
from reid_pipeline.gallery.results import timestamp
from reid_pipeline.gallery.store import Store
from reid_pipeline.records import lacks_zone
from reid_pipeline.times import in_zone, parse_limit

MOST_HITS = 200

Moment = datetime | float | str
"""A clock time, or seconds into each recording, or either as a user types it."""


@dataclass(frozen=True)
class Filters:
    cameras: Collection[str] = ()
    since: Moment | None = None
    until: Moment | None = None
    limit: int = 20

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= MOST_HITS:
            raise ReidError(f"the limit should be from 1 to {MOST_HITS}, not {self.limit}")

    def admit(self, store: Store, rows: np.ndarray) -> np.ndarray:
        """Which rows of the index were seen there and then."""
        if not self.cameras and self.since is None and self.until is None:
            return np.ones(len(rows), bool)
        windows = self.windows(store)
        bounds = np.full((max([rows["recording"].max(), *windows]) + 1, 2), np.nan)
        for recording, window in windows.items():
            bounds[recording] = window
        since_s, until_s = bounds[rows["recording"]].T
        return (rows["end_s"] >= since_s) & (rows["start_s"] <= until_s)

    def windows(self, store: Store) -> dict[int, tuple[float, float]]:
        """The offsets to look between, by recording id. A clock time leaves out the recordings that have no clock."""
        site = store.site
        known = [camera.id for camera in site.cameras]
        if unknown := set(self.cameras) - set(known):
            raise ReidError(f"this run has no camera '{min(unknown)}': it has {', '.join(known)}")
        recordings = [each for each in read_recordings(store) if not self.cameras or each.camera in self.cameras]
        since, until = _read(self.since, -math.inf, site.timezone), _read(self.until, math.inf, site.timezone)
        if isinstance(since, datetime) or isinstance(until, datetime):
            recordings = [each for each in recordings if each.start]
            if not recordings:
                raise ReidError("the clock of this footage is unknown: give times as offsets, like 90s or +1:30")
        windows = {each.id: (_offset_s(since, each), _offset_s(until, each)) for each in recordings}
        if windows and all(since_s > until_s for since_s, until_s in windows.values()):
            raise ReidError("the end of the time to search is before its start")
        return windows


def _read(moment: Moment | None, unset: float, zone: tzinfo | None) -> datetime | float:
    if moment is None:
        return unset
    try:
        limit = parse_limit(moment)
        return in_zone(limit, zone) if isinstance(limit, datetime) and zone and not limit.tzinfo else limit
    except ValueError as error:
        raise ReidError(str(error)) from error


def _offset_s(limit: datetime | float, recording: StoredRecording) -> float:
    if not isinstance(limit, datetime):
        return limit
    assert recording.start
    if not limit.tzinfo or lacks_zone(recording.clock):
        limit = limit.replace(tzinfo=recording.start.tzinfo)  # As the recording's own clock shows it.
    return timestamp(limit) - timestamp(recording.start)
