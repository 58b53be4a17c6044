"""Find the dates, times, zones and epochs in a path, and put them together into the time of a file.

`read_times` takes many paths, because one name often cannot tell a day from a month, or a time from a running number.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from reid_pipeline.image_files import IMAGE_SUFFIXES
from reid_pipeline.times import MONTHS, ZONE_HOURS

TIME = "\0"
"""Stands for each character of a path that is part of a time."""
ADDRESS = re.compile(r"(?<![\d.])(?:[12]?\d?\d\.){3}[12]?\d?\d(?!\.?\d)")
_SUFFIX = re.compile(r"\.(?:[a-z][a-z0-9]{1,4}|26[45]|3gp)$", re.IGNORECASE)


def _regex(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.ASCII)


_YEAR = r"(?:19[7-9]|20\d)\d"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept"
_MARK = r"(?:(?<![a-z])(?P<mark>DST|GMT|UTC))?"
# Each with the orders that its three fields may have, and whether it is a date only if a time follows.
_DATES = [
    (_regex(_MARK + form), orders.split(), needs_time)
    for form, orders, needs_time in (
        (rf"(?<!\d)(?P<a>{_YEAR})[-_./]?(?P<b>\d\d)(?:[-_./](?=\d\d(?!\d)))?(?P<c>\d\d)", "ymd", False),
        (rf"(?<!\d)(?P<a>{_YEAR})[-_./ Y年](?P<b>\d\d?)[-_./ M月](?P<c>\d\d?)(?:日|D(?![a-z])|(?!\d))", "ymd", False),
        (rf"(?<!\d)(?P<a>{_YEAR})[-_./ ]?(?P<b>{_MONTH})[-_./ ]?(?P<c>\d\d?)(?!\d)", "ymd", False),
        (rf"(?<!\d)(?P<a>\d\d?)(?:st|nd|rd|th)?[-_. ]*(?P<b>{_MONTH})[-_., ]*(?P<c>{_YEAR})", "dmy", False),
        (rf"(?<![a-z])(?P<a>{_MONTH})[-_. ]*(?P<b>\d\d?)(?:st|nd|rd|th)?[-_., ]+(?P<c>{_YEAR})", "mdy", False),
        (rf"(?<!\d)(?P<a>\d\d?)(?P<by>[-_.])(?P<b>\d\d?)(?P=by)(?P<c>{_YEAR})", "dmy mdy", False),
        (rf"(?<!\d)(?P<a>\d\d)(?P<b>\d\d)(?P<c>{_YEAR})", "dmy mdy", True),
    )
]
_SHORT_DATES = [
    (_regex(_MARK + form), orders.split(), needs_time)
    for form, orders, needs_time in (
        (r"(?<!\d)(?P<a>\d\d)(?P<by>[-_.]?)(?P<b>\d\d)(?P=by)(?P<c>\d\d)", "ymd dmy mdy", True),
        (r"(?<=/)(?P<a>\d\d)(?P<by>[-_.]?)(?P<b>\d\d)(?P=by)(?P<c>\d\d)(?=/(?:\d\d[-_.]?){3})", "ymd dmy mdy", False),
        (r"(?<=/)(?P<a>\d\d)/(?P<b>\d\d)/(?P<c>\d\d)(?=(?:/\d\d){3}/[^/]*$)", "ymd", False),
    )
]
_EARLIEST_SHORT_YEAR = 2016
_JOIN = r"(?:[-_., ]{1,3}|T|[ _]at[ _]|)"
_MERIDIEM = r"(?:[-_ \u202f\xa0]?(?P<p>[ap])\.?m(?![a-z]))?"
_CLOCKS = [
    rf"(?P<H>\d\d?)(?P<by>[-_.: \ua789\uff1a\uf03a])(?P<M>\d\d)(?P=by)(?P<S>\d\d)"
    rf"(?:(?:[.,]|(?P=by)(?=\d{{6}}(?![a-z])))(?P<f>\d{{1,9}})(?![.\d]))?(?!\d){_MERIDIEM}",
    rf"(?P<H>\d\d?)[h时時](?P<M>\d\d)(?:[m分](?:(?P<S>\d\d)[s秒]?)?)?(?!\d){_MERIDIEM}",
    rf"(?P<digits>(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d))(?:\.?(?P<f>\d{{3}}|\d{{6}}))?(?!\d){_MERIDIEM}",
    rf"(?P<H>\d\d|\d(?=...\s?[ap]m))[-_.:](?P<M>\d\d)(?!\d){_MERIDIEM}",
    rf"(?P<digits>(?P<H>\d\d)(?P<M>\d\d))(?!\d){_MERIDIEM}",
]
_CLOCK_AFTER_DATE = [_regex(_JOIN + form) for form in _CLOCKS]
_HOUR_AFTER_DATE = _regex(r"[-_ T]?(?P<H>[01]\d|2[0-3])[h时時]?(?=/)|(?:[01]\d|2[0-3])h?(?!\d)|[ap]m(?![a-z])")
# Away from a date, digits must look more like a time: IMG_1341 and GX010123 are none.
_CLOCK_ALONE = [_regex(rf"(?<![a-z\d])T?{form}") for form in _CLOCKS[:3]]
_CLOCK_ALONE += [_regex(rf"(?<![a-z\d])(?!\d\d_){_CLOCKS[3]}$"), _regex(rf"(?<=/){_CLOCKS[4]}$")]
_MINUTE = _regex(r"(?<=/)(?:(\d\d)(?:[-_.]?(\d\d))?$|[a-z\d]*?(\d\d)M(\d\d)S\d*)")
_TWO_DIGIT_FOLDER = _regex(r"(?<=/)\d\d(?=/)")
_UNTIL = _regex(r"(?:[-_~ ]{1,3}|[-_ ]to[-_ ])")
_END_CLOCK = [_regex(_UNTIL.pattern + form) for form in _CLOCKS]
_RANGE_WORD = _regex(r"(?<![a-z\d])(?:[se]|(?:from|to|start|end)[-_ ]?)$")
_ZONE = _regex(
    r"[-_ ]?\(?(?:UTC|GMT)(?:(?P<named>[-+]\d\d?(?:[:_.-]?(?:00|30|45))?)(?!\d))?\)?(?![a-z])"
    r"|[ _]?(?P<bare>\+\d\d(?:[:_.-]?(?:00|30|45))?|-(?:0\d|1[0-2])[:_.-]?(?:00|30))(?![a-z\d])"
    r"|[ _]?Z(?![a-z\d])"
    rf"|[-_ ]?\(?(?-i:(?P<name>{'|'.join(ZONE_HOURS)}))\)?(?![a-z\d])"
)
_EPOCH = _regex(r"(?<!\d)(?<!\d[a-z])(?P<s>1[2-9]\d{8})(?:(?P<f>(?:\d{3}){1,3})|\.(?P<point>\d{1,6}))?(?![a-z\d])")
_YEAR_OR_MONTH_FOLDER = _regex(rf"(?<=/)(?:(?P<Y>{_YEAR})(?:[-_./]?[01]\d)?|(?P<y>\d\d)[-_.][01]\d)(?=/)")
# What names cannot show. Frigate's recordings and Pixel phones are named in UTC, and UniFi puts the month first.
_NAMED_IN_UTC = _regex(r"/\d{4}-\d\d-\d\d/\d\d/[^/]+/\d\d\.\d\d$|/PXL_\d{8}_\d{9}[^/]*$")
_MONTH_FIRST = _regex(r"\d-\d\d?-\d{4}, \d\d?\.\d\d\.\d\d\W?[ap]m")

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Timing:
    rest: str
    """The path without its suffix, with `TIME` in place of whatever tells a time."""
    start: datetime | None = None
    """Without a zone if it is the recorder's local time."""
    length_s: float | None = None
    doubt: str | None = None
    """Why `start` orders the files of one recorder, and is no clock."""
    summer_time: bool = False
    zone_name: str | None = None
    """Such as CET."""
    of_folder: bool = False
    """Whether the whole time is in a folder's name, which other files may share."""

    @property
    def is_own(self) -> bool:
        return bool(self.start) and not self.of_folder


