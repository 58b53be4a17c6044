"""Stage short camera views from the pedestrians of a sample photo."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import av
import cv2
import numpy as np

from reid_pipeline.config.settings import Camera, Site
from reid_pipeline.core.records import Pixels
from reid_pipeline.runtime.sample_photo import PEDESTRIANS, load_photo
from reid_pipeline.runtime.weights import appearing_whole

NOTE = "This footage is staged: three people from a sample photo, one of them half out of it, cross made-up views."
FPS, WIDTH, HEIGHT = 10, 480, 288
CROSSING_S = 3.0
START = datetime(2026, 1, 5, 9, 0, tzinfo=UTC)


@dataclass(frozen=True)
class View:
    camera: str
    starts_after_s: float
    light: tuple[float, float, float]
    person_height: int
    mirrored: bool
    crossings: tuple[tuple[int, float], ...]
    """Which pedestrian enters when."""


# The third pedestrian never leaves the entrance, so "no match" is one of the right answers.
VIEWS = (
    View("entrance", 0, (1.0, 1.0, 1.0), 220, False, ((0, 0.0), (1, 1.4), (2, 2.8))),
    View("hall", 10, (1.05, 0.98, 0.9), 180, True, ((1, 0.3), (0, 1.8))),
    View("exit", 20, (0.85, 0.88, 0.95), 200, False, ((0, 0.5),)),
)


def stage_site(folder: Path) -> Site:
    photo = load_photo()
    people = [photo[y0:y1, x0:x1] for x0, y0, x1, y1 in PEDESTRIANS]
    cameras = []
    for view in VIEWS:
        path = folder / f"{view.camera}.mp4"
        with appearing_whole(path) as draft:
            _film(view, people, draft)
        cameras.append(Camera(id=view.camera, source=path, start=START + timedelta(seconds=view.starts_after_s)))
    return Site(cameras=cameras)


def _film(view: View, people: list[Pixels], path: Path) -> None:
    zooms = [view.person_height / len(person) for person in people]
    figures = [
        cv2.resize(p, None, fx=z, fy=z, interpolation=cv2.INTER_AREA) for p, z in zip(people, zooms, strict=True)
    ]
    backdrop = np.tile(np.linspace(165, 115, HEIGHT)[:, None, None], (1, WIDTH, 3))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options={"crf": "20", "threads": "1"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for number in range(round((view.crossings[-1][1] + CROSSING_S + 0.5) * FPS)):
            picture = backdrop.copy()
            for person, enters_s in view.crossings:
                if 0 <= (share := (number / FPS - enters_s) / CROSSING_S) <= 1:
                    height, width = figures[person].shape[:2]
                    x, y = round(share * (WIDTH - width)), HEIGHT - height - 24 + round(2 * np.sin(number))
                    picture[y : y + height, x : x + width] = figures[person]
            lit = (picture[:, :: -1 if view.mirrored else 1] * view.light).clip(0, 255).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(lit, "rgb24")))
        container.mux(stream.encode())
