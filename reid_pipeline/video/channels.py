"""Work out which files belong to one camera: the parts of their paths that stay the same while time goes on.

A token's looks give a first opinion, and the other files overrule it. What tells apart files that run at the same time
names a camera. What changes with every file does not.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_low
from typing import TypeVar

from reid_pipeline.records import SEAM_S
from reid_pipeline.video.container import read_header
from reid_pipeline.video.name_times import TIME, Timing
from reid_pipeline.video.name_words import (
    CAMERA_LETTERS,
    CAMERA_WORDS,
    KINDS,
    MEDIA_WORDS,
    PART_WORDS,
    SIDES,
    SMALL_STREAMS,
    VEHICLE_KINDS,
    Token,
    tokens_of,
    words_of,
)

HEADERS_READ = 8
"""For each question that names alone cannot answer."""
T = TypeVar("T")


@dataclass
class Clip:
    """A file, with the tokens of its path that are still thought to name its camera."""

    path: Path
    rest: str
    """As `Timing.rest`, from the camera's source down."""
    timing: Timing
    tokens: list[Token] = field(init=False)
    dropped: set[int] = field(default_factory=set)
    """Where each token starts that names no camera."""
    lesser_copy: bool = False

    def __post_init__(self) -> None:
        self.tokens = tokens_of(self.rest)

    @cached_property
    def start_s(self) -> float | None:
        start = self.timing.start
        return start.replace(tzinfo=start.tzinfo or UTC).timestamp() if start else None

    @cached_property
    def length_s(self) -> float:
        return self.timing.length_s or read_header(self.path).duration_s or 0.0

    @cached_property
    def place_end(self) -> int:
        """The end of the folders above every time. They may be cameras, or only the way that someone sorts files."""
        return self.rest.rfind("/", 0, self.rest.find(TIME) if TIME in self.rest else None)

    @property
    def kept(self) -> list[Token]:
        return [token for token in self.tokens if token.start not in self.dropped]

    @property
    def place(self) -> list[Token]:
        return [token for token in self.kept if token.start < self.place_end]

    @property
    def name(self) -> list[Token]:
        return [token for token in self.kept if token.start > self.place_end]

    @property
    def is_one_of_many(self) -> bool:
        """Whether it has a date or a running number."""
        return TIME in self.rest or any(each.kind == "number" and each.start in self.dropped for each in self.tokens)

    @property
    def channel(self) -> str | None:
        text = self.rest
        for token in self.tokens:
            if token.start in self.dropped:
                text = text[: token.start] + TIME * (token.end - token.start) + text[token.end :]
        pieces = (piece.strip(" _-.,") for piece in re.split(f"[/{TIME}]+", text))
        return " ".join(dict.fromkeys(piece for piece in pieces if piece.strip("()[]{}~+@#= _-.,"))) or None

    def drop(self, tokens: Iterable[Token]) -> None:
        self.dropped.update(token.start for token in tokens)


def keep_what_names_cameras(clips: Sequence[Clip], source_name: str) -> None:
    _mark_ids(clips)
    for group in grouped(clips, _skeleton):
        _sort_out_numbers(group)
    for clip in clips:
        _drop_marks(clip)
    _merge_kinds(clips)
    for group in grouped(clips, lambda clip: _texts(clip.name) if clip.start_s is not None else None):
        _sort_out_places(group, source_name)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def is_kind(name: str, on_vehicle: bool = False) -> bool:
    words = words_of(name)
    return bool(words) and all(word in KINDS or (on_vehicle and word in VEHICLE_KINDS) for word in words)


def on_vehicle(clip: Clip) -> bool:
    return any(token.text in SIDES for token in clip.tokens)


def numbers_camera(token: Token) -> bool:
    if token.kind != "number" or not (before := token.before):
        return False
    lettered = before.text in CAMERA_LETTERS and before.field == token.field and len(token.text) <= 3
    return lettered or before.text in CAMERA_WORDS or (before.kind == "address" and len(token.text) <= 3)


