"""Where and when to look."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.times import offset_into, parse_limit
from reid_pipeline.gallery.index_files import Columns
from reid_pipeline.gallery.observations import read_clocks
from reid_pipeline.gallery.store import Store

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

    def admit(self, store: Store, rows: Columns) -> np.ndarray:
        """Which rows of the index were seen there and then."""
        if not self.cameras and self.since is None and self.until is None:
            return np.ones(len(rows["id"]), bool)
        windows, recording = self.windows(store), rows["recording"]
        since_s, until_s = bounds = np.full((2, max(windows, default=0) + 2), np.nan)  # The last is for all others.
        bounds[:, list(windows)] = np.reshape(list(windows.values()), (-1, 2)).T
        # Most recordings are in or out as a whole, and their rows need no closer look.
        longest_s = rows["end_s"].max(initial=0)
        whole, some = (since_s <= 0) & (until_s >= longest_s), (since_s <= longest_s) & (until_s >= 0)
        admitted = whole.take(recording, mode="clip")
        near = np.flatnonzero((some & ~whole).take(recording, mode="clip"))
        recording = recording[near]
        admitted[near] = (rows["end_s"][near] >= since_s[recording]) & (rows["start_s"][near] <= until_s[recording])
        return admitted

    def windows(self, store: Store) -> dict[int, tuple[float, float]]:
        """The offsets to look between, by recording id. A clock time leaves out the recordings that have no clock."""
        site = store.site
        known = [camera.id for camera in site.cameras]
        if unknown := set(self.cameras) - set(known):
            raise ReidError(f"this run has no camera '{min(unknown)}': it has {', '.join(known)}")
        clocks = read_clocks(store, [each for each in site.cameras if not self.cameras or each.id in self.cameras])
        since, until = _read(self.since, -math.inf), _read(self.until, math.inf)
        if isinstance(since, datetime) or isinstance(until, datetime):
            clocks = [(key, start, clock) for key, start, clock in clocks if start]
            if not clocks:
                raise ReidError("the clock of this footage is unknown: give times as offsets, like 90s or +1:30")

        windows = {}
        for key, start, clock in clocks:
            # Nothing is lost by a wrong guess here, so with no zone the recording's own will do.
            zone = site.timezone or (start.tzinfo if start else None)
            windows[key] = offset_into(since, start, clock, zone), offset_into(until, start, clock, zone)
        if windows and all(since_s > until_s for since_s, until_s in windows.values()):
            raise ReidError("the end of the time to search is before its start")
        return windows


def _read(moment: Moment | None, unset: float) -> datetime | float:
    try:
        return unset if moment is None else parse_limit(moment)
    except ValueError as error:
        raise ReidError(str(error)) from error
