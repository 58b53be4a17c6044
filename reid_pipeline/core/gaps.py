"""The parts of a recording that were not analysed, and why."""

import math
from dataclasses import dataclass, replace
from enum import Enum, StrEnum
from typing import Self


class GapKind(StrEnum):
    """How reports and exports class a gap."""

    NOT_RECORDED = "not recorded"
    SKIPPED = "skipped on request"
    UNDECODED = "could not be decoded"
    NOT_ANALYSED = "not analysed"


class GapCause(Enum):
    """A gallery stores the names. The words are what reports say, and may be changed."""

    NOT_RECORDED = GapKind.NOT_RECORDED, ""
    SKIPPED = GapKind.SKIPPED, ""
    ERASED = GapKind.SKIPPED, "erased"
    UNDECODED = GapKind.UNDECODED, ""
    NOT_STARTED = GapKind.NOT_ANALYSED, "the run stopped early"
    INTERRUPTED = GapKind.NOT_ANALYSED, "the run was interrupted"
    NOT_ANALYSED = GapKind.NOT_ANALYSED, ""

    def __init__(self, kind: GapKind, words: str) -> None:
        self.kind, self.words = kind, words


@dataclass(frozen=True)
class Gap:
    offset_s: float
    duration_s: float | None
    """None when it lasts to an unknown end."""
    cause: GapCause
    detail: str = ""
    """For people to read, such as a decoder's message. No code depends on it."""

    @property
    def end_s(self) -> float:
        return math.inf if self.duration_s is None else self.offset_s + self.duration_s

    @property
    def text(self) -> str:
        return ": ".join(filter(None, (self.cause.kind, self.cause.words, self.detail)))

    def between(self, from_s: float, until_s: float) -> Self:
        """With the same cause, and these ends."""
        return replace(self, offset_s=from_s, duration_s=None if until_s == math.inf else until_s - from_s)
