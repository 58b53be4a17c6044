"""Split what is left of a path, once its times are taken out, into words, numbers and ids."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from reid_pipeline.video.name_stamps import ADDRESS, TIME


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


CAMERA_WORDS = _words("cam camera kamera camara ch chn chan channel ipc ipcam monitor view room lens")
"""The number after one of these names a camera."""
CAMERA_LETTERS = _words("a c d")
PART_WORDS = _words("part pt seg segment chunk chapter")
"""The number after one of these counts files."""
SIDES = _words("f r b i front rear back interior inside cabin left right")
SMALL_STREAMS = _words("sub substream extra lrv")
MEDIA_WORDS = _words(
    "video videos vid movie movies mov clip clips rec record records recording recordings footage file files media "
    "dcim dav img export exports download downloads archive backup"
)
CAUSES = _words(
    "normal continuous cont regular timer timed schedule scheduled loop recent saved sentry manual locked protected ro "
    "event events evt motion alarm alarms alert alerts detection ding "
    "person human people face vehicle car truck bicycle animal pet dog cat package "
    "sound pir intrusion linecrossing mdalarm"
)
STATES = _words("open tmp temp partial incomplete copy remux remuxed converted mainstream")
KINDS = MEDIA_WORDS | SMALL_STREAMS | CAUSES | STATES
"""These say why or how something was recorded, and not by which camera."""
VEHICLE_KINDS = _words("parking park emergency emr sos impact incident lapse timelapse no ev pa la n e p m")
"""Kinds only beside one of `SIDES`, since a building may have a camera called "parking"."""
SORTING_WORDS = _words(
    "day today yesterday week month night morning afternoon evening old new batch card disk part "
    "monday tuesday wednesday thursday friday saturday sunday"
)
"""Of folders that people make to sort one camera's files."""

_FIELD = re.compile(
    r"(?P<id>[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
    rf"|(?P<address>{ADDRESS.pattern})"
    r"|(?P<flag>\[[A-Z]\](?:\[[\d@]+\])*|\(\d\d?\)$|(?<![^\W_])Rec[MS][0-9A-F]{2}(?![^\W_]))"
    r"|[^\W_]+"
)
_RUN = re.compile(r"[0-9]+|[A-Z]?[a-z]+(?![^\x00-\x7f])|[A-Z]+(?![a-z]|[^\x00-\x7f])|[^0-9]+")
_HEX = re.compile(r"[0-9a-f]{7,}|(?!\d+[A-F]$)[0-9A-F]{7,}")
# As dashcams end their names: NF is normal and front, RL is rear and low quality.
_TWO_MARKS = re.compile(r"[NEPM][FRI]|[FR][HL]")


@dataclass(slots=True)
class Token:
    text: str
    """In lower case."""
    kind: Literal["word", "number", "id", "address", "flag"]
    start: int
    end: int
    field: tuple[int, int]
    """The span of the letters and digits that it stands in."""
    after_time: bool
    in_name: bool
    """As opposed to a folder's."""
    before: "Token | None"
    """The token just before it, unless a time or a slash lies between."""


def tokens_of(rest: str) -> list[Token]:
    tokens: list[Token] = []
    name_at, time_at = rest.rfind("/"), rest.find(TIME)
    time_in_name = max(rest.find(TIME, name_at + 1), time_at)

    def add(kind: Literal["word", "number", "id", "address", "flag"], span: tuple[int, int]) -> None:
        start, end = span
        before = tokens[-1] if tokens and not set(rest[tokens[-1].end : start]) & {"/", TIME} else None
        after_time = 0 <= (time_in_name if start > name_at else time_at) < start
        tokens.append(Token(rest[start:end].lower(), kind, *span, field.span(), after_time, start > name_at, before))

    for field in _FIELD.finditer(rest):
        if field.lastgroup or _looks_random(field[0]):
            add(field.lastgroup or "id", field.span())  # type: ignore[arg-type]
            continue
        if field[0].lower() in KINDS:  # Whatever its capitals.
            add("word", field.span())
            continue
        for run in _RUN.finditer(rest, *field.span()):
            if 0 <= time_at < run.start() and run.end() == len(rest) and _TWO_MARKS.fullmatch(run[0]):
                add("word", (run.start(), run.start() + 1))
                add("word", (run.start() + 1, run.end()))
            else:
                add("number" if run[0].isascii() and run[0].isdigit() else "word", run.span())
    return tokens


def texts(tokens: Iterable[Token]) -> tuple[str, ...]:
    return tuple(token.text for token in tokens)


def numbers_camera(token: Token) -> bool:
    if token.kind != "number" or not (before := token.before):
        return False
    lettered = before.text in CAMERA_LETTERS and before.field == token.field and len(token.text) <= 3
    return lettered or before.text in CAMERA_WORDS or (before.kind == "address" and len(token.text) <= 3)


def is_kind(name: str, on_vehicle: bool = False) -> bool:
    words = words_of(name)
    return bool(words) and all(word in KINDS or (on_vehicle and word in VEHICLE_KINDS) for word in words)


def words_of(text: str) -> list[str]:
    return [run.lower() for field in re.findall(r"[^\W_]+", text) for run in _RUN.findall(field)]


def _looks_random(field: str) -> bool:
    """As 5E30 and x7k2pq do, and cam1a and 0001F do not."""
    runs = re.findall(r"[0-9]+|[^0-9]+", field.lower())
    if len(field) < 4 or not field.isascii() or not CAMERA_WORDS.isdisjoint(runs):
        return False
    return (
        bool(len(runs) > 1 and _HEX.fullmatch(field))
        or len(runs) > 2
        or (len(runs) == 2 and runs[0].isdigit() and len(runs[0]) < 3 and len(field) <= 8)
    )
