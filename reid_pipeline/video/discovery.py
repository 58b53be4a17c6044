"""Find the recordings of each camera."""

import logging
from bisect import bisect_left
from collections import defaultdict
from datetime import UTC
from pathlib import Path

from reid_pipeline.config.settings import Camera, Site
from reid_pipeline.config.stream_address import refuse_mistyped_address
from reid_pipeline.config.yaml_file import load_config
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Recording
from reid_pipeline.video.clocks import Clock, clocks_of
from reid_pipeline.video.container import read_header
from reid_pipeline.video.files import Footage, footage_by_source
from reid_pipeline.video.images import stated_fps
from reid_pipeline.video.layout import named_footage, printable, site_from_folder
from reid_pipeline.video.names import Named, channels_meant
from reid_pipeline.video.tracks import track_counts, with_every_track
from reid_pipeline.video.window import limited

log = logging.getLogger(__name__)

EVERY_CHANNEL = "*"
SAME_EVENT_S = 5.0


def load_site(folder: str | Path | None, cameras: str | Path | None) -> tuple[Site, Path]:
    """The site in a folder or a cameras file, and the full path of that."""
    if (folder is None) == (cameras is None):
        raise ReidError("give either a folder of recordings or --cameras FILE")
    try:
        refuse_mistyped_address(str(folder or cameras))
    except ValueError as error:
        raise ReidError(str(error)) from None
    path = Path(folder or cameras or ".").expanduser().resolve()
    if folder is not None and path.suffix.lower() not in (".yaml", ".yml"):
        return site_from_folder(path), path
    site = load_config(path, Site)
    return with_every_track(site, footage_of_cameras(site)), path


def find_recordings(site: Site) -> list[Recording]:
    """What is missing or cannot be listed is a recording too, so that the reader reports it as a gap."""
    footage = footage_of_cameras(site)
    cameras = [camera for camera in site.cameras if not camera.is_live]
    recordings, problems, any_clock, any_footage = [], [], False, False
    for camera in cameras:
        found = _with_track(camera, footage[camera.id])
        own = _recordings(camera, found, site)
        any_clock |= any(each.start for each in own)
        own = limited(own, site.analysis, site.timezone or camera.timezone, camera.clock_offset_s)
        absent = {each.path: each.absent for each in found if each.absent}
        problems += [f"camera '{camera.id}': {path} {cause}" for path, cause in absent.items()]
        if not found:
            problems.append(f"camera '{camera.id}': no videos found in {camera.source}")
        elif not own:
            problems.append(f"camera '{camera.id}': no footage lies between --from and --until")
        if doubts := [each.clock_doubt for each in own if each.clock_doubt]:
            problems.append(f"camera '{camera.id}': no clock for {len(doubts)} of {len(own)} files: {doubts[0]}")
        any_footage |= any(each.path not in absent for each in own)
        recordings += own
    if not any_footage and len(cameras) == len(site.cameras):
        raise ReidError(problems[0])
    if any_footage and site.analysis.limited_by_clock and not any_clock:
        raise ReidError("no recording's clock is known: give --from and --until as offsets, like 90s or +1:30")
    for message in problems:
        log.warning("%s", message)
    return recordings


def footage_of_cameras(site: Site) -> dict[str, list[Footage]]:
    """By the id of each camera that is not live, in the order of their paths."""
    cameras_at = defaultdict(list)
    for camera in site.cameras:
        if not camera.is_live:
            cameras_at[Path(camera.source)].append(camera)
    footage = {}
    for source, found in footage_by_source(list(cameras_at)).items():
        named = named_footage(found, source)
        asked = {camera.channel for camera in cameras_at[source] if camera.channel not in (None, EVERY_CHANNEL)}
        channels: dict[str | None, dict[Footage, Named]] = defaultdict(dict)
        for (each, name), channel in zip(named.items(), channels_meant(list(named.values()), asked), strict=True):
            channels[channel][each] = name
        # Nothing shows whose files a folder that cannot be listed holds.
        anyones = {each: name for each, name in channels[None].items() if each.absent and not name.firm}
        for camera in cameras_at[source]:
            own = named if camera.channel == EVERY_CHANNEL else _of_channel(camera, channels) | anyones
            footage[camera.id] = _without_copies(own)
    return footage


def _of_channel(camera: Camera, channels: dict[str | None, dict[Footage, Named]]) -> dict[Footage, Named]:
    """Under None, `channels` holds the files that no camera asks for by name."""
    own = channels.get(camera.channel or None, {})
    if camera.channel and (own or len(channels) > 1):
        return own
    others = sorted({named.channel for named in channels[None].values() if named.channel and named.firm})
    if others if camera.channel else len(others) > 1 and not camera.name_pattern:
        raise ReidError(
            f"camera '{camera.id}': the names in {camera.source} give the channels {', '.join(others[:8])}: "
            f"set 'channel' to one of them, or to '{EVERY_CHANNEL}' if they are one camera"
        )
    return own


def _without_copies(found: dict[Footage, Named]) -> list[Footage]:
    """Some recorders keep each event twice, once small."""

    def wall_s(named: Named) -> float:
        return named.start.replace(tzinfo=UTC).timestamp() if named.start else 0.0

    main_s = sorted(wall_s(named) for named in found.values() if not named.lesser_copy)

    def is_copy(named: Named) -> bool:
        nearest = bisect_left(main_s, wall_s(named) - SAME_EVENT_S)
        return named.lesser_copy and nearest < len(main_s) and main_s[nearest] <= wall_s(named) + SAME_EVENT_S

    return [footage for footage, named in found.items() if not (named.start and is_copy(named))]


def _with_track(camera: Camera, found: list[Footage]) -> list[Footage]:
    """Where only some of the files have the camera's track, the others are not its footage."""
    if (track := camera.track or 1) == 1 or len({count >= track for count in track_counts(found)}) < 2:
        return found
    headers = {each: read_header(each.path) for each in found}
    return [each for each, header in headers.items() if header.tracks >= track or not header.duration_s]


def _recordings(camera: Camera, found: list[Footage], site: Site) -> list[Recording]:
    files = [footage for footage in found if footage.is_a_recording]
    zone = camera.timezone or site.timezone
    clocks = dict(zip(files, clocks_of(camera, [each.first_file for each in files], zone), strict=True))
    recordings = []
    for footage in found:
        clock = clocks.get(footage, Clock())
        recordings.append(
            Recording(
                camera.id,
                footage.path,
                printable(footage.first_file.relative_to(Path(camera.source).parent).as_posix()),
                *footage.size_and_fingerprint(),
                clock.start,
                clock.source,
                clock.doubt,
                images=footage.images,
                **camera.reading_settings(stated_fps(footage.path) if footage.images else None),
            )
        )
    # Names such as "2-9-2020, 11.21.12pm" do not sort by time.
    return sorted(recordings, key=lambda each: each.start.timestamp() if each.start else float("inf"))
