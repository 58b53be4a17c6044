"""A decoded frame, converted to RGB only at the sizes that are asked for."""

import threading
from dataclasses import dataclass
from typing import NamedTuple, Self

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import VideoReformatter

from reid_pipeline.config.settings import Camera
from reid_pipeline.core.records import Floats, Pixels, Recording
from reid_pipeline.video.container import UnreadableRecording

THUMBNAIL_SHRINK = 4
_USES = ("full", "region", "image", "thumbnail")
MOST_STRETCH = 4
"""A header that claims pixels further from square is not believed."""


def detector_side(longest_side: int, wanted: int | None) -> int:
    """Never more than the frame has. Large frames get more than 640, or distant people would vanish."""
    return min(longest_side, wanted or min(max(640, longest_side // 2), 1280))


class Framing(NamedTuple):
    """The camera's settings of these names. They apply in this order, to the picture as a video player shows it."""

    aspect: float | None = None
    crop: tuple[int, int, int, int] | None = None
    rotate: int | None = None

    @classmethod
    def of(cls, source: Camera | Recording) -> Self:
        return cls(source.aspect, source.crop, source.rotate)


class CropOutsidePicture(UnreadableRecording):
    """The footage may be sound, but the camera's `crop` does not fit it."""


def turned(pixels: Pixels, degrees: int) -> Pixels:
    """A view, turned clockwise."""
    return np.rot90(pixels, -degrees // 90)


class Scaler:
    """Gives one recording's frames square pixels and a constant size, crops them and turns them upright."""

    def __init__(
        self,
        first: av.VideoFrame,
        pixel_aspect: float,
        detector_size: int | None,
        aspect: float | None = None,
        crop: tuple[int, int, int, int] | None = None,
        rotate: int | None = None,
    ) -> None:
        """The last three are a `Framing`. `aspect` outranks `pixel_aspect`."""
        self._flagged_turn, self._turn = -90 * round(first.rotation / 90) % 360, rotate or 0
        if aspect:
            pixel_aspect = (1 / aspect if self._flagged_turn % 180 else aspect) * first.height / first.width
        elif not 1 / MOST_STRETCH <= pixel_aspect <= MOST_STRETCH:
            pixel_aspect = 1
        self._stored_size = np.array([first.width * pixel_aspect, first.height])
        self.whole_size = width, height = self._size(1.0)[:: -1 if self._flagged_turn % 180 else 1]
        self._crop = x0, y0, x1, y1 = crop or (0, 0, width, height)
        if x1 > width or y1 > height:
            raise CropOutsidePicture(
                f"'crop' {list(self._crop)} reaches outside the picture of {width}x{height}: "
                "give its left, top, right and bottom edges in pixels"
            )
        longest = max(x1 - x0, y1 - y0)
        self.detector_zoom = detector_side(longest, detector_size) / longest
        self.width, self.height = (x1 - x0, y1 - y0)[:: -1 if self._turn % 180 else 1]
        # One for each use: they keep their set-up between frames. Two threads in one at once would crash FFmpeg.
        self._reformatters = {use: (VideoReformatter(), threading.Lock()) for use in _USES}

    def convert(self, frame: av.VideoFrame, use: str, zoom: float, pixel_format: str = "rgb24") -> Pixels:
        pixels = turned(self._reformat(frame, use, *self._size(zoom), pixel_format), self._flagged_turn)
        if self._crop != (0, 0, *self.whole_size):
            x0, y0, x1, y1 = _corners(np.array(self._crop) * zoom, *pixels.shape[1::-1])
            pixels = pixels[y0:y1, x0:x1]
        return np.ascontiguousarray(turned(pixels, self._turn))

    def region(self, frame: av.VideoFrame, x0: int, y0: int, x1: int, y1: int) -> Pixels | None:
        """Part of the full picture, converted alone. None unless the frame is plain 4:2:0, stored as it is shown."""
        stored = (frame.width, frame.height) == self.whole_size and not self._flagged_turn and not self._turn
        if not stored or frame.format.name not in ("yuv420p", "yuvj420p") or frame.width % 16 or frame.height % 2:
            return None
        x0, y0, x1, y1 = x0 + self._crop[0], y0 + self._crop[1], x1 + self._crop[0], y1 + self._crop[1]
        left, top = x0 // 16 * 16, y0 // 2 * 2  # Whole colour samples, and whole steps of FFmpeg's vector code.
        part = av.VideoFrame(x1 - left + -x1 % 16, y1 - top + y1 % 2, frame.format.name)
        part.colorspace, part.color_range = frame.colorspace, frame.color_range
        for whole, own, shrink in zip(frame.planes, part.planes, (1, 2, 2), strict=True):
            source = _samples(whole)[top // shrink :, left // shrink :]
            _samples(own)[:] = source[: own.height, : own.width]
        pixels = self._reformat(part, "region", part.width, part.height, "rgb24")
        return pixels[y0 - top : y1 - top, x0 - left : x1 - left]

    def _reformat(self, frame: av.VideoFrame, use: str, width: int, height: int, pixel_format: str) -> Pixels:
        reformatter, lock = self._reformatters[use]
        with lock:
            scaled = reformatter.reformat(frame, width, height, pixel_format, interpolation="AREA", threads=1)
        return np.asarray(scaled.to_ndarray(), np.uint8)

    def _size(self, zoom: float) -> tuple[int, int]:
        width, height = np.maximum(np.round(self._stored_size * zoom), 2)
        return int(width), int(height)


def _samples(plane: VideoPlane) -> Pixels:
    return np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]


@dataclass
class Frame:
    number: int
    """Counts the recording's frames from 1, skipped ones included."""
    offset_s: float
    decoded: av.VideoFrame
    scaler: Scaler
    # Not functools.cached_property: before Python 3.12 it makes all cameras' conversions wait for one lock.
    _image: Pixels | None = None
    _full: Pixels | None = None
    _thumbnail: Pixels | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in display pixels."""
        return self.scaler.width, self.scaler.height

    @property
    def image(self) -> Pixels:
        """At the detector's size."""
        if self._image is None:
            self._image = self.scaler.convert(self.decoded, "image", self.scaler.detector_zoom)
        return self._image

    @property
    def full(self) -> Pixels:
        if self._full is None:
            self._full = self.image if self.scaler.detector_zoom == 1 else self.scaler.convert(self.decoded, "full", 1)
        return self._full

    def thumbnail(self) -> Pixels:
        """Small and grey, for noticing motion."""
        if self._thumbnail is None:
            zoom = self.scaler.detector_zoom / THUMBNAIL_SHRINK
            self._thumbnail = self.scaler.convert(self.decoded, "thumbnail", zoom, "gray")
        return self._thumbnail

    def cut(self, box: Floats, least_height: int) -> Pixels:
        """A view of the box. It is converted at full size only if `image` has fewer rows of it than asked for."""
        zoom = self.scaler.detector_zoom
        if zoom == 1 or (box[3] - box[1]) * zoom >= least_height:
            x0, y0, x1, y1 = _corners(box * zoom, *self.image.shape[1::-1])
            return self.image[y0:y1, x0:x1]
        x0, y0, x1, y1 = _corners(box, *self.size)
        region = self.scaler.region(self.decoded, x0, y0, x1, y1)
        return self.full[y0:y1, x0:x1] if region is None else region


def _corners(box: Floats, width: int, height: int) -> tuple[int, int, int, int]:
    """Of at least one pixel, within the picture."""
    x0, y0, x1, y1 = map(round, box.tolist())
    x0, y0 = min(x0, width - 1), min(y0, height - 1)
    return x0, y0, min(max(x1, x0 + 1), width), min(max(y1, y0 + 1), height)
