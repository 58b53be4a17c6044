"""Tell the numbers and ids that name a camera from those that count or label files.

A number's looks give a first opinion, and the other files overrule it. What tells apart files that run at the same
time names a camera. What changes with every file does not.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from statistics import median

from reid_pipeline.video.name_stamps import TIME
from reid_pipeline.video.name_words import KINDS, MEDIA_WORDS, PART_WORDS, Token, numbers_camera, texts
from reid_pipeline.video.named_file import NamedFile, Pair, adjoin, grouped, in_time, shared_parts, start_together

MANY = 9
"""So many files with a name each are taken for a series. Fewer may be Gate 1, Gate 2 and Gate 3 with a file each."""
USUAL_CHANNELS = 16


def drop_running_numbers(files: Sequence[NamedFile]) -> None:
    _mark_ids(files)
    for group in grouped(files, _without_numbers):
        _sort_out(group)


def _without_numbers(file: NamedFile) -> Hashable:
    tokens = ((None if t.kind in ("number", "id") else t.text, t.after_time, t.in_name) for t in file.tokens)
    return file.timing.start is None, *tokens


def _mark_ids(files: Sequence[NamedFile]) -> None:
    """A random id can look like a word, or like a number and a word. Its place among other ids gives it away."""
    fields = defaultdict(list)
    for file in files:
        in_name = grouped((token for token in file.tokens if token.in_name), lambda token: token.field)
        for position, tokens in enumerate(in_name):
            start, end = tokens[0].field
            if TIME in file.rest and end - start >= 4 and not any(map(numbers_camera, tokens)):
                fields[position, len(in_name), end - start, tokens[0].after_time].append((file, tokens))
    for (*_, after_time), alike in fields.items():
        uses = Counter(texts(tokens) for _, tokens in alike)
        ids = sum(tokens[0].kind == "id" for _, tokens in alike)
        all_differ = len(uses) == len(alike) >= MANY and all(texts(each)[0].isalpha() for _, each in alike)
        if ids >= len(alike) / (4 if after_time else 2) or (after_time and all_differ):
            for file, tokens in (each for each in alike if uses[texts(each[1])] == 1):
                first = tokens[0]
                first.text, first.kind, first.end = "".join(texts(tokens)), "id", first.field[1]
                file.tokens = [token for token in file.tokens if token is first or token.field != first.field]


def _sort_out(group: list[NamedFile]) -> None:
    """The positions with the fewest values are judged first, each among files that agree in those kept so far."""
    first = group[0]
    kept = [n for n, token in enumerate(first.tokens) if token.start < first.place_end or numbers_camera(token)]
    unsure = [n for n, token in enumerate(first.tokens) if token.kind in ("number", "id") and n not in kept]
    values = {n: len({file.tokens[n].text for file in group}) for n in unsure}
    for position in sorted(unsure, key=values.__getitem__):
        before = first.tokens[position].before
        if is_part := bool(before and before.text in PART_WORDS):
            names_camera = False
        elif first.timing.start:
            series = _agreeing_in(kept, group)
            names_camera = _names_camera(series, position, values[position] == max(values.values()))
        else:
            names_camera = not _counts_untimed_files(group, position)
        kept += [position] * names_camera
        for file in () if names_camera else group:
            file.drop(file.tokens[position - is_part : position + 1])


def _agreeing_in(positions: list[int], group: list[NamedFile]) -> list[list[NamedFile]]:
    return grouped(in_time(group), lambda file: texts(file.tokens[n] for n in positions))


def _is_counter(text: str) -> bool:
    return len(text) > 3 or (len(text) == 3 and text[0] == "0")


def _repeats_in_path(file: NamedFile, token: Token) -> bool:
    """As the number of an event does in 2026-03-14/12/12-video.mp4."""
    return token.after_time and sum(each.after_time and each.text == token.text for each in file.tokens) > 1


def _counts_untimed_files(group: list[NamedFile], position: int) -> bool:
    file, values = group[0], [each.tokens[position].text for each in group]
    token = file.tokens[position]
    if token.kind == "id":
        return token.after_time and token.in_name
    if _repeats_in_path(file, token) or (token.after_time and token.in_name and file.is_named_before_time):
        return True
    if len(file.tokens) == 1 and len(token.text) in (3, 4):  # Rooms and channels are called 001, 101 and 2001.
        return "000" in values or any(len(text) == 4 and text[0] == "0" for text in values) or TIME in file.rest
    return len(token.text) > 3 or (token.in_name and any(map(_is_counter, values)))


def _names_camera(series: list[list[NamedFile]], position: int, most_varied: bool) -> bool:
    """Each of `series` holds files that nothing else tells apart, in the order of time."""
    file, token = series[0][0], series[0][0].tokens[position]
    values = [[each.tokens[position].text for each in files] for files in series]
    changes = [
        (one, other)
        for files in series
        for one, other in pairwise(files)
        if one.tokens[position].text != other.tokens[position].text
    ]
    each_once = all(len(set(own)) == len(own) for own in values)
    if _looks_like_a_name(file, token, {text for own in values for text in own}):
        return not (each_once and _counts_up(file, token, values, changes))
    numbered = any(map(numbers_camera, file.tokens))
    if sum(map(start_together, changes)) > len(changes) / 4:
        # Unless they are the parts or the events of a camera that has a name already.
        named = file.is_named_before_time and token.in_name and token.after_time
        parts = any(set(text) == {"0"} and len(text) > 2 for own in values for text in own)
        return not (parts or (named and (numbered or (each_once and len(token.text) > 2))))
    if each_once:  # One camera's events overlap too, but not for most of their length.
        is_event = numbered or len(token.text) > 2 or bool(token.before and token.before.text in KINDS - MEDIA_WORDS)
        return not is_event and median(shared_parts(changes) or [0]) > 0.5
    if token.after_time and not changes:
        return False
    # It stays the same from file to file. So may a recording's length or cause, but those never run at once.
    same_value = grouped((each for files in series for each in files), lambda each: each.tokens[position].text)
    stays = all(len({each.start_s // 86_400 for each in files}) < len(files) for files in same_value)
    is_serial = len(token.text) > 2 and most_varied and not file.is_named_before_time
    is_channel = token.in_name and not numbered and all(len(t) == 2 and t[0] == "0" for own in values for t in own)
    return stays and (not token.after_time or is_serial or is_channel or median(shared_parts(changes)) > 0)


def _looks_like_a_name(file: NamedFile, token: Token, values: set[str]) -> bool:
    word = token.before if token.before and token.before.kind == "word" else None
    if token.kind == "id":
        return not token.after_time or not (token.in_name or TIME in file.rest[: token.start].rpartition("/")[2])
    if (word and word.text in KINDS) or _repeats_in_path(file, token):
        return False
    if not token.after_time:
        return len(token.text) < 4 or token.text[0] != "0"
    if word:
        return not _is_counter(token.text)
    if not token.in_name:
        return len(token.text) in (1, 3)  # Two digits below a date are an hour.
    alone = all(each is token or each.kind == "flag" for each in file.name)
    return alone and all(len(text) <= 2 and text.isdigit() and int(text) <= USUAL_CHANNELS for text in values)


def _counts_up(file: NamedFile, token: Token, values: list[list[str]], changes: list[Pair]) -> bool:
    """Whether what looks like a name rises with each of enough files, of which no two run at once."""
    if not token.in_name:
        least = MANY
    elif token.kind == "id" or len(token.text) > 3:
        least = 2 if token.before else 3
    elif _is_counter(token.text) or any(map(numbers_camera, file.tokens)) or (not token.before and len(token.text) < 3):
        least = 3
    else:
        least = MANY
    rising = token.kind == "id" or all(own == sorted(own, key=lambda text: (len(text), text)) for own in values)
    if not rising or any(map(start_together, changes)):
        return False
    return not any(shared_parts(changes)) if max(map(len, values)) >= least else token.in_name and adjoin(changes)
