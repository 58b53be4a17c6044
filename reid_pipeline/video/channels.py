"""Work out which files belong to one camera: those whose paths stay the same while time goes on."""

import re
from collections.abc import Sequence
from itertools import pairwise

from reid_pipeline.video.name_numbers import drop_running_numbers
from reid_pipeline.video.name_stamps import TIME
from reid_pipeline.video.name_words import (
    CAUSES,
    KINDS,
    MEDIA_WORDS,
    SIDES,
    SMALL_STREAMS,
    SORTING_WORDS,
    VEHICLE_KINDS,
    Token,
    is_kind,
    numbers_camera,
    texts,
)
from reid_pipeline.video.named_file import NamedFile, grouped, in_time, shared_parts, start_together, take_turns

_PHRASE = re.compile(r"(?:[^\W\d_]| )+")


def keep_what_names_cameras(files: Sequence[NamedFile], source_name: str) -> None:
    """Drop every other token of these files, which are all that one source holds."""
    drop_running_numbers(files)
    for file in files:
        _drop_marks(file)
    timed = [file for file in files if file.timing.start]
    _merge_kinds(timed)
    for group in grouped(timed, lambda file: texts(token for token in file.kept if not token.after_time)):
        _merge_endings(group)
    for group in grouped(files, lambda file: texts(file.name) if file.timing.start else None):
        _sort_out_places(group, source_name)


def _stands_for_a_kind(file: NamedFile, token: Token, on_vehicle: bool = False) -> bool:
    """With the words that only spaces divide it from, so that the Event Hall is not taken for an event."""
    if token.text not in KINDS and not (on_vehicle and token.text in VEHICLE_KINDS):
        return False
    phrase = next(found[0] for found in _PHRASE.finditer(file.rest) if found.end() > token.start)
    return len(token.text) == 1 or is_kind(phrase, on_vehicle)


def _drop_marks(file: NamedFile) -> None:
    """Flags, and words in folders or after the time that say what kind of recording it is."""
    in_name = [token for token in file.tokens if token.in_name]
    if in_name and in_name[0].kind == "flag":  # The recorder made up the whole name.
        file.drop(in_name)
    for token in file.tokens:
        before = token.before
        stream = bool(before and numbers_camera(before)) and token.text in {"main", *SMALL_STREAMS}
        quality = bool(before and before.end == token.start and before.text in SIDES) and token.text in ("h", "l")
        if token.kind == "flag" or stream or quality:
            file.drop(each for each in file.tokens if each.field == token.field and each.start >= token.start)
        elif (token.after_time or not token.in_name) and _stands_for_a_kind(file, token):
            file.drop([token])
        else:
            continue
        file.lesser_copy |= token.text in {"l", *SMALL_STREAMS} or token.text.startswith("recs")


def _merge_kinds(files: Sequence[NamedFile]) -> None:
    """rec_door and event_door are the camera door."""
    has_small = any(token.text in SMALL_STREAMS for file in files for token in file.tokens)

    def kinds(file: NamedFile) -> list[Token]:
        on_vehicle = file.names_a_side
        return [t for t in file.kept if (has_small and t.text == "main") or _stands_for_a_kind(file, t, on_vehicle)]

    with_kinds = [(file, kinds(file)) for file in files]
    for group in grouped(with_kinds, lambda each: texts(token for token in each[0].name if token not in each[1])):
        named = any(token not in group[0][1] for token in group[0][0].name)
        # VID and MOV, with nothing else, may be two phones.
        has_cause = any(token.in_name and token.text not in MEDIA_WORDS for _, own in group for token in own)
        differ = (named or has_cause) and len({texts(file.name) for file, _ in group}) > 1
        differ = differ and not _causes_run_side_by_side([file for file, _ in group])
        for file, own in group:
            gone = [token for token in own if differ or not token.in_name or (named and file.names_a_side)]
            file.drop(gone)
            file.lesser_copy |= not SMALL_STREAMS.isdisjoint(texts(gone))


def _causes_run_side_by_side(files: list[NamedFile]) -> bool:
    """Then the words are part of the cameras' names, as in vehicle_gate and person_gate."""
    caused = [(file, {token.text for token in file.name} & CAUSES) for file in in_time(files)]
    changes = [(one, other) for (one, a), (other, b) in pairwise(caused) if a and b and a != b]
    return sum(map(start_together, changes)) > len(changes) / 4


def _merge_endings(group: list[NamedFile]) -> None:
    """Of files that are called the same up to their time. Words after it that take turns are no cameras either."""
    if not group[0].is_named_before_time or any(
        t.text in SIDES or numbers_camera(t) for f in group for t in _ending(f)
    ):
        return
    if take_turns(grouped(group, lambda file: texts(_ending(file)))):
        for file in group:
            file.drop(_ending(file))


def _ending(file: NamedFile) -> list[Token]:
    return [token for token in file.kept if token.after_time]


def _sort_out_places(group: list[NamedFile], source_name: str) -> None:
    """Of files whose names say the same, or that have no time."""
    places = grouped(group, lambda file: texts(file.place))
    timed = group[0].timing.start is not None
    called = any(_is_a_cameras_place(files[0], source_name) for files in places)
    if not timed:
        keep = called and len(places) > 1
    elif len(places) == 1:
        keep = called and not group[0].name
    else:
        keep = not (group[0].name and take_turns(places)) and (called or _share_time(places))
    above_all = _common_folder(places) if keep else 0
    for file in group:
        file.drop(file.place[:above_all] if keep else file.place)
        if not timed and any(not token.in_name for token in file.kept):
            file.drop(token for token in file.tokens if token.in_name)  # The folder is the camera.


def _is_a_cameras_place(file: NamedFile, source_name: str) -> bool:
    """It is called one, or lies in folders that are called nothing but "recordings" or the like."""
    if not (place := file.place):
        return False
    above = file.rest[: place[0].start].rpartition("/")[0] or source_name
    held = TIME in file.rest and is_kind(above, file.names_a_side) and SORTING_WORDS.isdisjoint(texts(place))
    return held or any(map(numbers_camera, place))


def _common_folder(places: list[list[NamedFile]]) -> int:
    """The number of tokens in a first folder that all the places share."""
    firsts = {
        texts(token for token in file.place if "/" not in file.rest[file.place[0].start : token.start])
        for file, *_ in places
    }
    return len(firsts.pop()) if len(firsts) == 1 < len(places) else 0


def _share_time(places: list[list[NamedFile]]) -> bool:
    """Whether one begins before another has ended."""
    ordered = sorted(map(in_time, places), key=lambda files: files[0].start_s)
    seams = [(one[-1], other[0]) for one, other in pairwise(ordered)]
    return any(map(start_together, seams)) or any(shared_parts(seams))
