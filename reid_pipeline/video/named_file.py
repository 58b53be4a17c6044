"""A file with the tokens of its path, and how files lie in time to each other."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_low
from typing import TypeVar

from reid_pipeline.core.records import SEAM_S
from reid_pipeline.video.container import read_header
from reid_pipeline.video.name_stamps import TIME
from reid_pipeline.video.name_times import Timing
from reid_pipeline.video.name_words import KINDS, SIDES, Token, tokens_of

HEADERS_READ = 8
"""For each question that names alone cannot answer."""
SAME_START_S = 1.0
T = TypeVar("T")


@dataclass
class NamedFile:
    path: Path
    rest: str
    """As `Timing.rest`, from the camera's source down."""
    timing: Timing
    dropped: set[int] = field(default_factory=set)
    """Where each token starts that has been found to name no camera."""
    lesser_copy: bool = False

    @cached_property
    def tokens(self) -> list[Token]:
        return tokens_of(self.rest)

    @cached_property
    def start_s(self) -> float:
        start = self.timing.start
        return start.replace(tzinfo=start.tzinfo or UTC).timestamp() if start else 0.0

    @cached_property
    def length_s(self) -> float:
        return self.timing.length_s or read_header(self.path).duration_s or 0.0

    @cached_property
    def place_end(self) -> int:
        return self.rest.rfind("/", 0, self.rest.find(TIME) if TIME in self.rest else None)

    @property
    def kept(self) -> list[Token]:
        return [token for token in self.tokens if token.start not in self.dropped]

    @property
    def place(self) -> list[Token]:
        """Of the folders above every time. They may be cameras, or only the way that someone sorts files."""
        return [token for token in self.kept if token.start < self.place_end]

    @property
    def name(self) -> list[Token]:
        """All that is kept besides the place."""
        return [token for token in self.kept if token.start > self.place_end]

    @property
    def is_named_before_time(self) -> bool:
        return any(token.kind != "flag" and not token.after_time and token.text not in KINDS for token in self.name)

    @property
    def names_a_side(self) -> bool:
        return any(token.text in SIDES for token in self.tokens)

    @property
    def is_one_of_many(self) -> bool:
        """Whether it has a date or a running number."""
        return TIME in self.rest or any(each.kind == "number" and each.start in self.dropped for each in self.tokens)

    @property
    def channel(self) -> str | None:
        """What is kept, as the path spells it."""
        text = self.rest
        for token in self.tokens:
            if token.start in self.dropped:
                text = text[: token.start] + TIME * (token.end - token.start) + text[token.end :]
        pieces = (piece.strip(" _-.,") for piece in re.split(f"[/{TIME}]+", text))
        return " ".join(dict.fromkeys(piece for piece in pieces if piece.strip("()[]{}~+@#= _-.,"))) or None

    def drop(self, tokens: Iterable[Token]) -> None:
        self.dropped.update(token.start for token in tokens)


Pair = tuple[NamedFile, NamedFile]
"""A file, and the next to start."""


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def in_time(files: Iterable[NamedFile]) -> list[NamedFile]:
    return sorted(files, key=lambda file: file.start_s)


def start_together(pair: Pair) -> bool:
    return pair[1].start_s - pair[0].start_s <= SAME_START_S


def shared_parts(pairs: Iterable[Pair]) -> list[float]:
    """For a few of the pairs, the share of the first file that runs beside the second."""
    return [
        1 - (second.start_s - first.start_s) / first.length_s
        if second.start_s < first.start_s + first.length_s - SEAM_S
        else 0.0
        for first, second in islice(pairs, HEADERS_READ)
    ]


def adjoin(pairs: Sequence[Pair]) -> bool:
    """Whether each file ends just as the next begins. Once may be chance."""
    return len(pairs) > 1 and all(
        first.length_s and abs(second.start_s - first.start_s - first.length_s) <= SAME_START_S
        for first, second in pairs[:HEADERS_READ]
    )


def take_turns(series: Sequence[Sequence[NamedFile]]) -> bool:
    """Whether these are one series: each takes over just when another's next file is due, and none runs beside one."""
    starts = sorted((file.start_s, number) for number, files in enumerate(series) for file in files)
    steps = [(after_s - before_s, one, other) for (before_s, one), (after_s, other) in pairwise(starts)]
    if len(series) < 2 or not (own_s := [step_s for step_s, one, other in steps if one == other]):
        return False
    usual_s = median_low(own_s)
    changes = [(step_s, one, other) for step_s, one, other in steps if one != other]
    seams = [pair for step_s, *pair in changes if abs(step_s - usual_s) <= SEAM_S]
    # Someone who walks on from camera to camera leaves such files too, but seldom comes back on time.
    enough = len(seams) >= len(series) or series[0][0].names_a_side
    all_joined = len({number for pair in seams for number in pair}) == len(series)
    return enough and all_joined and all(step_s >= usual_s - SEAM_S > 0 for step_s, *_ in changes)