def follow_each_other(series: Sequence[Sequence[Clip]]) -> bool:
    """Whether each series takes over from another at the very moment that its next file was due, and none runs beside
    another."""
    timed = sorted((clip.start_s, n) for n, clips in enumerate(series) for clip in clips if clip.start_s is not None)
    steps = [(after_s - before_s, one, other) for (before_s, one), (after_s, other) in pairwise(timed)]
    if len(series) < 2 or not (own := [step_s for step_s, one, other in steps if one == other]):
        return False
    usual_s = median_low(own)
    changes = [(step_s, one, other) for step_s, one, other in steps if one != other]
    seams = [pair for step_s, *pair in changes if abs(step_s - usual_s) <= SEAM_S]
    # Once may be chance, unless the names also say which way the camera looks.
    enough = len(seams) > len(series) - 1 or on_vehicle(series[0][0])
    return (
        enough
        and len({n for pair in seams for n in pair}) == len(series)
        and all(step_s >= usual_s - SEAM_S > 0 for step_s, *_ in changes)
    )


def _texts(tokens: Iterable[Token]) -> tuple[str, ...]:
    return tuple(token.text for token in tokens)


def _skeleton(clip: Clip) -> Hashable:
    """Equal for paths that differ only in their numbers, ids and times."""
    tokens = ((None if t.kind in ("number", "id") else t.text, t.after_time, t.in_name) for t in clip.tokens)
    return clip.start_s is None, *tokens


def _mark_ids(clips: Sequence[Clip]) -> None:
    """A random id can look like a word, or like a number and a word. Its place among other ids gives it away."""
    fields = defaultdict(list)
    for clip in clips:
        in_name = grouped((token for token in clip.tokens if token.in_name), lambda token: token.field)
        for position, tokens in enumerate(in_name):
            start, end = tokens[0].field
            if TIME in clip.rest and end - start >= 4 and not any(map(numbers_camera, tokens)):
                fields[position, len(in_name), end - start, tokens[0].after_time].append((clip, tokens))
    for (*_, after_time), alike in fields.items():
        uses = Counter(_texts(tokens) for _, tokens in alike)
        ids = sum(tokens[0].kind == "id" for _, tokens in alike)
        all_differ = after_time and len(uses) == len(alike) > 8 and all(len(tokens) == 1 for _, tokens in alike)
        if all_differ or ids >= len(alike) / (4 if after_time else 2):
            for clip, (first, *others) in alike:
                if uses[_texts([first, *others])] == 1:
                    first.text, first.kind, first.end = "".join(_texts([first, *others])), "id", first.field[1]
                    clip.tokens = [token for token in clip.tokens if token is first or token.field != first.field]


def _sort_out_numbers(group: list[Clip]) -> None:
    """Those with the fewest values are judged first, and each among the files that agree in the ones kept so far."""
    tokens = group[0].tokens
    slots = [n for n, token in enumerate(tokens) if token.kind in ("number", "id") and token.start > group[0].place_end]
    kept = [n for n, token in enumerate(tokens) if token.start < group[0].place_end or numbers_camera(token)]
    values = {n: len({clip.tokens[n].text for clip in group}) for n in slots if n not in kept}
    for slot in sorted(values, key=lambda n: (values[n], n)):
        series = grouped(group, lambda clip: _texts(clip.tokens[n] for n in kept))
        if group[0].start_s is None:
            names_camera = not _counts_untimed_files(group, slot)
        else:
            series = [sorted(clips, key=lambda clip: clip.start_s or 0) for clips in series]
            last = values[slot] == max(values.values())
            names_camera = _names_camera(series, slot, last)
        if names_camera:
            kept.append(slot)
        else:
            for clip in group:
                token = clip.tokens[slot]
                clip.drop([token, token.before] if token.before and token.before.text in PART_WORDS else [token])


def _is_counter(text: str) -> bool:
    return len(text) > 3 or (len(text) == 3 and text[0] == "0")


def _is_named_before_time(clip: Clip) -> bool:
    return any(token.kind != "flag" and not token.after_time and token.text not in KINDS for token in clip.name)


def _counts_untimed_files(group: list[Clip], slot: int) -> bool:
    clip, texts = group[0], [each.tokens[slot].text for each in group]
    token = clip.tokens[slot]
    if token.before and token.before.text in PART_WORDS:
        return True
    if token.kind == "id":
        return token.after_time and token.in_name
    if _repeats_in_path(clip, token) or (token.after_time and token.in_name and _is_named_before_time(clip)):
        return True
    if len(clip.tokens) == 1 and len(token.text) in (3, 4):  # Rooms and channels are called 001, 101 and 2001.
        return "000" in texts or any(len(text) == 4 and text[0] == "0" for text in texts) or TIME in clip.rest
    return len(token.text) > 3 or (token.in_name and any(map(_is_counter, texts)))