@dataclass(slots=True)
class _Stamp:
    """A date, and as much of a time as was found for it."""

    spans: list[Span]
    dates: dict[str, date]
    """For each order of the fields that makes a date."""
    mark: str = ""
    hour: int | None = None
    clock: time | None = None
    end: time | None = None
    digits: Span | None = None
    """Of a time that is only digits, and so may be a running number."""
    apart: bool = False
    """Whether the time does not follow the date directly."""
    zone: timezone | None = None
    zone_name: str | None = None
    minus: Span | None = None
    """Of an offset like -0800, which may be a running number too."""


@dataclass(frozen=True, slots=True)
class _Found:
    text: str
    stamp: _Stamp | None
    others: list[_Stamp]
    epochs: list[tuple[Span, datetime]]


def read_times(paths: Sequence[Path]) -> list[Timing]:
    found = [_find(path.absolute().as_posix()) for path in paths]
    alike = defaultdict(list)
    for index, each in enumerate(found):
        alike[re.sub(r"\d+|(?<=\d)\W?[apAP][mM]", "0", each.text)].append(index)
    timings = {}
    for indexes in alike.values():
        group = [found[index] for index in indexes]
        orders = {"ymd", "dmy", "mdy"}.intersection(*(each.stamp.dates for each in group if each.stamp))
        counted = _are_running_numbers(group, paths[indexes[0]].suffix.lower() in IMAGE_SUFFIXES)
        no_offsets = _offsets_are_numbers(group)
        hours = [_hour_folder(each) for each in group]
        for index, hour in zip(indexes, hours if all(hours) else [[]] * len(hours), strict=True):
            timings[index] = _timing(found[index], orders, counted, no_offsets, hour)
    return [timings[index] for index in range(len(paths))]


