"""What a recorder's file name says."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from reid_pipeline.times import from_fields, name_regex, time_regex

_NAME = r"(?P<channel>[^/]+?)"
_REST = r"[^/]*"
# Each is matched with the end of a path that has lost its suffix. The first that fits decides.
_FORMS = [
    (maker, time_regex(rf"/{form}$"))
    for maker, form in (
        ("Frigate", rf"%Y-%m-%d/%H/{_NAME}/%M\.%S(?P<utc>)"),
        ("Frigate", rf"{_NAME}_%Y%m%d_%H%M%S-\d{{8}}_\d{{6}}{_REST}"),
        ("Dahua", rf"(?P<channel>[^/]*ch\d+)_(?:main|(?P<lesser>sub|extra)\d?)_%Y%m%d%H%M%S_\d{{14}}{_REST}"),
        ("Dahua", rf"%Y-%m-%d/(?:(?P<channel>\d{{3}})/)?(?:dav/)?(?:\d\d/)?%H\.%M\.%S-\d\d\.\d\d\.\d\d{_REST}"),
        ("Hikvision", r"(?P<channel>(?:\d+\.){3}\d+_\d+|[AD]\d+)_%Y%m%d%H%M%S(?P<f>\d{3})?(?:_\d+)?"),
        ("Reolink", rf"Rec(?:M|(?P<lesser>S))\w\w_(?P<summer>DST)?%Y%m%d_%H%M%S_\d{{6}}{_REST}"),
        ("Axis", r"%Y%m%d_%H%M%S_[0-9A-F]{4}(?:_[0-9A-F]{12})?"),
        ("UniFi Protect", rf"{_NAME} - %-m-%-d-%Y, %-H\.%M\.%S\W?%p{_REST}"),
        ("Blue Iris", rf"{_NAME}\.%Y%m%d_%H%M%S(?P<z>Z)?"),
        ("Blue Iris", rf"{_NAME} %Y-%m-%d %-H\.%M\.%S\W%p"),
        (
            "",
            r"(?P<before>[^/]*?)(?<!\d)%Y[-_.]?%m[-_.]?%d(?:[-_T ]| at )?%H[-_.:h]?%M[-_.:m]?%S(?:\.?(?P<f>\d{3}))?"
            r"(?:\W?%p(?![a-z]))?(?:[ _]?(?P<z>Z|UTC|(?:\+\d\d:?|-\d\d:)\d\d)(?![a-z]))?(?!\d)(?P<after>[^/]*)",
        ),
    )
]
_DATE_FOLDER = time_regex(r"%Y(?:[-_.]?[01]\d(?:[-_.]?[0-3]\d(?:[-_ T]?[0-2]\d)?)?)?")


@dataclass(frozen=True)
class Named:
    start: datetime | None = None
    """Without a zone if it is the recorder's local time."""
    channel: str | None = None
    """Tells the cameras of one recorder apart."""
    maker: str = ""
    summer_time: bool = False
    lesser_copy: bool = False
    """Whether it is from the small second stream."""


def read_name(path: Path, pattern: str | None = None) -> Named:
    text = (path.absolute() if path.is_dir() else path.absolute().with_suffix("")).as_posix()
    if pattern:
        matches = [("", found) for found in name_regex(pattern).finditer(path.absolute().as_posix())][::-1]
    else:
        matches = [(maker, found) for maker, form in _FORMS if (found := form.search(text))]
    for maker, found in matches:
        fields = found.groupdict()
        try:
            start = from_fields(fields)
        except ValueError:
            continue  # Digits that only look like a time.
        channel = fields.get("channel") or _label(fields.get("before", ""), fields.get("after", ""))
        channel = channel or (None if pattern or maker == "Dahua" else _folder_below_date(path, start))
        start = start.replace(tzinfo=UTC) if "utc" in fields else start
        return Named(start, channel, maker, bool(fields.get("summer")), bool(fields.get("lesser")))
    return Named()


def is_date_folder(name: str, start: datetime) -> bool:
    """Of about that time, so that the camera of room 2001 is not taken for a year."""
    found = _DATE_FOLDER.fullmatch(name)
    return bool(found and abs(int(found["Y"]) - start.year) <= (len(name) > 4))


def _folder_below_date(path: Path, start: datetime) -> str | None:
    """The camera in 2026-03-14/door/20260314_093000.mp4. Two digits there are a month, day or hour."""
    name = path.parent.name
    is_time = is_date_folder(name, start) or (len(name) == 2 and name.isdigit())
    return name if is_date_folder(path.parent.parent.name, start) and not is_time else None


def _label(before: str, after: str) -> str | None:
    """The words around a time. Bare digits after it are a counter or the end, unless nothing else names the camera."""
    before, after = before.strip(" _-."), after.strip(" _-.")
    names_camera = any(letter.isalpha() for letter in after) or (not before and len(after) <= 2)
    return f"{before} {after if names_camera else ''}".strip() or None
