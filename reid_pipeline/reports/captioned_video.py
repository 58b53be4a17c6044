"""Write an MP4 of pictures with a caption beneath."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path

import av
import cv2
import matplotlib
import numpy as np
from av.container import OutputContainer
from PIL import Image, ImageDraw, ImageFont

from reid_pipeline.core.observations import StoredRecording
from reid_pipeline.core.records import Floats, Pixels
from reid_pipeline.core.times import later
from reid_pipeline.gallery.results import Results
from reid_pipeline.reports.html import clock
from reid_pipeline.reports.outputs import mark

Colour = tuple[int, int, int]
WHITE, AMBER, GREEN = (255, 255, 255), (255, 190, 70), (110, 220, 140)
MOST_FPS = 30
LEAST_WIDTH, MOST_WIDTH, MOST_HEIGHT = 768, 1920, 1080
_TICK = Fraction(1, 1000)


class CaptionedVideo:
    def __init__(self, container: OutputContainer, recordings: Sequence[StoredRecording]) -> None:
        """It is large enough for a caption, and otherwise no larger than the recordings."""
        width, height = max(each.width for each in recordings), max(each.height for each in recordings)
        zoom = min(max(LEAST_WIDTH / width, 1), MOST_WIDTH / width, MOST_HEIGHT / height)
        self.width, self.height = max(round(width * zoom / 2) * 2, LEAST_WIDTH), max(round(height * zoom / 2) * 2, 240)
        self._line = self.width // 64 * 2
        self._font = _font(self._line * 2 // 3)
        self._container = container
        self._stream = container.add_stream("libx264", rate=MOST_FPS, options={"crf": "21", "preset": "veryfast"})
        self._codec = self._stream.codec_context
        self._codec.width, self._codec.height = self.width, self.height + 2 * self._line
        self._stream.time_base = self._codec.time_base = _TICK
        self._codec.thread_type = "AUTO"
        self._tick = -1

    @property
    def end_s(self) -> float:
        return 0 if self._tick < 0 else float(self._tick * _TICK) + 1 / MOST_FPS

    def fit(self, pixels: Pixels) -> tuple[Pixels, float]:
        """At the video's size, and the zoom that took."""
        zoom = min(self.width / pixels.shape[1], self.height / len(pixels))
        size = max(round(pixels.shape[1] * zoom), 1), max(round(len(pixels) * zoom), 1)
        return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)), zoom

    def show(
        self,
        time_s: float,
        pixels: Pixels,
        boxes: Sequence[tuple[Floats, str, Colour]],
        caption: Sequence[tuple[str, Colour]],
    ) -> None:
        image = Image.new("RGB", (self._codec.width, self._codec.height))
        corner = (self.width - pixels.shape[1]) // 2, (self.height - len(pixels)) // 2
        image.paste(Image.fromarray(pixels), corner)
        draw = ImageDraw.Draw(image)
        for box, label, colour in boxes:
            x0, y0, x1, y1 = (box + np.tile(corner, 2)).tolist()
            draw.rectangle((x0, y0, x1, y1), outline=colour, width=2)
            if text := self._shortened(label, self.width / 4):
                place = x0 + 2, max(y0 - self._line * 0.85, 0)
                _write(image, place, text, colour, self._font, "la", outline=2)
        for row, (text, colour) in enumerate(caption):
            place = 8, self.height + (row + 0.5) * self._line
            _write(image, place, self._shortened(text, self.width - 16), colour, self._font, "lm")
        self._encode(image, time_s)

    def card(self, lines: Sequence[tuple[str, Colour]], seconds: float) -> None:
        image = Image.new("RGB", (self._codec.width, self._codec.height))
        for row, (text, colour) in enumerate(lines):
            place = self.width / 2, image.height / 2 + 1.3 * self._line * (row - (len(lines) - 1) / 2)
            ImageDraw.Draw(image).text(place, self._shortened(text, self.width - 16), colour, self._font, "mm")
        start_s = self.end_s
        for time_s in np.arange(0, seconds, 1 / MOST_FPS).tolist():
            self._encode(image, start_s + time_s)

    def finish(self) -> None:
        self._container.mux(self._stream.encode())

    def _encode(self, image: Image.Image, time_s: float) -> None:
        frame = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
        self._tick = max(round(time_s / _TICK), self._tick + 1)
        frame.pts, frame.time_base = self._tick, _TICK
        self._container.mux(self._stream.encode(frame))

    def _shortened(self, text: str, width: float) -> str:
        text = " ".join(text.split())
        while (length := self._font.getlength(text)) > width:
            text = text[: int(len(text) * width / length) - 2] + "…"
        return text


@contextmanager
def open_captioned_video(path: Path, kind: str, recordings: Sequence[StoredRecording]) -> Iterator[CaptionedVideo]:
    with av.open(f"file:{path}", "w", format="mp4", options={"movflags": "+faststart"}) as container:
        container.metadata["comment"] = mark(kind)
        video = CaptionedVideo(container, recordings)
        yield video
        video.finish()


def time_and_file(results: Results, recording: StoredRecording, offset_s: float) -> str:
    when = "clock unknown"
    if recording.start and (moment := results.start_of(replace(recording, start=later(recording.start, offset_s)))):
        when = clock(moment)
    return f"{when} · {offset_s:.1f} s in {recording.name}"


def _write(
    image: Image.Image,
    place: tuple[float, float],
    text: str,
    colour: Colour,
    font: ImageFont.FreeTypeFont,
    anchor: str,
    outline: int = 0,
) -> None:
    left, top, tile = _lettering(text, colour, font, anchor, outline)
    image.paste(tile, (round(place[0]) + left, round(place[1]) + top), tile)


@lru_cache(256)
def _lettering(
    text: str, colour: Colour, font: ImageFont.FreeTypeFont, anchor: str, outline: int
) -> tuple[int, int, Image.Image]:
    """Kept, because drawing letters takes longer than encoding the frame."""
    left, top, right, bottom = map(int, font.getbbox(text, anchor=anchor, stroke_width=outline))
    tile = Image.new("RGBA", (right - left, bottom - top))
    ImageDraw.Draw(tile).text((-left, -top), text, colour, font, anchor, stroke_width=outline, stroke_fill="black")
    return left, top, tile


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font has no accents."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