def _are_running_numbers(group: list[_Found], pictures: bool) -> bool:
    """Whether digits that could be a time count the files, as in 2026-03-14/0001.mp4."""
    series, apart, short = defaultdict(list), False, False
    for each in group:
        if each.stamp and (span := each.stamp.digits):
            series[each.text[: span[0]], each.text[span[1] :]].append(int(each.text[slice(*span)]))
            apart, short = each.stamp.apart, span[1] - span[0] == 4
    numbers = [number for each in series.values() for number in each]
    if not numbers:
        return False
    if (apart or short) and len(numbers) < len(group):
        return True  # Some are no time of day.
    if not (steps := {after - before for each in series.values() for before, after in pairwise(sorted(each))}):
        return (apart or short) and max(numbers) < (10_000 if pictures and not short else 100)
    # A file for each minute is common, and one for each second is not.
    return steps == {1} and (max(numbers) < (500 if short else 100) or (apart and not short and not pictures))


def _offsets_are_numbers(group: list[_Found]) -> bool:
    marked = [(each.text, each.stamp.minus) for each in group if each.stamp and each.stamp.minus]
    return len(marked) < len(group) or len({text[slice(*span)] for text, span in marked}) > 2  # Summer and winter.


def _hour_folder(found: _Found) -> list[Span]:
    """A folder below a date that repeats the hour of the file's time."""
    if not (found.stamp and found.stamp.clock):
        return []
    after = min(each.spans[0][1] for each in (found.stamp, *found.others))
    folders = _TWO_DIGIT_FOLDER.finditer(found.text, after)
    return [each.span() for each in folders if int(each[0]) == found.stamp.clock.hour][-1:]


def _timing(found: _Found, orders: set[str], counted: bool, no_offsets: bool, hour_folder: list[Span]) -> Timing:
    text, stamp = found.text, found.stamp
    if stamp and stamp.digits and counted:
        stamp = replace(stamp, clock=None, spans=stamp.spans[:1])
    if stamp and stamp.minus and no_offsets:
        stamp = replace(stamp, zone=None, spans=[span for span in stamp.spans if span != stamp.minus])
    timing = _of_stamp(text, stamp, found.others, orders) if stamp and stamp.clock else Timing("")
    spans = [span for each in (stamp, *found.others) if each for span in each.spans] + hour_folder
    epochs = found.epochs
    if wall := timing.start:  # A number that is far from it is a serial number.
        epochs = [each for each in epochs if abs(each[1] - wall.replace(tzinfo=UTC)) < timedelta(days=1)]
    if epochs:
        timing = _with_epochs(timing, epochs, text.rfind("/"))
        spans += [span for span, _ in epochs]
    if len(spans) > 1 and timing.length_s:
        spans += [word.span() for at, _ in spans if (word := _RANGE_WORD.search(text, max(at - 6, 0), at))]
    year = timing.start and timing.start.year
    for folder in _YEAR_OR_MONTH_FOLDER.finditer(text):
        named = int(folder["Y"] or f"20{folder['y']}")
        # Of about that time, so that the camera of room 2001 is not taken for a year.
        if abs(named - year) <= (len(folder[0]) > 4) if year else folder["Y"] and not folder[0].isdigit():
            spans.append(folder.span())
    return replace(timing, rest=_blanked(text, spans))


