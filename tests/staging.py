"""Tiny footage of two-coloured blocks, and models that understand it, so that the real pipeline runs in moments."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from reid_pipeline.core.records import Detections, ModelRecord
from reid_pipeline.reid.spec import ModelSpec

WIDTH, HEIGHT, FPS = 320, 160, 10
BACKDROP = 128
RED, GREEN, BLUE, YELLOW = (230, 20, 20), (20, 230, 20), (20, 20, 230), (230, 230, 20)
OUTFITS = [(RED, BLUE), (GREEN, YELLOW), (BLUE, GREEN), (YELLOW, RED)]


def write_video(path, pictures, fps=FPS, times=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", options=options) as container:
        stream = container.add_stream("libx264", rate=fps, options={"crf": "16", "g": "20", "threads": "1"})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = round(times[index] * fps) if times else index, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def walk(crossings, seconds, crossing_s=4.0):
    """Pictures in which each (outfit, lane 0 or 1, entry time) crosses from left to right."""
    pictures = []
    for number in range(round(seconds * FPS)):
        picture = np.full((HEIGHT, WIDTH, 3), BACKDROP, np.uint8)
        for outfit, lane, enters_s in crossings:
            if 0 <= (share := (number / FPS - enters_s) / crossing_s) < 1:
                x, y = 60 + round(share * 180), 8 + lane * 76
                picture[y : y + 32, x : x + 24], picture[y + 32 : y + 64, x : x + 24] = OUTFITS[outfit]
        pictures.append(picture)
    return pictures


class BlockDetector:
    record = ModelRecord("blocks", "0", "cpu", "fp32")
    source = __file__

    def __init__(self):
        self.images_seen = self.turns_tried = 0

    def detect(self, images):
        turned = sum(bool((image[-1, -1] == 114).all()) for image in images)  # The padding around a turned square.
        self.images_seen += len(images) - turned
        self.turns_tried += turned
        return [self._find(image) for image in images]

    def _find(self, image):
        mask = (np.abs(image.astype(int) - BACKDROP).max(-1) > 40).astype(np.uint8)
        stats = cv2.connectedComponentsWithStats(cv2.dilate(mask, np.ones((3, 1))))[2][1:]
        boxes = stats[stats[:, 4] > 100, :4].astype(np.float32)
        boxes[:, 2:] += boxes[:, :2]
        return Detections(boxes, np.full(len(boxes), 0.9, np.float32))


class ColourEmbedder:
    record = ModelRecord("colours", "0", "cpu", "fp32")
    spec = ModelSpec(reduced_width=8)

    def embed(self, crops, infrared=False, cameras=()):
        """Which of the four colours the top and the bottom have."""
        palette = np.array([RED, GREEN, BLUE, YELLOW])
        halves = np.array([cv2.resize(crop, (1, 2), interpolation=cv2.INTER_AREA) for crop in crops], float)
        distances = np.linalg.norm(halves.reshape(-1, 2, 1, 3) - palette, axis=-1)
        return np.exp(-distances / 80).reshape(len(crops), 8).astype(np.float32)


def use_stand_ins(set_attribute=setattr):
    from reid_pipeline.api import checking
    from reid_pipeline.pipeline import run

    detector = BlockDetector()
    set_attribute(run, "load_detector", lambda *_: detector)
    set_attribute(checking, "load_detector", lambda *_: detector)
    set_attribute(run, "Embedder", lambda *_: ColourEmbedder())
    return detector


# For `python -c`: the command line, in a process of its own.
WITH_STAND_INS = (
    f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); import tests.staging, reid_pipeline.cli;"
    "tests.staging.use_stand_ins(); reid_pipeline.cli.main()"
)
