"""Keep the ids of a folder's cameras when it gains another.

Ids come from the folder's layout, so a second channel in `nvr/` would turn the camera `nvr` into `nvr ch1`.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from sqlalchemy import select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store
from reid_pipeline.settings import Site
from reid_pipeline.video.names import read_name


def with_earlier_ids(site: Site, store: Store, sources: Mapping[str, str]) -> Site:
    """`sources` holds the real path of each camera that the gallery has from this folder."""
    if not (vanished := sources.keys() - {camera.id for camera in site.cameras}):
        return site
    recordings = schema.recordings.c
    earlier: dict[tuple[str, str | None], str] = {}
    for camera in store.site.cameras:
        if camera.id in vanished:
            earlier[sources[camera.id], camera.channel] = camera.id
            if not camera.channel:  # It needed none while it was alone in its folder.
                paths = store.db.scalars(select(recordings.path).where(recordings.camera == camera.id))
                channel = next(filter(None, (read_name(Path(path)).channel for path in paths)), None)
                earlier[sources[camera.id], channel] = camera.id
    cameras = []
    for camera in site.cameras:
        if (key := earlier.get((os.path.realpath(camera.source), camera.channel))) in vanished:
            vanished.remove(key)
            camera = camera.model_copy(update={"id": key})
        cameras.append(camera)
    return site.model_copy(update={"cameras": cameras})
