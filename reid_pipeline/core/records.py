"""What passes between the stages. Times are in seconds; boxes are x0, y0, x1, y1 in upright display pixels."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reid_pipeline.core.clock_sources import ClockSource
from reid_pipeline.core.gaps import Gap

Pixels = NDArray[np.uint8]
"""RGB, (height, width, 3)."""
Floats = NDArray[np.floating]
Ints = NDArray[np.integer]

# One detection on a tracklet's way. The store keeps these bytes, so a change needs a migration.
STEP = np.dtype([("frame", "<i8"), ("offset_s", "<f8"), ("box", "<f4", 4), ("score", "<f4")])


@dataclass(frozen=True)
class Recording:
    camera: str
    path: Path
    name: str
    """As reports show it: the path below the site's folder."""
    size: int
    fingerprint: str
    """Of some early bytes: it tells a file that grew from one that was replaced."""
    start: datetime | None = None
    clock: ClockSource | None = None
    """Where `start` came from."""
    clock_doubt: str | None = None
    """Why there is no `start`, in words."""
    reading: str = ""
    """The settings that change how it is decoded. When they change, it is analysed again."""
    fps: float | None = None
    """The rate of footage that has no timestamps."""
    aspect: float | None = None
    """The true width of the whole picture over its height."""
    track: int | None = None
    rotate: int | None = None
    crop: tuple[int, int, int, int] | None = None
    speed: float | None = None
    """These four are the camera's settings of those names."""
    from_s: float = 0.0
    until_s: float = math.inf
    """The part to analyse."""
    notes: tuple[str, ...] = ()
    images: tuple[Path, ...] = field(default=(), compare=False, repr=False)
    """The frames, if `path` is a folder of pictures."""

    @property
    def path_text(self) -> str:
        """Valid text even where the path's bytes are not UTF-8."""
        return str(self.path).encode(errors="backslashreplace").decode()


SEAM_S = 2.0
"""Recorders' names give whole seconds, so adjoining files can seem to overlap or lie apart by this much."""


@dataclass(frozen=True)
class SourceHash:
    """Of a recording's whole file, as `sha256sum` gives it."""

    sha256: str
    size: int
    pictures: int = 0
    """For a folder of pictures, how many. The hash is then that of the list of their hashes, one to a line."""


@dataclass
class Coverage:
    """What decoding found, as opposed to what the header claims."""

    frames: int = 0
    duration_s: float = 0.0
    width: int = 0
    height: int = 0
    dropped: int = 0
    """Live frames that were due for analysis and came too fast."""
    gaps: list[Gap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Assumptions that were made, and advice."""


@dataclass(frozen=True)
class Detections:
    boxes: Floats
    """(N, 4)."""
    scores: Floats
    """(N,), scaled so that every detector is fairly sure from 0.5 up."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: np.ndarray) -> "Detections":
        return Detections(self.boxes[chosen], self.scores[chosen])


NOBODY = Detections(np.zeros((0, 4), np.float32), np.zeros(0, np.float32))
SURE_SCORE = 0.35
"""A detection this good can start a track. Weaker ones only continue one."""


@dataclass
class Crop:
    offset_s: float
    quality: float
    """From 0 (hidden, cut off or tiny) to 1."""
    pixels: Pixels
    embedding: Floats | None = None


USABLE_WEIGHT = 0.5
"""Crops whose qualities add up to less than this say little about looks."""


@dataclass
class Tracklet:
    """One person in one recording, for as long as the tracker had no doubt."""

    number: int
    """Counts from 0 within the recording."""
    follows: int | None
    """The number of the tracklet that the tracker took for the same person just before."""
    doubt: float
    """How likely the tracker thinks it is wrong about `follows`."""
    steps: np.ndarray
    crops: list[Crop]
    other_frames: list[Pixels] = field(default_factory=list)
    """Crops that count toward the embedding and are not kept."""
    infrared: bool = False
    embedding: Floats | None = None


@dataclass(frozen=True)
class ModelRecord:
    name: str
    fingerprint: str
    """The SHA-256 of the weights, or the hub's commit."""
    device: str
    precision: str
    note: str | None = None
    two_stream: bool = False
    """Whether an embedder was trained to compare infrared with colour."""
