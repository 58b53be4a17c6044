"""What observing tells of a recording as it goes."""

from dataclasses import dataclass

from reid_pipeline.core.gaps import GapCause
from reid_pipeline.core.records import Coverage, Recording, Tracklet


@dataclass(frozen=True)
class Observed:
    """News of one recording."""

    recording: Recording
    offset_s: float
    """How far it has been read."""
    tracklets: list[Tracklet]
    coverage: Coverage | None = None
    """Set in the last news of a file, and in all news of a live camera."""
    live: bool = False
    last: bool = False
    rotate: int = 0
    """In the last news of a file: the degrees clockwise by which its pictures were turned."""

    @property
    def interrupted(self) -> bool:
        return self.coverage is not None and any(gap.cause is GapCause.INTERRUPTED for gap in self.coverage.gaps)
