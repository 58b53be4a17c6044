"""Each live camera's latest picture, for the review page. It is gone when the run stops."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from reid_pipeline.core.file_names import file_stem
from reid_pipeline.video.frame import Frame

FOLDER = "live"
EVERY_S = 1.0

Publish = Callable[[str, bytes], None]
"""Takes a camera's id and a JPEG."""


def picture_path(run_folder: Path, camera: str) -> Path:
    return run_folder / FOLDER / f"{file_stem(camera)}.jpg"


def snapshots(publish: Publish) -> Callable[[str, Frame], None]:
    due_s: dict[str, float] = {}

    def show(camera: str, frame: Frame) -> None:
        if time.monotonic() >= due_s.get(camera, 0):
            due_s[camera] = time.monotonic() + EVERY_S
            publish(camera, cv2.imencode(".jpg", cv2.cvtColor(frame.image, cv2.COLOR_RGB2BGR))[1].tobytes())

    return show


@contextmanager
def wall(run_folder: Path) -> Iterator[Publish]:
    folder = run_folder / FOLDER
    folder.mkdir(exist_ok=True)

    def publish(camera: str, jpeg: bytes) -> None:
        path = picture_path(run_folder, camera)
        draft = path.with_suffix(".partial")
        draft.write_bytes(jpeg)
        draft.replace(path)

    try:
        yield publish
    finally:
        shutil.rmtree(folder, ignore_errors=True)