def _of_stamp(text: str, stamp: _Stamp, others: list[_Stamp], orders: set[str]) -> Timing:
    assert stamp.clock
    dates = {order: day for order, day in stamp.dates.items() if order in orders} or stamp.dates
    plain = {day for each in others if len(each.dates) == 1 for day in each.dates.values()}
    dates = {order: day for order, day in dates.items() if day in plain} or dates
    order = "mdy" if "mdy" in dates and _MONTH_FIRST.search(text) else next(iter(dates))
    doubt = None
    if len(set(dates.values())) > 1 and not _MONTH_FIRST.search(text):
        fields = "day, the month or the year" if "ymd" in dates else "day or the month"
        doubt = f"the date in the name may have the {fields} first: set 'name_pattern'"
    zone = stamp.zone or (UTC if stamp.mark in ("GMT", "UTC") or _NAMED_IN_UTC.search(text) else None)
    start = datetime.combine(dates[order], stamp.clock, zone)
    ends = [(each.dates.get(order), each.clock) for each in others if each.spans[0] > stamp.spans[0]]
    day, clock = ends[0] if ends else (start.date(), stamp.end)
    length_s = (datetime.combine(day, clock, zone) - start).total_seconds() % 86_400 if day and clock else None
    of_folder = max(end for _, end in stamp.spans) <= text.rfind("/")
    return Timing("", start, length_s, doubt, stamp.mark == "DST", stamp.zone_name, of_folder)


def _with_epochs(timing: Timing, epochs: list[tuple[Span, datetime]], name_at: int) -> Timing:
    own = [moment for span, moment in epochs if span[0] > name_at]
    first, *later = own or [epochs[-1][1]]
    if not timing.start or (own and (timing.doubt or timing.of_folder)):
        return Timing("", first, (later[0] - first).total_seconds() if later else None, of_folder=not own)
    ahead_s = (timing.start.replace(tzinfo=UTC) - first).total_seconds()
    offset_s = round(ahead_s / 900) * 900
    if timing.start.tzinfo or abs(ahead_s - offset_s) > 60 or abs(offset_s) > 14 * 3600:
        return timing
    # The same moment is written twice, which shows the recorder's zone.
    return replace(timing, start=timing.start.replace(tzinfo=timezone(timedelta(seconds=offset_s))))


def _blanked(text: str, spans: list[Span]) -> str:
    for start, end in spans:
        text = text[:start] + "/".join(TIME * len(part) for part in text[start:end].split("/")) + text[end:]
    return text


@lru_cache(maxsize=2**17)
def _find(path: str) -> _Found:
    text = _SUFFIX.sub("", path)
    name_at = text.rfind("/") + 1
    latest = datetime.now(UTC) + timedelta(days=366)
    epochs = [(found.span(), moment) for found in _EPOCH.finditer(text) if (moment := _epoch(found)) < latest]
    in_name = _stamps(text, name_at, _DATES) or _stamps(text, name_at, _SHORT_DATES)
    if timed := [each for each in in_name if each.clock]:
        others = [*_folder_stamps(text[:name_at]), *(each for each in in_name if each is not timed[0])]
        return _Found(text, timed[0], others, epochs)
    stamps = _stamps(text, 0, _DATES) or _stamps(text, 0, _SHORT_DATES)
    if not stamps:
        return _Found(text, None, [], epochs)
    spans = [span for each in stamps for span in each.spans] + [span for span, _ in epochs]
    _complete(stamps[-1], _blanked(text, spans + [found.span() for found in ADDRESS.finditer(text, name_at)]))
    return _Found(text, stamps[-1], stamps[:-1], epochs)


def _epoch(found: re.Match[str]) -> datetime:
    return datetime.fromtimestamp(int(found["s"]), UTC).replace(microsecond=_microseconds(found["f"] or found["point"]))


def _microseconds(fraction: str | None) -> int:
    return int((fraction or "").ljust(6, "0")[:6])


@lru_cache(maxsize=1024)
def _folder_stamps(text: str) -> list[_Stamp]:
    return _stamps(text, 0, _DATES)


def _stamps(text: str, since: int, forms: list[tuple[re.Pattern[str], list[str], bool]]) -> list[_Stamp]:
    """From left to right. Where two readings share characters, the one that explains a fuller time is taken."""
    candidates = []
    for form, orders, needs_time in forms:
        at = since
        while found := form.search(text, at):
            at = found.start("a") + 1
            if dates := dict(_dates(found, orders)):
                stamp = _Stamp([found.span()], dates, (found["mark"] or "").upper())
                fields = _add_clock(stamp, text, found.end())
                if fields == 3 or not (needs_time or text[stamp.spans[-1][1] :][:1].isdigit()):
                    candidates.append((-fields, len(candidates), stamp))
    taken: list[_Stamp] = []
    for *_, stamp in sorted(candidates):
        if all(stamp.spans[-1][1] <= each.spans[0][0] or each.spans[-1][1] <= stamp.spans[0][0] for each in taken):
            taken.append(stamp)
    return sorted(taken, key=lambda each: each.spans[0])


