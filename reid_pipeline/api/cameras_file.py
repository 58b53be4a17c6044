"""`init`: write a cameras file for a folder."""

import os
from collections import defaultdict
from pathlib import Path

import yaml
from pydantic import ValidationError

from reid_pipeline.config.settings import Camera, Site
from reid_pipeline.config.yaml_file import describe
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Recording
from reid_pipeline.video.discovery import find_recordings
from reid_pipeline.video.layout import site_from_folder

_HEAD = """\
# Look at each camera:  reid-pipeline check --cameras FILE
# Then analyse them:    reid-pipeline run --cameras FILE
# Paths are relative to this file.

# The zone that the recorders' clocks are set to.
"""
_TAIL = """
# Any camera can also have:
#   clock_offset_s: -42           if its clock runs 42 s fast
#   timezone: UTC                 if its clock is set to another zone
#   name_pattern: '%d.%m.%Y %H%M' if its files' names hold a time that was not found
#   aspect: 16:9                  if people look thin or wide
#   fps: 15                       for pictures and raw streams
#   rotate: 90                    degrees clockwise that turn the picture upright
#   crop: [0, 0, 640, 360]        if it is only a part of the picture
#   speed: 25                     for a time-lapse that plays 25 times too fast

# analysis:
#   fps: 5
"""


def init(folder: str | Path, to: str | Path = "cams.yaml", *, timezone: str | None = None) -> Path:
    """Write the cameras that `run` would find in `folder` to a new, commented file."""
    target = Path(to).expanduser()
    if os.path.lexists(target):
        raise ReidError(f"{target} exists, and is not overwritten: name another file with --to")
    site = site_from_folder(Path(folder).expanduser().resolve())
    try:
        site = Site(cameras=site.cameras, timezone=timezone)  # type: ignore[arg-type]
    except ValidationError as error:
        raise ReidError(describe(error)[1]) from error
    recordings = defaultdict(list)
    for recording in find_recordings(site):
        recordings[recording.camera].append(recording)
    zone = f"timezone: {site.timezone}" if site.timezone else "# timezone: Europe/Zurich"
    lines = [zone, "", "cameras:"]
    for camera in site.cameras:
        lines += _camera_lines(camera, recordings[camera.id], target.resolve().parent)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("x", encoding="utf-8") as file:
        file.write(_HEAD + "\n".join(lines) + "\n" + _TAIL)
    return target


def _camera_lines(camera: Camera, recordings: list[Recording], beside: Path) -> list[str]:
    source = Path(camera.source)
    shown = str(source.relative_to(beside) if source.is_relative_to(beside) else source)
    # Or a leading ~ would be taken for the home folder, and spaces at either end dropped.
    shown = "./" * (shown[0] == "~" or shown[0].isspace()) + shown + "/" * shown[-1].isspace()
    lines = [f"  - id: {_quoted(camera.id)}", f"    source: {_quoted(shown)}"]
    if camera.channel:
        lines.append(f"    channel: {_quoted(camera.channel)}")
    if camera.track:
        lines.append(f"    track: {camera.track}")
    timed = [recording for recording in recordings if recording.start]
    if timed:
        first = f"{timed[0].start:%Y-%m-%d %H:%M:%S}"
        lines.append(f"    # Times: {len(timed)} of {len(recordings)}, from {timed[0].clock}. The first is {first}.")
    else:
        causes = [" ".join(each.clock_doubt.split()) for each in recordings if each.clock_doubt]
        lines += [f"    # No clock: {cause}." for cause in causes[:1]]
        lines += ["    # The clock is unknown. If you know when the first frame was taken:"]
        lines += ["    # start: 2026-03-14 09:30:00"]
        lines += ["    # continuous: true  # only if each file begins where the last ended"] * (len(recordings) > 1)
    return lines


def _quoted(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).strip()
