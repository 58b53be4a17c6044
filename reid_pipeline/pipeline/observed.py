"""What observing tells of a recording as it goes."""

from dataclasses import dataclass

from reid_pipeline.core.gaps import GapCause
from reid_pipeline.core.records import Coverage, Recording, SourceHash, Tracklet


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
    """For a file: the degrees clockwise by which its pictures were turned. It is settled before the first tracklet."""
    source_hash: SourceHash | None = None
    """In the last news of a file that was read to its end."""

    @property
    def interrupted(self) -> bool:
        return self.coverage is not None and any(gap.cause is GapCause.INTERRUPTED for gap in self.coverage.gaps)
