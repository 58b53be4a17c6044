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


@contextmanager
def wall(run_folder: Path) -> Iterator[Callable[[str, Frame], None]]:
    folder = run_folder / "live"
    folder.mkdir(exist_ok=True)
    due_s: dict[str, float] = {}

    def show(camera: str, frame: Frame) -> None:
        if time.monotonic() >= due_s.get(camera, 0):
            due_s[camera] = time.monotonic() + EVERY_S
            draft = folder / f"{file_stem(camera)}.partial"
            draft.write_bytes(cv2.imencode(".jpg", cv2.cvtColor(frame.image, cv2.COLOR_RGB2BGR))[1].tobytes())
            draft.replace(draft.with_suffix(".jpg"))

    try:
        yield show
    finally:
        shutil.rmtree(folder, ignore_errors=True)
