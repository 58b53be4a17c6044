"""Each live camera's latest picture, for the review page. It is gone when the run stops."""

import time
from collections.abc import Callable

import cv2

from reid_pipeline.gallery.live_pictures import Publish
from reid_pipeline.video.frame import Frame

EVERY_S = 1.0


def snapshots(publish: Publish) -> Callable[[str, Frame], None]:
    due_s: dict[str, float] = {}

    def show(camera: str, frame: Frame) -> None:
        if time.monotonic() >= due_s.get(camera, 0):
            due_s[camera] = time.monotonic() + EVERY_S
            publish(camera, cv2.imencode(".jpg", cv2.cvtColor(frame.image, cv2.COLOR_RGB2BGR))[1].tobytes())

    return show
