"""Read times as people and recorders write them."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo

from reid_pipeline.core.clock_sources import ClockSource, lacks_zone
from reid_pipeline.core.errors import ReidError

MONTHS: tuple[str, ...] = ("january", "february", "march", "april", "may", "june")
MONTHS += ("july", "august", "september", "october", "november", "december")
ZONE_HOURS: dict[str, float | None] = {"WET": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3}
"""How far ahead of UTC each zone is. None where the letters stand for several."""
ZONE_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8}
ZONE_HOURS |= {"HST": -10, "SAST": 2, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5}
ZONE_HOURS |= {"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BST": 1, "CST": None, "IST": None, "AST": None}
_MONTHS = [name[:3] for name in MONTHS]
_FIELDS = {
    "Y": r"(?P<Y>(?:19|20)\d\d)",
    "y": r"(?P<y>\d\d)",
    "m": r"(?P<m>\d\d)",
    "b": rf"(?P<b>{'|'.join(_MONTHS)})[a-z]*",
    "d": r"(?P<d>\d\d)",
    "H": r"(?P<H>\d\d)",
    "I": r"(?P<H>\d\d)",
    "M": r"(?P<M>\d\d)",
    "S": r"(?P<S>\d\d)",
    "f": r"(?P<f>\d{1,6})",
    "p": r"(?P<p>[ap])\.?m\.?",
    "z": r"(?P<z>Z|UTC|GMT|[+-]\d\d(?:[:_]?\d\d)?)",
    "s": r"(?P<s>\d{10})",
}
_EXAMPLE = "2026-03-14 09:30:00"
_OFFSET = re.compile(r"\+?(?:(\d+(?:\.\d+)?) ?h)? ?(?:(\d+(?:\.\d+)?) ?m(?:in)?)? ?(?:(\d+(?:\.\d+)?) ?s)?")
_PLAYER_OFFSET = re.compile(r"\+(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)")
_SECONDS = re.compile(r"\+?\d{1,7}(\.\d+)?")  # Eight digits are a date.


def time_regex(text: str) -> re.Pattern[str]:
    """A regular expression in which strftime's fields may stand. As there, `%-d` may lack its leading zero."""

    def field(found: re.Match[str]) -> str:
        return _FIELDS[found[2]].replace(r"\d\d", r"\d\d?") if found[1] else _FIELDS[found[2]]

    return re.compile(re.sub(r"%(-?)([a-zA-Z])", field, text), re.IGNORECASE | re.ASCII)


def name_regex(pattern: str) -> re.Pattern[str]:
    """A user's pattern of fields, `*` and plain text, to be found anywhere in a path."""
    parts = re.split(r"(%-?.?|\*+)", pattern.strip("*"))
    letters = [part[-1].replace("I", "H") for part in parts[1::2] if part[0] == "%"]
    if not set(letters) <= set(_FIELDS) or len(set(letters)) < len(letters) or pattern.count("*") > 4:
        raise ValueError(f"may hold up to four * and, once each, {' '.join(f'%{letter}' for letter in _FIELDS)}")
    if "s" not in letters and not all(set(letters) & set(choice) for choice in ("Yy", "mb", "d", "H", "M")):
        raise ValueError("needs the year, month, day, hour and minute, as in %Y%m%d_%H%M%S")
    if "I" in "".join(parts[1::2]) and "p" not in letters:
        raise ValueError("%I needs %p to tell morning from afternoon")
    pieces = (("[^/]*?" if p[0] == "*" else p) if i % 2 else re.escape(p) for i, p in enumerate(parts))
    return time_regex(rf"(?<!\d){''.join(pieces)}")


def from_fields(fields: Mapping[str, str | None]) -> datetime:
    """The time in a match of `time_regex`. Raises ValueError if there is no such time."""
    text = {name: value for name, value in fields.items() if value}
    microsecond = int(text.get("f", "0").ljust(6, "0"))
    if "s" in text:
        return datetime.fromtimestamp(int(text["s"]), UTC).replace(microsecond=microsecond)
    year = int(text["Y"]) if "Y" in text else 2000 + int(text["y"])
    month = int(text["m"]) if "m" in text else _MONTHS.index(text["b"].lower()) + 1
    hour, minute, second = (int(text.get(name, 0)) for name in "HMS")
    if "p" in text and hour <= 12:
        hour = hour % 12 + 12 * (text["p"].lower() == "p")
    zone = None
    if "z" in text:
        offset = "Z" if text["z"].isalpha() else text["z"].replace("_", ":")
        zone = datetime.fromisoformat(f"2000-01-01T00:00{offset}").tzinfo
    return datetime(year, month, int(text["d"]), hour, minute, second, microsecond, zone)


