"""`check`: open each camera and say what a run would make of it."""

import threading
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from itertools import chain, takewhile
from pathlib import Path

from reid_pipeline.config.settings import Analysis, Camera, Site
from reid_pipeline.core.clock_sources import ClockSource, lacks_zone
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Recording
from reid_pipeline.core.times import later
from reid_pipeline.detectors.base import Detector
from reid_pipeline.detectors.catalog import load_detector
from reid_pipeline.gallery.results import as_shown
from reid_pipeline.pipeline.upright import find_turn, turn_note
from reid_pipeline.reports.check_page import Checked, refuse_overwriting, snapshot, write_check_page
from reid_pipeline.video.container import UnreadableRecording, claimed_duration_s, open_recording, read_header
from reid_pipeline.video.discovery import find_recordings, load_site
from reid_pipeline.video.frame import Frame, Framing, Scaler, turned
from reid_pipeline.video.images import ImageReader
from reid_pipeline.video.nvdec import on_host
from reid_pipeline.video.reader import open_reader
from reid_pipeline.video.stream import Connection

CAMERAS_AT_ONCE = 8
TURN_SOUGHT_S, LIVE_TURN_SOUGHT_S = 30.0, 10.0


def check(
    folder: str | Path | None = None,
    *,
    cameras: str | Path | None = None,
    to: str | Path | None = None,
    since: str | datetime | float | None = None,
    until: str | datetime | float | None = None,
    detector: str | Path | None = None,
) -> list[Checked]:
    """Takes the input of `run`. Reads every file's header and the start of each camera. `to` gets a page of these."""
    page = Path(to).expanduser() if to else None
    if page:
        refuse_overwriting(page)
    site, path = load_site(folder, cameras)
    site = site.model_copy(update={"analysis": site.analysis.overridden(since=since, until=until, detector=detector)})
    recordings = defaultdict(list)
    for recording in find_recordings(site):
        recordings[recording.camera].append(recording)

    snapshots = _Snapshots(site.analysis)

    def look_at(camera: Camera) -> Checked:
        if camera.is_live:
            return _check_live(camera, site.analysis, snapshots)
        return _check_files(camera, recordings[camera.id], site, snapshots)

    with ThreadPoolExecutor(CAMERAS_AT_ONCE) as pool:
        checked = list(pool.map(look_at, site.cameras))
    if page:
        write_check_page(checked, path.name, page)
    return checked


class _Snapshots:
    """Shows a camera's first frame turned as a run would turn it. The detector is loaded when it is first needed."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._loading = analysis, threading.Lock()
        self._detector: Detector | ReidError | None = None

    def take(self, first: Frame, rest: Iterable[Frame], rotate: int | None, sought_s: float, checked: Checked) -> None:
        turn = 0
        detector = self._loaded() if rotate is None else None
        if isinstance(detector, ReidError):
            remarks = checked.problems if self._analysis.detector else checked.notes
            remarks.append(f"cannot tell whether the picture is upright: {detector}")
        elif detector:
            frames = takewhile(lambda frame: frame.offset_s < first.offset_s + sought_s, chain([first], rest))
            if turn := find_turn(frames, detector):
                checked.notes.append(turn_note(turn))
        checked.size = first.size[::-1] if turn % 180 else first.size
        checked.snapshot = snapshot(turned(first.image, turn))

    def _loaded(self) -> Detector | ReidError:
        with self._loading:
            if self._detector is None:
                analysis = self._analysis
                try:
                    self._detector = load_detector(analysis.detector, analysis.device, analysis.precision)
                except ReidError as error:
                    self._detector = error
            return self._detector


def _check_live(camera: Camera, analysis: Analysis, snapshots: _Snapshots) -> Checked:
    checked = Checked(camera.id, str(camera.source), clock=ClockSource.MACHINE)
    try:
        connection = Connection(camera.stream_address(), camera.track)
        with closing(_live_frames(connection, camera, analysis)) as frames:
            snapshots.take(next(frames), frames, camera.rotate, LIVE_TURN_SOUGHT_S, checked)
    except (UnreadableRecording, ReidError) as error:
        checked.problems.append(str(error))
    else:
        checked.fps = connection.fps
    return checked


def _live_frames(connection: Connection, camera: Camera, analysis: Analysis) -> Generator[Frame, None, None]:
    """A fault after the first frame only ends them."""
    scaler, due_s = None, 0.0
    try:
        for number, (time_s, decoded) in enumerate(connection, 1):
            if decoded is not None and time_s >= due_s:
                scaler = scaler or Scaler(decoded, connection.pixel_aspect, analysis.detector_size, *Framing.of(camera))
                due_s = time_s + 1 / analysis.fps - 0.01
                yield Frame(number, time_s, on_host(decoded), scaler)
    except UnreadableRecording:
        if not scaler:
            raise


def _check_files(camera: Camera, recordings: list[Recording], site: Site, snapshots: _Snapshots) -> Checked:
    checked = Checked(camera.id, str(camera.source), recordings=len(recordings))
    if not recordings:
        checked.problems.append("no footage")
        return checked
    for recording in recordings:
        try:
            length_s = _length_s(recording, site)
            if not checked.snapshot:
                _look_inside(recording, site, snapshots, checked)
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


def _look_inside(recording: Recording, site: Site, snapshots: _Snapshots, checked: Checked) -> None:
    reader = open_reader(recording, site.analysis, threading.Event())
    if not (frame := next(frames := iter(reader), None)):
        raise UnreadableRecording(reader.coverage.gaps[-1].text if reader.coverage.gaps else "no frame is readable")
    checked.fps = 1 / reader.period_s
    snapshots.take(frame, frames, recording.rotate, TURN_SOUGHT_S, checked)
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
    unknown = Counter(each.clock_doubt for each in recordings if not each.start and (each.clock_doubt or first.start))
    for cause, count in unknown.most_common(3):
        checked.notes.append(f"no clock for {count} of {len(recordings)}: {cause or 'the name holds no time'}")
