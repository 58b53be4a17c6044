"""Find the recordings of each camera."""

import logging
from bisect import bisect_left
from collections import defaultdict
from datetime import UTC
from functools import cache
from pathlib import Path

from reid_pipeline.config_file import load_config
from reid_pipeline.errors import ReidError
from reid_pipeline.records import Recording
from reid_pipeline.settings import Camera, Site
from reid_pipeline.stream_address import refuse_mistyped_address
from reid_pipeline.video.clocks import clocks_of
from reid_pipeline.video.files import Footage, footage_in, without_snapshots
from reid_pipeline.video.images import stated_fps
from reid_pipeline.video.layout import name_of, printable, site_from_folder
from reid_pipeline.video.names import Named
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
    is_config = folder is None or path.suffix.lower() in (".yaml", ".yml")
    return load_config(path, Site) if is_config else site_from_folder(path), path


def find_recordings(site: Site) -> list[Recording]:
    cameras = [camera for camera in site.cameras if not camera.is_live]
    channels_at = defaultdict(set)
    for camera in cameras:
        channels_at[Path(camera.source)].add(camera.channel)

    @cache
    def named_footage(source: Path, pattern: str | None) -> dict[Footage, Named]:
        """Without what lies in another camera's source, further down."""
        found = [Footage(source)] if source.is_file() else footage_in(source)
        depth = len(source.parts)
        own = [
            f for f in found if not any(len(p.parts) > depth and p in channels_at for p in (f.path, *f.path.parents))
        ]
        return {footage: name_of(footage, pattern) for footage in without_snapshots(own)}

    recordings, empty, any_clock = [], [], False
    for camera in cameras:
        if not (source := Path(camera.source)).exists():
            raise ReidError(f"camera '{camera.id}': {source} does not exist")
        found = _of_channel(camera, named_footage(source, camera.name_pattern), channels_at[source])
        if not found:
            empty.append(f"camera '{camera.id}': no videos found in {source}")
            continue
        own = _recordings(camera, _without_copies(found), site)
        any_clock |= any(each.start for each in own)
        own = limited(own, site.analysis, site.timezone or camera.timezone, camera.clock_offset_s)
        empty += [] if own else [f"camera '{camera.id}': no footage lies between --from and --until"]
        recordings += own
    if not recordings and len(cameras) == len(site.cameras):
        raise ReidError(empty[0])
    if recordings and site.analysis.limited_by_clock and not any_clock:
        raise ReidError("no recording's clock is known: give --from and --until as offsets, like 90s or +1:30")
    for message in empty:
        log.warning("%s", message)
    return recordings


def _of_channel(camera: Camera, found: dict[Footage, Named], claimed: set[str | None]) -> dict[Footage, Named]:
    if camera.channel == EVERY_CHANNEL:
        return found
    if camera.channel:
        own = {footage: named for footage, named in found.items() if named.channel == camera.channel}
    else:
        own = {footage: named for footage, named in found.items() if not named.channel or named.channel not in claimed}
    channels = sorted({named.channel for named in (own or found).values() if named.channel})
    if len(channels) > 1 if own else camera.channel and channels and claimed.isdisjoint(channels):
        raise ReidError(
            f"camera '{camera.id}': the names in {camera.source} give the channels {', '.join(channels[:8])}: "
            f"set 'channel' to one of them, or to '{EVERY_CHANNEL}' if they are one camera"
        )
    return own


def _without_copies(found: dict[Footage, Named]) -> dict[Footage, Named]:
    """Some recorders keep each event twice, once small."""

    def wall_s(named: Named) -> float:
        return named.start.replace(tzinfo=UTC).timestamp() if named.start else 0.0

    main_s = sorted(wall_s(named) for named in found.values() if not named.lesser_copy)

    def is_copy(named: Named) -> bool:
        nearest = bisect_left(main_s, wall_s(named) - SAME_EVENT_S)
        return named.lesser_copy and nearest < len(main_s) and main_s[nearest] <= wall_s(named) + SAME_EVENT_S

    return {footage: named for footage, named in found.items() if not is_copy(named)}


def _recordings(camera: Camera, found: dict[Footage, Named], site: Site) -> list[Recording]:
    recordings = []
    for footage, clock in zip(found, clocks_of(camera, found, camera.timezone or site.timezone), strict=True):
        shown = footage.images[0] if footage.images else footage.path
        recordings.append(
            Recording(
                camera.id,
                footage.path,
                printable(shown.relative_to(Path(camera.source).parent).as_posix()),
                *footage.size_and_fingerprint(),
                clock.start,
                clock.origin,
                images=footage.images,
                **camera.reading_settings(stated_fps(footage.path) if footage.images else None),
            )
        )
    # Names such as "2-9-2020, 11.21.12pm" do not sort by time.
    return sorted(recordings, key=lambda each: each.start.timestamp() if each.start else float("inf"))
