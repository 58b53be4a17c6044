"""Find the dates, times, zones and epochs in one path."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import cache, lru_cache
from zoneinfo import available_timezones

from reid_pipeline.core.times import MONTHS, ZONE_HOURS

TIME = "\0"
"""Stands for each character of a path that is part of a time."""
ADDRESS = re.compile(r"(?<![\d.])(?:[12]?\d?\d\.){3}[12]?\d?\d(?!\.?\d)")
_SUFFIX = re.compile(r"\.(?:[a-z][a-z0-9]{1,4}|26[45]|3gp)$", re.IGNORECASE)


def regex(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.ASCII)


YEAR = r"(?:19[7-9]|20\d)\d"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept"
_MARK = r"(?:(?<![a-z])(?P<mark>DST|GMT|UTC))?"
# Each with the orders that its three fields may have, and whether it is a date only if a time follows.
_DATES = [
    (regex(_MARK + form), orders.split(), needs_time)
    for form, orders, needs_time in (
        (rf"(?<!\d)(?P<a>{YEAR})[-_./]?(?P<b>\d\d)(?:[-_./](?=\d\d(?!\d)))?(?P<c>\d\d)", "ymd", False),
        (rf"(?<!\d)(?P<a>{YEAR})[-_./ Y年](?P<b>\d\d?)[-_./ M月](?P<c>\d\d?)(?:日|D(?![a-z])|(?!\d))", "ymd", False),
        (rf"(?<!\d)(?P<a>{YEAR})[-_./ ]?(?P<b>{_MONTH})[-_./ ]?(?P<c>\d\d?)(?!\d)", "ymd", False),
        (rf"(?<!\d)(?P<a>\d\d?)(?:st|nd|rd|th)?[-_. ]*(?P<b>{_MONTH})[-_., ]*(?P<c>{YEAR})", "dmy", False),
        (rf"(?<![a-z])(?P<a>{_MONTH})[-_. ]*(?P<b>\d\d?)(?:st|nd|rd|th)?[-_., ]+(?P<c>{YEAR})", "mdy", False),
        (rf"(?<!\d)(?P<a>\d\d?)(?P<by>[-_.])(?P<b>\d\d?)(?P=by)(?P<c>{YEAR})", "dmy mdy", False),
        (rf"(?<!\d)(?P<a>\d\d)(?P<b>\d\d)(?P<c>{YEAR})", "dmy mdy", True),
    )
]
_SHORT_DATES = [
    (regex(_MARK + form), orders.split(), needs_time)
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
_CLOCK_AFTER_DATE = [regex(_JOIN + form) for form in _CLOCKS]
_HOUR_AFTER_DATE = regex(r"[-_ T]?(?P<H>[01]\d|2[0-3])[h时時]?(?=/)|(?:[01]\d|2[0-3])h?(?!\d)|[ap]m(?![a-z])")
# Away from a date, digits must look more like a time: IMG_1341 and GX010123 are none.
_CLOCK_ALONE = [regex(rf"(?<![a-z\d])T?{form}") for form in _CLOCKS[:3]]
_CLOCK_ALONE += [regex(rf"(?<![a-z\d])(?!\d\d_){_CLOCKS[3]}$"), regex(rf"(?<=/){_CLOCKS[4]}$")]
_CLOCK_FOLDER = regex(rf"(?<=/){_CLOCKS[2]}(?=/)")
_MINUTE = regex(r"(?<=/)(?:(\d\d)(?:[-_.]?(\d\d))?$|[a-z\d]*?(\d\d)M(\d\d)S\d*)")
TWO_DIGIT_FOLDER = regex(r"(?<=/)\d\d(?=/)")
_END_CLOCK = [regex(rf"(?:[-_~ ]{{1,3}}|[-_ ]to[-_ ]){form}(?![a-y])") for form in _CLOCKS]
_ZONE = regex(
    r"[-_ ]?\(?(?:UTC|GMT)(?:(?P<named>[-+]\d\d?(?:[:_.-]?(?:00|30|45))?)(?!\d))?\)?(?![a-z])"
    r"|[ _]?(?P<bare>\+\d\d(?:[:_.-]?(?:00|30|45))?|-(?:0\d|1[0-2])[:_.-]?(?:00|30))(?![a-z\d])"
    r"|[ _]?Z(?![a-z\d])"
    rf"|[-_ ]?\(?(?-i:(?P<name>{'|'.join(ZONE_HOURS)}))\)?(?![a-z\d])"
)
_HOURS_BEHIND = regex(r"(?P<named>)(?P<name>)(?P<bare>-(?:0[3-9]|1[01]))(?![a-z\d])")
_ZONE_OF_A_CITY = regex(r"[-_ ]?\(?((?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)[-_ ][-_ a-z]+)")
_EPOCH = regex(r"(?<!\d)(?<!\d[a-z])(?P<s>1[3-9]\d{8})(?:(?P<f>(?:\d{3}){1,3})|\.(?P<point>\d{1,6}))?(?![a-z\d])")

Span = tuple[int, int]


@dataclass(slots=True)
class Stamp:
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
class Found:
    text: str
    """The path without its suffix."""
    stamp: Stamp | None
    """The one that tells when the file starts."""
    others: list[Stamp]
    epochs: list[tuple[Span, datetime]]


def blanked(text: str, spans: list[Span]) -> str:
    for start, end in spans:
        text = text[:start] + "/".join(TIME * len(part) for part in text[start:end].split("/")) + text[end:]
    return text


@lru_cache(maxsize=2**17)
def find_stamps(path: str) -> Found:
    text = _SUFFIX.sub("", path)
    name_at = text.rfind("/") + 1
    latest = datetime.now(UTC) + timedelta(days=366)
    epochs = [(found.span(), moment) for found in _EPOCH.finditer(text) if (moment := _epoch(found)) < latest]
    in_name = _stamps(text, name_at, _DATES) or _stamps(text, name_at, _SHORT_DATES)
    if timed := [each for each in in_name if each.clock]:
        others = [*_folder_stamps(text[:name_at]), *(each for each in in_name if each is not timed[0])]
        return Found(text, timed[0], others, epochs)
    stamps = _stamps(text, 0, _DATES) or _stamps(text, 0, _SHORT_DATES)
    if not stamps:
        return Found(text, None, [], epochs)
    spans = [span for each in stamps for span in each.spans] + [span for span, _ in epochs]
    _complete(stamps[-1], blanked(text, spans + [found.span() for found in ADDRESS.finditer(text, name_at)]))
    return Found(text, stamps[-1], stamps[:-1], epochs)


def _epoch(found: re.Match[str]) -> datetime:
    return datetime.fromtimestamp(int(found["s"]), UTC).replace(microsecond=_microseconds(found["f"] or found["point"]))


def _microseconds(fraction: str | None) -> int:
    return int((fraction or "").ljust(6, "0")[:6])


@lru_cache(maxsize=1024)
def _folder_stamps(text: str) -> list[Stamp]:
    return _stamps(text, 0, _DATES)


def _stamps(text: str, since: int, forms: list[tuple[re.Pattern[str], list[str], bool]]) -> list[Stamp]:
    """From left to right. Where two readings share characters, the one that explains a fuller time is taken."""
    candidates: list[tuple[int, int, Stamp]] = []
    for form, orders, needs_time in forms:
        at = since
        while found := form.search(text, at):
            at = found.start("a") + 1
            if dates := dict(_dates(found, orders)):
                stamp = Stamp([found.span()], dates, (found["mark"] or "").upper())
                fields = _add_clock(stamp, text, found.end())
                if fields == 3 or not (needs_time or text[stamp.spans[-1][1] :][:1].isdigit()):
                    candidates.append((-fields, len(candidates), stamp))
    taken: list[Stamp] = []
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


def _add_clock(stamp: Stamp, text: str, at: int) -> int:
    """Read what follows a date. Gives the number of fields, from the hour to the second."""
    for form in _CLOCK_AFTER_DATE:
        if (found := form.match(text, at)) and _clock(found):
            _take_clock(stamp, text, found)
            return 3 if found.groupdict().get("S") else 2
    if found := _HOUR_AFTER_DATE.match(text, at):
        stamp.hour = int(found["H"]) if found["H"] else None
        stamp.spans[0] = stamp.spans[0][0], found.end()
    return 0


def _take_clock(stamp: Stamp, text: str, found: re.Match[str]) -> None:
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
    _take_zone(stamp, text, at, is_iso=found[0][0] in "Tt")


def _take_zone(stamp: Stamp, text: str, at: int, is_iso: bool) -> None:
    if city := _ZONE_OF_A_CITY.match(text, at):
        written = re.sub("[- ]", "_", city[1].lower())
        if keys := [key for key in _cities() if f"{written}_".startswith(f"{key}_")]:
            stamp.zone_name = _cities()[max(keys, key=len)]
            stamp.spans.append((at, city.start(1) + len(stamp.zone_name)))
    elif zone := _ZONE.match(text, at) or (_HOURS_BEHIND.match(text, at) if is_iso else None):
        stamp.zone_name = zone["name"] or None
        offset = re.fullmatch(r"([-+])(\d\d??)\D?(\d\d)?", zone["named"] or zone["bare"] or "+0")
        if offset and int(offset[2]) <= 14:
            ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            stamp.zone = None if zone["name"] else timezone(ahead if offset[1] == "+" else -ahead)
            stamp.minus = zone.span() if zone["bare"] and offset[1] == "-" else None
            stamp.spans.append(zone.span())


@cache
def _cities() -> dict[str, str]:
    return {re.sub("[-/]", "_", key.lower()): key for key in available_timezones()}


def _same_form(first: re.Match[str], second: re.Match[str]) -> bool:
    one, other = first.groupdict(), second.groupdict()
    return one.keys() == other.keys() and one.get("by") == other.get("by")


def _complete(stamp: Stamp, text: str) -> None:
    """Look for the time of a date further along the path: 20260314/093000, 20260314/09/30 or 20260314/09/door/30.00."""
    after, name_at = stamp.spans[-1][1], text.rfind("/") + 1
    between = text[after:name_at].split("/")[1:-1]
    folder = text[text.rfind("/", 0, stamp.spans[0][0]) + 1 :].partition("/")[0]
    # A folder far above, or one such as "case 2026-03-14/footage", may be named after another day.
    if len(between) > 3 or (any(map(str.isalpha, folder)) and not all(map(str.isdigit, between))):
        stamp.clock = None
        return
    numbered = list(TWO_DIGIT_FOLDER.finditer(text, after))
    fields = ([] if stamp.hour is None else [stamp.hour]) + [int(each[0]) for each in numbered]
    if fields and not stamp.clock and (minute := _MINUTE.match(text, name_at)):
        _take_fields(stamp, fields + [int(each) for each in minute.groups() if each], [*numbered, minute])
    searches = [(form, name_at) for form in _CLOCK_ALONE] + [(form, after) for form in _CLOCK_ALONE[:2]]
    for form, since in [*searches, (_CLOCK_FOLDER, after)] if not stamp.apart else []:
        if found := next(filter(_clock, form.finditer(text, since)), None):
            digits = found.groupdict().get("digits")
            if digits and (stamp.clock or text.count(digits, after) > 1):
                continue  # The folder has a time already, or the number is that of an event.
            _take_clock(stamp, text, found)
            stamp.apart = True
            return
    if not stamp.clock and len(fields) == 3:
        _take_fields(stamp, fields, numbered)


def _take_fields(stamp: Stamp, fields: list[int], found: list[re.Match[str]]) -> None:
    if len(fields) <= 3 and fields[0] < 24 and max(fields) < 60:
        stamp.clock, stamp.apart = time(fields[0], fields[1], sum(fields[2:])), True
        stamp.spans += [each.span() for each in found]
