"""`check`: open each camera and say what a run would make of it."""

import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from reid_pipeline.errors import ReidError
from reid_pipeline.gallery.observations import later
from reid_pipeline.gallery.results import as_shown
from reid_pipeline.records import Recording, lacks_zone
from reid_pipeline.reports.check_page import Checked, refuse_overwriting, snapshot, write_check_page
from reid_pipeline.settings import Camera, Site
from reid_pipeline.video.container import UnreadableRecording, claimed_duration_s, open_recording, read_header
from reid_pipeline.video.discovery import find_recordings, load_site
from reid_pipeline.video.images import ImageReader
from reid_pipeline.video.reader import open_reader
from reid_pipeline.video.stream import probe_stream

CAMERAS_AT_ONCE = 8


def check(
    folder: str | Path | None = None,
    *,
    cameras: str | Path | None = None,
    to: str | Path | None = None,
    since: str | datetime | float | None = None,
    until: str | datetime | float | None = None,
) -> list[Checked]:
    """Takes the input of `run`. Reads every file's header and one frame of each camera. `to` gets a page of these."""
    page = Path(to).expanduser() if to else None
    if page:
        refuse_overwriting(page)
    site, path = load_site(folder, cameras)
    site = site.model_copy(update={"analysis": site.analysis.overridden(since=since, until=until)})
    recordings = defaultdict(list)
    for recording in find_recordings(site):
        recordings[recording.camera].append(recording)

    def look_at(camera: Camera) -> Checked:
        return _check_live(camera) if camera.is_live else _check_files(camera, recordings[camera.id], site)

    with ThreadPoolExecutor(CAMERAS_AT_ONCE) as pool:
        checked = list(pool.map(look_at, site.cameras))
    if page:
        write_check_page(checked, path.name, page)
    return checked


def _check_live(camera: Camera) -> Checked:
    checked = Checked(camera.id, str(camera.source), clock="this machine's clock")
    try:
        frame, checked.fps = probe_stream(camera.stream_address())
    except (UnreadableRecording, ReidError) as error:
        checked.problems.append(str(error))
    else:
        checked.size, checked.snapshot = frame.size, snapshot(frame.image)
    return checked


def _check_files(camera: Camera, recordings: list[Recording], site: Site) -> Checked:
    checked = Checked(camera.id, str(camera.source), recordings=len(recordings))
    if not recordings:
        checked.problems.append("no footage")
        return checked
    for recording in recordings:
        try:
            length_s = _length_s(recording, site)
            if not checked.snapshot:
                _look_inside(recording, site, checked)
        except UnreadableRecording as error:
            checked.problems.append(f"{recording.name}: {error}")
        else:
            checked.duration_s += min(length_s, recording.until_s) - min(length_s, recording.from_s)
    _describe_clock(camera, recordings, site, checked)
    return checked


def _length_s(recording: Recording, site: Site) -> float:
    if recording.images:
        return ImageReader(recording, site.analysis, threading.Event()).length_s
    with open_recording(recording.path, recording.track) as container:
        return (claimed_duration_s(container, recording.track) or 0.0) * (recording.speed or 1)


def _look_inside(recording: Recording, site: Site, checked: Checked) -> None:
    reader = open_reader(recording, site.analysis, threading.Event())
    if not (frame := next(iter(reader), None)):
        raise UnreadableRecording(reader.coverage.gaps[-1].cause if reader.coverage.gaps else "no frame is readable")
    checked.size, checked.fps, checked.snapshot = frame.size, 1 / reader.period_s, snapshot(frame.image)
    checked.notes += reader.coverage.notes


def _describe_clock(camera: Camera, recordings: list[Recording], site: Site, checked: Checked) -> None:
    first = recordings[0]  # Those with a clock come first.
    if first.start:
        checked.start = as_shown(later(first.start, camera.clock_offset_s), first.clock, site.timezone)
        checked.clock = f"{first.clock}" + (f", moved by {camera.clock_offset_s:+g} s" if camera.clock_offset_s else "")
    elif camera.clock == "name" and (created := read_header(first.path).created):
        checked.notes.append(
            f"the metadata of {first.name} says {as_shown(created, None, site.timezone):%Y-%m-%d %H:%M:%S%z}. "
            "If the picture's own clock agrees, set 'clock: metadata', or 'clock: metadata_end' if that is its end"
        )
    if lacks_zone(first.clock):
        checked.notes.append("set 'timezone', so that times get their offset and survive a change of the clocks")
    unknown = Counter(each.clock for each in recordings if not each.start and (each.clock or first.start))
    for cause, count in unknown.most_common(3):
        checked.notes.append(f"no clock for {count} of {len(recordings)}: {cause or 'the name holds no time'}")