_TYPED = [
    time_regex(
        rf"(?:[a-z]{{3,9}},? )??{date}(?:(?:,? |T|_| at )%-H[:.h]%M(?:[:.]%S(?:[.,]%f\d*)?)? ?(?:%p)? ?(?:%z)?)?"
    )
    for date in (
        r"%Y[-/.]%-m[-/.]%-d",
        r"%-d[-/.]%-m[-/.]%Y",
        r"%-m[-/.]%-d[-/.]%Y",
        r"%-d(?:st|nd|rd|th|\.)?[ -]%b\.?,?[ -]%Y",
        r"%b\.? %-d(?:st|nd|rd|th)?,? %Y",
        r"%Y%m%d",
    )
] + [time_regex(r"%Y%m%d[T_ -]?%H%M%S(?:%z)?")]


def parse_time(typed: str, needs_hour: bool = True) -> datetime:
    text, readings = " ".join(typed.split()), set()
    for form in _TYPED:
        if (found := form.fullmatch(text)) and (found["H"] or not needs_hour):
            try:
                readings.add(from_fields(found.groupdict()))
            except ValueError:
                continue  # Day and month may be the other way round.
    if len(readings) > 1:
        raise ValueError(f"{typed!r} may have the day or the month first: write it like {_EXAMPLE}")
    if not readings:
        raise ValueError(f"write {typed!r} as year-month-day hour:minute:second, like {_EXAMPLE}")
    return readings.pop()


def parse_limit(value: object) -> datetime | float:
    """A clock time, or seconds into each recording."""
    if isinstance(value, datetime):
        return value
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, int | float) and 0 <= value < 1e7:
        return float(value)
    text = str(value).strip()
    if _SECONDS.fullmatch(text):
        return float(text)
    if (found := _OFFSET.fullmatch(text) or _PLAYER_OFFSET.fullmatch(text)) and any(found.groups()):
        return sum(float(part or 0) * unit for part, unit in zip(found.groups(), (3600, 60, 1), strict=True))
    if not re.search(r"\d{4}", text):
        raise ValueError(f"write {text!r} as a date and time, like {_EXAMPLE}, or as an offset, like 90s or +1:30")
    return parse_time(text, needs_hour=False)


def offset_into(
    moment: datetime | float, start: datetime | None, clock: ClockSource | None, zone: tzinfo | None
) -> float:
    """Where in a recording a time that the user gave lies, in seconds. Not a number if that needs an unknown clock.

    A number is an offset already. A date and time is in `zone` unless it names its own.
    """
    if not isinstance(moment, datetime):
        return moment
    if not start:
        return math.nan
    if lacks_zone(clock):
        moment = moment.replace(tzinfo=UTC)  # As the recording's own clock shows it.
    elif not moment.tzinfo:
        if not zone:
            raise ReidError(f"{moment} could be in any time zone: set 'timezone', or add an offset such as +01:00")
        try:
            moment = in_zone(moment, zone)
        except ValueError as error:
            raise ReidError(f"{error}: add an offset such as +01:00") from None
    return moment.timestamp() - start.timestamp()


def in_zone(wall: datetime, zone: tzinfo, summer_time: bool = False) -> datetime:
    """Raises ValueError for a time that a change of the clocks skipped or, unless it is summer time, repeated."""
    first, second = (wall.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if first.timestamp() > second.timestamp():
        raise ValueError(f"{wall} did not occur in {zone}, because the clocks went forward")
    if first.timestamp() < second.timestamp() and not summer_time:
        raise ValueError(f"{wall} occurred twice in {zone}, because the clocks went back")
    return first


def later(moment: datetime, seconds: float) -> datetime:
    """Added in UTC, or a change to summer time would be missed."""
    return (moment.astimezone(UTC) + timedelta(seconds=seconds)).astimezone(moment.tzinfo)
