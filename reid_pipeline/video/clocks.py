"""When each of a camera's recordings starts. A wrong clock is worse than none, so nothing is guessed."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

from reid_pipeline.errors import ReidError
from reid_pipeline.records import ZONE_UNKNOWN
from reid_pipeline.settings import Camera
from reid_pipeline.times import in_zone
from reid_pipeline.video.container import read_header
from reid_pipeline.video.files import Footage
from reid_pipeline.video.names import Named


@dataclass(frozen=True)
class Clock:
    start: datetime | None
    origin: str | None
    """Where it came from, or why there is none."""


def clocks_of(camera: Camera, found: dict[Footage, Named], zone: tzinfo | None) -> list[Clock]:
    if camera.start:
        start = camera.start if camera.start.tzinfo else camera.start.replace(tzinfo=zone)
        return _end_to_end(camera, start, [footage.path for footage in found])
    if camera.clock == "name":
        return [_from_name(named, zone, camera.name_pattern) for named in found.values()]
    if camera.clock == "none":
        return [Clock(None, None)] * len(found)
    return [_from_metadata(footage.path, camera.clock == "metadata_end") for footage in found]


def _end_to_end(camera: Camera, start: datetime, paths: list[Path]) -> list[Clock]:
    if len(paths) > 1 and not camera.continuous:
        raise ReidError(
            f"camera '{camera.id}': 'start' is the time of one file, but {camera.source} holds {len(paths)}: "
            "if each begins where the last ended, add 'continuous: true'"
        )
    clocks, elapsed_s = [Clock(start, "'start' in the cameras file")], 0.0
    for path in paths[:-1]:
        if not (duration_s := read_header(path).duration_s):
            return clocks + [Clock(None, f"the length of {path.name} is unknown")] * (len(paths) - len(clocks))
        elapsed_s += duration_s
        moment = (start.astimezone(UTC) + timedelta(seconds=elapsed_s)).astimezone(start.tzinfo)
        clocks.append(Clock(moment, "'start' in the cameras file, and the lengths of the files before"))
    return clocks


def _from_name(named: Named, zone: tzinfo | None, pattern: str | None) -> Clock:
    if not named.start:
        return Clock(None, "the name does not fit 'name_pattern'" if pattern else None)
    origin = f"the file's name ({named.maker})" if named.maker else "the file's name"
    if named.start.tzinfo:
        return Clock(named.start, origin)
    if not zone:
        return Clock(named.start.replace(tzinfo=UTC), origin + ZONE_UNKNOWN)
    try:
        return Clock(in_zone(named.start, zone, named.summer_time), origin)
    except ValueError as error:
        return Clock(None, str(error))


def _from_metadata(path: Path, marks_end: bool) -> Clock:
    header = read_header(path)
    if not header.created or (marks_end and not header.duration_s):
        return Clock(None, "the file's metadata has no usable time")
    if marks_end:
        return Clock(header.created - timedelta(seconds=header.duration_s or 0), "the file's metadata, less its length")
    return Clock(header.created, "the file's metadata")