def _repeats_in_path(clip: Clip, token: Token) -> bool:
    """As the number of an event does in 2026-03-14/12/12-video.mp4."""
    return token.after_time and sum(each.after_time and each.text == token.text for each in clip.tokens) > 1


def _names_camera(series: list[list[Clip]], slot: int, most_varied: bool) -> bool:
    clip = series[0][0]
    token = clip.tokens[slot]
    texts = [[each.tokens[slot].text for each in clips] for clips in series]
    if token.before and token.before.text in PART_WORDS:
        return False
    changes = [
        (one, other)
        for clips in series
        for one, other in pairwise(clips)
        if one.tokens[slot].text != other.tokens[slot].text
    ]
    together = sum((other.start_s or 0) - (one.start_s or 0) <= 1 for one, other in changes)
    each_once = all(len(set(own)) == len(own) for own in texts)
    if _looks_like_a_name(clip, token):
        least = _files_to_show_counting(token)
        rising = token.kind == "id" or all(own == sorted(own, key=lambda text: text.zfill(20)) for own in texts)
        return not (each_once and rising and max(map(len, texts)) >= least and not together and not _overlap(changes))
    if together > len(changes) / 4:
        # Unless they are the parts or the events of a camera that has a name already.
        named = _is_named_before_time(clip) and token.in_name and token.after_time
        numbered = any(map(numbers_camera, clip.tokens))
        parts = any(set(text) == {"0"} and len(text) > 2 for own in texts for text in own)
        return not (parts or (named and (numbered or (each_once and (token.kind == "id" or len(token.text) > 2)))))
    if each_once or (token.after_time and not changes):
        return False
    # It stays the same from file to file. So may the length or the cause of a recording, but those never run at once.
    days = grouped((each for clips in series for each in clips), lambda each: each.tokens[slot].text)
    stays = all(len({(each.start_s or 0) // 86_400 for each in clips}) < len(clips) for clips in days)
    alone = not token.after_time or (len(token.text) > 2 and most_varied and not _is_named_before_time(clip))
    return stays and (alone or _overlap(changes, most=True))


def _looks_like_a_name(clip: Clip, token: Token) -> bool:
    word = token.before if token.before and token.before.kind == "word" else None
    if token.kind == "id":
        return not token.after_time or not (token.in_name or TIME in clip.rest[: token.start].rpartition("/")[2])
    if (word and word.text in KINDS) or _repeats_in_path(clip, token):
        return False
    if not token.after_time:
        return len(token.text) < 4 or token.text[0] != "0"
    if word:
        return not _is_counter(token.text)
    if not token.in_name:
        return len(token.text) in (1, 3)  # Two digits below a date are an hour.
    return len(token.text) <= 2 and not any(each is not token and each.kind != "flag" for each in clip.name)


def _files_to_show_counting(token: Token) -> int:
    """Gate 1, Gate 2 and Gate 3 may well have a file each, one after the other."""
    if not token.in_name:
        return 9
    if token.kind == "id" or len(token.text) > 3:
        return 2 if token.before else 3
    return 3 if _is_counter(token.text) or (not token.before and len(token.text) < 3) else 9


def _overlap(pairs: Iterable[tuple[Clip, Clip]], most: bool = False) -> bool:
    """Whether the first of a pair still runs when the second starts."""
    sample = islice(pairs, HEADERS_READ)
    overlaps = [(other.start_s or 0) - (one.start_s or 0) < one.length_s - SEAM_S for one, other in sample]
    return sum(overlaps) > (len(overlaps) / 2 if most else 0)


def _drop_marks(clip: Clip) -> None:
    """Flags, and words in folders or after the time that say what kind of recording it is."""
    in_name = [token for token in clip.tokens if token.in_name]
    if in_name and in_name[0].kind == "flag":  # The recorder made up the whole name.
        clip.drop(in_name)
    for token in clip.tokens:
        before = token.before
        stream = bool(before and numbers_camera(before)) and token.text in {"main", *SMALL_STREAMS}
        quality = bool(before and before.end == token.start and before.text in SIDES) and token.text in ("h", "l")
        kind = (token.after_time or not token.in_name) and token.text in KINDS and is_kind(_phrase(clip, token))
        if kind:
            clip.drop([token])
            clip.lesser_copy |= token.text in SMALL_STREAMS
        elif token.kind == "flag" or stream or quality:
            clip.drop(each for each in clip.tokens if each.field == token.field and each.start >= token.start)
            clip.lesser_copy |= token.text in {"l", *SMALL_STREAMS} or token.text.startswith("recs")


def _phrase(clip: Clip, token: Token) -> str:
    """The words around a token that only spaces divide, so that the Event Hall is not taken for an event."""
    start = len(re.sub(r"[^\W\d_]*(?: [^\W\d_]*)*$", "", clip.rest[: token.start]))
    end = re.compile(r"(?:[^\W\d_]| )*").match(clip.rest, token.start)
    return clip.rest[start : end.end() if end else token.end]


def _merge_kinds(clips: Sequence[Clip]) -> None:
    """REC_F and EVT_F are the camera F."""
    has_small = any(token.text in SMALL_STREAMS for clip in clips for token in clip.tokens)

    def kinds(clip: Clip) -> list[Token]:
        vehicle = on_vehicle(clip)
        return [
            token
            for token in clip.kept
            if (has_small and token.text == "main")
            or (
                vehicle
                and token.text in VEHICLE_KINDS
                and (len(token.text) == 1 or is_kind(_phrase(clip, token), True))
            )
            or (token.text in KINDS and is_kind(_phrase(clip, token), vehicle))
        ]

    timed = [(clip, kinds(clip)) for clip in clips if clip.start_s is not None]
    for group in grouped(timed, lambda each: _texts(token for token in each[0].name if token not in each[1])):
        clip, own = group[0]
        named = any(token not in own for token in clip.name)
        # VID and MOV, with nothing else, may be two phones.
        differ = len({_texts(clip.name) for clip, _ in group}) > 1 and (
            named or any(token.in_name and token.text not in MEDIA_WORDS for _, own in group for token in own)
        )
        for clip, own in group:
            gone = [token for token in own if differ or not token.in_name or (named and on_vehicle(clip))]
            clip.drop(gone)
            clip.lesser_copy |= not SMALL_STREAMS.isdisjoint(_texts(gone))


def _sort_out_places(group: list[Clip], source_name: str) -> None:
    """Of files whose names say the same."""

    def is_camera(clip: Clip) -> bool:
        """It is called one, or lies in folders that are called nothing but "recordings" or the like."""
        if not (place := clip.place):
            return False
        above = clip.rest[: place[0].start].rpartition("/")[0] or source_name
        held = TIME in clip.rest and is_kind(above, on_vehicle(clip)) and not _PERIOD.search(" ".join(_texts(place)))
        return held or any(map(numbers_camera, place))

    places = grouped(group, lambda clip: _texts(clip.place))
    timed, called = group[0].start_s is not None, any(is_camera(clips[0]) for clips in places)
    if not timed:
        keep = called and len(places) > 1
    elif len(places) == 1:
        keep = called and not group[0].name
    else:
        keep = not (group[0].name and follow_each_other(places)) and (called or _share_time(places))
    for clip in group:
        if not keep:
            clip.drop(clip.place)
        if not timed and any(not token.in_name for token in clip.kept):
            clip.drop(token for token in clip.tokens if token.in_name)  # The folder is the camera.
    if keep and len(places) > 1:
        folders = [
            grouped(clips[0].place, lambda token, c=clips[0]: c.rest.count("/", 0, token.start)) for clips in places
        ]  # type: ignore[misc]
        if all(folders) and len({_texts(each[0]) for each in folders}) == 1:
            for clip in group:
                clip.drop(clip.place[: len(folders[0][0])])


_PERIOD = re.compile(r"\b(?:\w*day|week|month|night|morning|afternoon|evening|old|new|batch|card|disk|part)\b")


def _share_time(places: list[list[Clip]]) -> bool:
    """Whether one begins before another has ended."""
    ordered = sorted(
        (sorted(clips, key=lambda clip: clip.start_s or 0) for clips in places), key=lambda c: c[0].start_s or 0
    )
    seams = [(one[-1], other[0]) for one, other in pairwise(ordered)]
    return any((other.start_s or 0) - (one.start_s or 0) <= 1 for one, other in seams) or _overlap(seams)
