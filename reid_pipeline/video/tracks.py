"""Make each video track of a camera's files a camera."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from reid_pipeline.config.settings import Camera, Site
from reid_pipeline.video.container import read_header
from reid_pipeline.video.files import Footage

FILES_OPENED = 5
"""Of each camera. A recorder writes all its files alike, and the reader reports one that has more tracks."""
_OF_THE_RECORDER = ("source", "channel", "start", "continuous", "clock", "name_pattern", "timezone", "clock_offset_s")


def with_every_track(site: Site, footage: Mapping[str, Sequence[Footage]]) -> Site:
    """A camera that names no track keeps the first. Each other track that no camera names gets one."""
    named, ids = defaultdict(set), {camera.id.casefold() for camera in site.cameras}
    for camera in site.cameras:
        named[camera.source, camera.channel].add(camera.track or 1)
    cameras = []
    for camera in site.cameras:
        count = 1 if camera.track else max(track_counts(footage.get(camera.id, ())), default=1)
        cameras.append(camera.model_copy(update={"track": 1}) if count > 1 else camera)
        for track in sorted(set(range(2, count + 1)) - named[camera.source, camera.channel]):
            named[camera.source, camera.channel].add(track)
            shared = {name: getattr(camera, name) for name in (*_OF_THE_RECORDER, "speed")}
            cameras.append(Camera(id=unused_id(f"{camera.id[:180]} track {track}", ids), track=track, **shared))
    return site.model_copy(update={"cameras": cameras})


def track_counts(footage: Sequence[Footage]) -> set[int]:
    """Of a few files, from the first to the last."""
    videos = [each.path for each in footage if not each.images and not each.absent]
    chosen = {step * (len(videos) - 1) // (FILES_OPENED - 1) for step in range(FILES_OPENED) if videos}
    return {read_header(videos[index]).tracks for index in chosen}


def unused_id(name: str, taken: set[str]) -> str:
    """It is added to `taken`, which holds ids without their case."""
    unique, number = name, 1
    while unique.casefold() in taken:
        number += 1
        unique = f"{name} ({number})"
    taken.add(unique.casefold())
    return unique
