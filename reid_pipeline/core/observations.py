"""A run's recordings and tracklets as arrays, which is what linking and appearance work on."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np

from reid_pipeline.core.clock_sources import ClockSource
from reid_pipeline.core.records import Floats, Ints, SourceHash

Stretch = tuple[float, float]
"""From one offset until another."""


@dataclass(frozen=True)
class StoredRecording:
    id: int
    camera: str
    name: str
    start: datetime | None
    frames: int
    duration_s: float
    width: int
    height: int
    path: str
    clock: ClockSource | None
    clock_doubt: str | None
    notes: list[str]
    dropped: int
    repeated: tuple[Stretch, ...] = ()
    """What another recording of the camera also holds, and is analysed there only."""
    hashes: tuple[SourceHash, ...] = ()
    """Taken as it was analysed, oldest first: a file that grew has several. Format 1 and live cameras have none."""

    @property
    def sha256(self) -> str | None:
        return self.hashes[-1].sha256 if self.hashes else None


@dataclass(frozen=True)
class Observations:
    """Every array but `steps` has one row for each tracklet."""

    recordings: list[StoredRecording]
    ids: Ints
    recording: Ints
    """An index into `recordings`."""
    follows: Ints
    """A row, or -1."""
    doubt: Floats
    infrared: np.ndarray
    weight: Floats
    """The summed quality of the crops."""
    steps: np.ndarray
    bounds: Ints
    """Row i has steps[bounds[i]:bounds[i + 1]]."""

    def __len__(self) -> int:
        return len(self.ids)

    def steps_of(self, row: int) -> np.ndarray:
        return self.steps[self.bounds[row] : self.bounds[row + 1]]

    def only(self, kept: np.ndarray) -> "Observations":
        """The tracklets for which `kept` is true."""
        counts, new_row = np.diff(self.bounds), np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        columns = {name: getattr(self, name)[kept] for name in ("ids", "recording", "doubt", "infrared", "weight")}
        steps, bounds = self.steps[np.repeat(kept, counts)], np.append(0, np.cumsum(counts[kept]))
        return replace(self, **columns, follows=new_row[self.follows[kept]], steps=steps, bounds=bounds)

    @cached_property
    def track(self) -> Ints:
        """The first row of each tracklet's chain of `follows`."""
        first = np.where(self.follows >= 0, self.follows, np.arange(len(self)))
        while (first[first] != first).any():
            first = first[first]
        return first

    @cached_property
    def start_s(self) -> Floats:
        return self.steps["offset_s"][self.bounds[:-1]]

    @cached_property
    def end_s(self) -> Floats:
        return self.steps["offset_s"][self.bounds[1:] - 1]

    @cached_property
    def frame_size(self) -> Ints:
        return np.array([(recording.width, recording.height) for recording in self.recordings])[self.recording]

    @cached_property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(recording.camera for recording in self.recordings))

    @cached_property
    def camera(self) -> Ints:
        """An index into `cameras`."""
        index = {name: position for position, name in enumerate(self.cameras)}
        return np.array([index[recording.camera] for recording in self.recordings], int)[self.recording]
