"""Each live camera's latest picture, for the review page. It is gone when the run stops."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from reid_pipeline.file_names import file_stem
from reid_pipeline.video.frame import Frame

EVERY_S = 1.0

Publish = Callable[[str, bytes], None]
"""Takes a camera's id and a JPEG."""


def snapshots(publish: Publish) -> Callable[[str, Frame], None]:
    due_s: dict[str, float] = {}

    def show(camera: str, frame: Frame) -> None:
        if time.monotonic() >= due_s.get(camera, 0):
            due_s[camera] = time.monotonic() + EVERY_S
            publish(camera, cv2.imencode(".jpg", cv2.cvtColor(frame.image, cv2.COLOR_RGB2BGR))[1].tobytes())

    return show


@contextmanager
def wall(run_folder: Path) -> Iterator[Publish]:
    folder = run_folder / "live"
    folder.mkdir(exist_ok=True)

    def publish(camera: str, jpeg: bytes) -> None:
        draft = folder / f"{file_stem(camera)}.partial"
        draft.write_bytes(jpeg)
        draft.replace(draft.with_suffix(".jpg"))

    try:
        yield publish
    finally:
        shutil.rmtree(folder, ignore_errors=True)
