"""When each of a camera's recordings starts. A wrong clock is worse than none, so nothing is guessed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from reid_pipeline.config.settings import Camera
from reid_pipeline.core.clock_sources import ClockSource
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.times import ZONE_HOURS, from_fields, in_zone, later, name_regex
from reid_pipeline.video.container import read_header
from reid_pipeline.video.name_stamps import TIME
from reid_pipeline.video.name_times import Timing, read_times
from reid_pipeline.video.name_words import PART_WORDS
from reid_pipeline.video.named_file import grouped
from reid_pipeline.video.names import telling_path

_PART_NUMBER = re.compile(rf"[-_. ]*(?:{'|'.join(PART_WORDS)})?[-_. ]*(?<![(\d])\d+$", re.IGNORECASE)


@dataclass(frozen=True)
class Clock:
    start: datetime | None = None
    source: ClockSource | None = None
    doubt: str | None = None
    """Why there is no start."""


def clocks_of(
    camera: Camera, paths: Sequence[Path], zone: tzinfo | None, lengths_s: Sequence[float | None] | None = None
) -> list[Clock]:
    """Of all the camera's files, in the order of their names. A folder of pictures is given by its first picture.

    With `lengths_s`, in real seconds, no file is opened unless the clock comes from metadata.
    """
    if camera.start:
        start = camera.start if camera.start.tzinfo else camera.start.replace(tzinfo=zone)
        return _end_to_end(camera, start, paths, lengths_s or (_length_s(camera, path) for path in paths))
    if camera.name_pattern:
        pattern = name_regex(camera.name_pattern)
        return [_from_pattern(path, pattern, zone) for path in paths]
    if camera.clock == "name":
        return _from_names([telling_path(path) for path in paths], Path(camera.source), zone)
    if camera.clock == "none":
        return [Clock()] * len(paths)
    return [_from_metadata(camera, path) for path in paths]


def _length_s(camera: Camera, path: Path) -> float:
    return (read_header(path, camera.track).duration_s or 0) * (camera.speed or 1)


def _end_to_end(
    camera: Camera, start: datetime, paths: Sequence[Path], lengths_s: Iterable[float | None]
) -> list[Clock]:
    if len(paths) > 1 and not camera.continuous:
        raise ReidError(
            f"camera '{camera.id}': 'start' is the time of one file, but {camera.source} holds {len(paths)}: "
            "if each begins where the last ended, add 'continuous: true'"
        )
    clocks, elapsed_s = [Clock(start, ClockSource.SETTING)][: len(paths)], 0.0
    for path, length_s in zip(paths[:-1], lengths_s, strict=False):
        if not length_s:
            return clocks + [Clock(doubt=f"the length of {path.name} is unknown")] * (len(paths) - len(clocks))
        elapsed_s += length_s
        moment = later(start, elapsed_s)
        clocks.append(Clock(moment, ClockSource.SETTING_AND_LENGTHS))
    return clocks


def _from_pattern(path: Path, pattern: re.Pattern[str], zone: tzinfo | None) -> Clock:
    for found in reversed(list(pattern.finditer(path.absolute().as_posix()))):
        with suppress(ValueError):  # Digits that only look like a time.
            return _from_name(Timing("", from_fields(found.groupdict())), zone)
    return Clock(doubt="the name does not fit 'name_pattern'")


def _from_names(paths: list[Path], source: Path, zone: tzinfo | None) -> list[Clock]:
    timings = read_times(paths)
    clocks = [_from_name(timing, zone) for timing in timings]
    folder_times = {timing.start for timing in timings if timing.of_folder}
    for index, (path, timing) in enumerate(zip(paths, timings, strict=True)):
        if timing.of_folder and len(folder_times) == 1 and not _is_time_of_recording(path, timing, source):
            clocks[index] = Clock(doubt="the time in its folder's name may be that of an export: set 'start'")
    for index in _with_anothers_time(timings):
        if clocks[index].start:
            clocks[index] = Clock(doubt="several of the camera's files are named after the same time")
    return clocks


def _with_anothers_time(timings: list[Timing]) -> Iterator[int]:
    """The parts of one recording may all be named after its start, and all files of a folder after the folder's."""

    def without_number(index: int) -> str:
        folder, _, name = timings[index].rest.rpartition("/")
        return f"{folder}/{re.sub('[0-9]+', '', name) if timings[index].of_folder else _PART_NUMBER.sub('', name)}"

    timed = (index for index, timing in enumerate(timings) if timing.start)
    for indexes in grouped(timed, lambda n: (timings[n].start, timings[n].of_folder or without_number(n))):
        first = min((timings[index].rest for index in indexes), key=len)
        in_order = len(set(map(without_number, indexes))) == 1
        yield from (index for index in indexes if not in_order or timings[index].rest != first)


def _is_time_of_recording(path: Path, timing: Timing, source: Path) -> bool:
    """Whether the folder lies within the source, and is called nothing but its time."""
    below = timing.rest.split("/")[len(source.parts) if path.is_relative_to(source) else 0 : -1]
    dated = [name for name in below if TIME in name]
    return bool(dated) and not any(map(str.isalpha, dated[-1]))


def _from_name(timing: Timing, zone: tzinfo | None) -> Clock:
    if not (start := timing.start) or timing.doubt:
        return Clock(doubt=timing.doubt)
    if timing.zone_name and "/" in timing.zone_name:
        zone = ZoneInfo(timing.zone_name)
    elif timing.zone_name:
        return _in_named_zone(start, timing.zone_name, zone)
    if start.tzinfo:
        return Clock(start, ClockSource.NAME)
    if not zone:
        return Clock(start.replace(tzinfo=UTC), ClockSource.NAME_WITHOUT_ZONE)
    try:
        return Clock(in_zone(start, zone, timing.summer_time), ClockSource.NAME)
    except ValueError as error:
        return Clock(doubt=str(error))


def _in_named_zone(wall: datetime, name: str, zone: tzinfo | None) -> Clock:
    for fold in (0, 1):
        if (start := wall.replace(tzinfo=zone, fold=fold)).tzname() == name:
            return Clock(start, ClockSource.NAME)
    if (hours := ZONE_HOURS[name]) is None:
        return Clock(doubt=f"several zones are called {name}: set the camera's 'timezone' to the one that is meant")
    return Clock(wall.replace(tzinfo=timezone(timedelta(hours=hours))), ClockSource.NAME)


def _from_metadata(camera: Camera, path: Path) -> Clock:
    header, marks_end = read_header(path, camera.track), camera.clock == "metadata_end"
    if not header.created or (marks_end and not header.duration_s):
        return Clock(doubt="the file's metadata has no usable time")
    if marks_end:
        length = timedelta(seconds=(header.duration_s or 0) * (camera.speed or 1))
        return Clock(header.created - length, ClockSource.METADATA_END)
    return Clock(header.created, ClockSource.METADATA)
