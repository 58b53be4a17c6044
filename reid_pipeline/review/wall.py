"""The latest picture of each live camera."""

import time
from contextlib import suppress
from typing import Any

from reid_pipeline.gallery.live_pictures import picture_path
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.pictures import jpeg_address


def read_wall(store: Store) -> list[dict[str, Any]]:
    wall = []
    for camera in store.site.cameras:
        if camera.is_live:
            path = picture_path(store.folder, camera.id).resolve()
            tile: dict[str, Any] = {"camera": camera.id, "picture": None, "age_s": None}
            # The run may stop at any moment, and a link must not lead out of its folder.
            with suppress(OSError):
                if path.is_relative_to(store.folder):
                    tile |= {"age_s": time.time() - path.stat().st_mtime, "picture": jpeg_address(path.read_bytes())}
            wall.append(tile)
    return wall
