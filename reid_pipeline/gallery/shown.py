"""Whom and what a written file shows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

FORMAT_1_RECORDS = "files written in format 1"
"""The fact that holds the records which the migration made, until they are moved to the others."""


@dataclass(frozen=True)
class Shown:
    """What a file shows, or what was erased."""

    tracklets: tuple[tuple[int, int], ...] = ()
    """The first and last of each run of ids, rising."""
    footage: tuple[tuple[int, float, float], ...] = ()
    """A recording's id and two offsets, between which everyone in view is meant."""
    contents: tuple[str, ...] = ()
    """For what was erased: the SHA-256s of other people's crops that showed it."""

    @classmethod
    def of(
        cls,
        tracklets: Iterable[int] = (),
        footage: Iterable[tuple[int, float, float]] = (),
        contents: Iterable[str] = (),
    ) -> Self:
        ids = np.unique(np.fromiter(tracklets, int))
        runs = np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1) if len(ids) else []
        return cls(tuple((int(run[0]), int(run[-1])) for run in runs), tuple(footage), tuple(contents))

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        tracklets, footage = (tuple(map(tuple, values[name])) for name in ("tracklets", "footage"))
        return cls(tracklets, footage, tuple(values.get("contents", ())))

    @property
    def ids(self) -> list[int]:
        return [key for first, last in self.tracklets for key in range(first, last + 1)]

    def __bool__(self) -> bool:
        return bool(self.tracklets or self.footage)

    def __or__(self, other: "Shown") -> "Shown":
        return Shown.of(self.ids + other.ids, self.footage + other.footage, self.contents + other.contents)

    def test(self) -> Callable[["Shown"], bool]:
        """Gives a quick test of whether another has anything in common with this."""
        firsts, lasts = np.array([*self.tracklets, (np.inf, np.inf)]).T
        stretches: dict[int, list[tuple[float, float]]] = {}
        for recording, from_s, until_s in self.footage:
            stretches.setdefault(recording, []).append((from_s, until_s))

        def meets(other: Shown) -> bool:
            return any(firsts[lasts.searchsorted(first)] <= last for first, last in other.tracklets) or any(
                from_s < b and a < until_s for key, a, b in other.footage for from_s, until_s in stretches.get(key, ())
            )

        return meets


@dataclass(frozen=True)
class WrittenFile:
    path: str
    """Where it was written: relative to the run's folder, if it lies in that."""
    size: int | None
    """Format 1 did not note it."""
    sha256: str
    shows: Shown

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        return cls(values["path"], values["size"], values["sha256"], Shown.from_json(values["shows"]))

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"shows": vars(self.shows)}
