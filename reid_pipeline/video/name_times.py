"""Put the dates and times in a path together into the time of its file.

`read_times` takes many paths, because one name often cannot tell a day from a month, or a time from a running number.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path

from reid_pipeline.core.image_files import IMAGE_SUFFIXES
from reid_pipeline.core.times import MONTHS
from reid_pipeline.video.name_stamps import (
    TIME,
    TWO_DIGIT_FOLDER,
    YEAR,
    Found,
    Span,
    Stamp,
    blanked,
    find_stamps,
    regex,
)

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_CALENDAR_WORD = regex(
    rf"(?<=/)[a-z]{{3,9}}(?=/)|(?<![a-z])[a-z]{{3,9}}(?=[-_., ]+{TIME})|(?<={TIME}[-_ ])[a-z]{{3,9}}(?![a-z])"
)
_RANGE_WORD = regex(r"(?<![a-z\d])(?:[se]|(?:from|to|start|end)[-_ ]?)$")
_YEAR_OR_MONTH_FOLDER = regex(rf"(?<=/)(?:(?P<Y>{YEAR})(?:[-_./]?[01]\d)?|(?P<y>\d\d)[-_.][01]\d)(?=/)")
# What names cannot show. Frigate's recordings and Pixel phones are named in UTC, and UniFi puts the month first.
_NAMED_IN_UTC = regex(r"/\d{4}-\d\d-\d\d/\d\d/[^/]+/\d\d\.\d\d$|/PXL_\d{8}_\d{9}[^/]*$")
_MONTH_FIRST = regex(r"\d-\d\d?-\d{4}, \d\d?\.\d\d\.\d\d\W?[ap]m")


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
    """Such as CET or Europe/Zurich."""
    of_folder: bool = False
    """Whether the whole time is in a folder's name, which other files may share."""

    @property
    def is_own(self) -> bool:
        return bool(self.start) and not self.of_folder


def read_times(paths: Sequence[Path]) -> list[Timing]:
    found = [find_stamps(path.absolute().as_posix()) for path in paths]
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


def _are_running_numbers(group: list[Found], pictures: bool) -> bool:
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
    return steps == {1} and max(numbers) < (500 if short else 10_000 if apart and not pictures else 100)


def _offsets_are_numbers(group: list[Found]) -> bool:
    marked = [(each.text, each.stamp.minus) for each in group if each.stamp and each.stamp.minus]
    return len(marked) < len(group) or len({text[slice(*span)] for text, span in marked}) > 2  # Summer and winter.


def _hour_folder(found: Found) -> list[Span]:
    """A folder below a date that repeats the hour of the file's time."""
    if not (found.stamp and found.stamp.clock):
        return []
    after = min(each.spans[0][1] for each in (found.stamp, *found.others))
    folders = TWO_DIGIT_FOLDER.finditer(found.text, after)
    return [each.span() for each in folders if int(each[0]) == found.stamp.clock.hour][-1:]


def _timing(found: Found, orders: set[str], counted: bool, no_offsets: bool, hour_folder: list[Span]) -> Timing:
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
    rest = blanked(text, spans)
    if start := timing.start:
        names = _WEEKDAYS[start.weekday()], MONTHS[start.month - 1]
        words = _CALENDAR_WORD.finditer(rest)
        rest = blanked(rest, [each.span() for each in words if each[0].lower() in (*names, names[0][:3])])
    return replace(timing, rest=rest)


def _of_stamp(text: str, stamp: Stamp, others: list[Stamp], orders: set[str]) -> Timing:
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