def _dates(found: re.Match[str], orders: list[str]) -> Iterator[tuple[str, date]]:
    for order in orders:
        fields = dict(zip(order, found.group("a", "b", "c"), strict=True))
        year, month = int(fields["y"]), fields["m"].lower()
        if year < 100 and not _EARLIEST_SHORT_YEAR <= (year := year + 2000) <= date.today().year:
            continue
        number = int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3]) + 1
        with suppress(ValueError):
            yield order, date(year, number, int(fields["d"]))


def _clock(found: re.Match[str] | None) -> time | None:
    if not found:
        return None
    fields = found.groupdict()
    hour, minute, second = (int(fields.get(name) or 0) for name in "HMS")
    if fields["p"] and hour <= 12:
        hour = hour % 12 + 12 * (fields["p"].lower() == "p")
    return (
        time(hour, minute, second, _microseconds(fields.get("f"))) if hour < 24 and max(minute, second) < 60 else None
    )


def _add_clock(stamp: _Stamp, text: str, at: int) -> int:
    """Read what follows a date. Gives the number of fields, from the hour to the second."""
    for form in _CLOCK_AFTER_DATE:
        if (found := form.match(text, at)) and _clock(found):
            _take_clock(stamp, text, found)
            return 3 if found.groupdict().get("S") else 2
    if found := _HOUR_AFTER_DATE.match(text, at):
        stamp.hour = int(found["H"]) if found["H"] else None
        stamp.spans[0] = stamp.spans[0][0], found.end()
    return 0


def _take_clock(stamp: _Stamp, text: str, found: re.Match[str]) -> None:
    """With the end time or the zone that follows it."""
    stamp.clock, fields, at = _clock(found), found.groupdict(), found.end()
    stamp.digits = found.span("digits") if "digits" in fields else None
    stamp.spans.append(found.span())
    for form in _END_CLOCK:
        end = form.match(text, at)
        if end and (clock := _clock(end)) and stamp.clock and _same_form(found, end):
            length = datetime.combine(date.min, clock) - datetime.combine(date.min, stamp.clock)
            if 0 < length.seconds <= (6 if "digits" in fields else 24) * 3600:
                stamp.end, at = clock, end.end()
                stamp.spans.append(end.span())
                break
    if zone := _ZONE.match(text, at):
        stamp.zone_name = zone["name"]
        offset = re.fullmatch(r"([-+])(\d\d??)\D?(\d\d)?", zone["named"] or zone["bare"] or "+0")
        if offset and int(offset[2]) <= 14:
            ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            stamp.zone = None if zone["name"] else timezone(ahead if offset[1] == "+" else -ahead)
            stamp.minus = zone.span() if zone["bare"] and offset[1] == "-" else None
            stamp.spans.append(zone.span())


def _same_form(first: re.Match[str], second: re.Match[str]) -> bool:
    one, other = first.groupdict(), second.groupdict()
    return one.keys() == other.keys() and one.get("by") == other.get("by")


def _complete(stamp: _Stamp, text: str) -> None:
    """Look for the time of a date further along the path: 20260314/093000, 20260314/09/30 or 20260314/09/door/30.00."""
    after, name_at = stamp.spans[-1][1], text.rfind("/") + 1
    between = text[after:name_at].split("/")[1:-1]
    folder = text[text.rfind("/", 0, stamp.spans[0][0]) + 1 :].partition("/")[0]
    # A folder far above, or one such as "case 2026-03-14/footage", may be named after another day.
    if len(between) > 3 or (any(map(str.isalpha, folder)) and not all(map(str.isdigit, between))):
        stamp.clock = None
        return
    numbered = list(_TWO_DIGIT_FOLDER.finditer(text, after))
    fields = [stamp.hour] * (stamp.hour is not None) + [int(each[0]) for each in numbered]
    if fields and not stamp.clock and (minute := _MINUTE.match(text, name_at)):
        _take_fields(stamp, fields + [int(each) for each in minute.groups() if each], [*numbered, minute])
    searches = [(form, name_at) for form in _CLOCK_ALONE] + [(form, after) for form in _CLOCK_ALONE[:2]]
    for form, since in searches if not stamp.apart else []:
        if found := next(filter(_clock, form.finditer(text, since)), None):
            if stamp.clock and "digits" in found.groupdict():
                continue  # The folder has a time already.
            _take_clock(stamp, text, found)
            stamp.apart = True
            return
    if not stamp.clock and len(fields) == 3:
        _take_fields(stamp, fields, numbered)


def _take_fields(stamp: _Stamp, fields: list[int], found: list[re.Match[str]]) -> None:
    if len(fields) <= 3 and fields[0] < 24 and max(fields) < 60:
        stamp.clock, stamp.apart = time(fields[0], fields[1], sum(fields[2:])), True
        stamp.spans += [each.span() for each in found]
