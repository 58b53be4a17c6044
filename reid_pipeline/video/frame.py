"""A decoded frame, converted to RGB only at the sizes that are asked for."""

import threading
from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from reid_pipeline.records import Floats, Pixels

THUMBNAIL_SHRINK = 4
MOST_STRETCH = 4
"""A header that claims pixels further from square is not believed."""


def detector_side(longest_side: int, wanted: int | None) -> int:
    """Never more than the frame has. Large frames get more than 640, or distant people would vanish."""
    return min(longest_side, wanted or min(max(640, longest_side // 2), 1280))


class Scaler:
    """Turns one recording's frames upright and gives them square pixels and a constant size."""

    def __init__(
        self, first: av.VideoFrame, pixel_aspect: float, detector_size: int | None, aspect: float | None = None
    ) -> None:
        """`aspect`, the upright picture's width over its height, outranks `pixel_aspect`."""
        self._quarter_turns = round(first.rotation / 90) % 4
        if aspect:
            pixel_aspect = (1 / aspect if self._quarter_turns % 2 else aspect) * first.height / first.width
        elif not 1 / MOST_STRETCH <= pixel_aspect <= MOST_STRETCH:
            pixel_aspect = 1
        self._stored_size = np.array([first.width * pixel_aspect, first.height])
        longest = round(self._stored_size.max())
        self.detector_zoom = detector_side(longest, detector_size) / longest
        self.width, self.height = self._size(1.0)[:: -1 if self._quarter_turns % 2 else 1]
        # One for each use: they keep their set-up between frames. Two threads in one at once would crash FFmpeg.
        self._reformatters = {use: (VideoReformatter(), threading.Lock()) for use in ("full", "image", "thumbnail")}

    def convert(self, frame: av.VideoFrame, use: str, zoom: float, pixel_format: str = "rgb24") -> Pixels:
        width, height = self._size(zoom)
        reformatter, lock = self._reformatters[use]
        with lock:
            scaled = reformatter.reformat(frame, width, height, pixel_format, interpolation="AREA", threads=1)
        return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), self._quarter_turns), np.uint8)

    def _size(self, zoom: float) -> tuple[int, int]:
        width, height = np.maximum(np.round(self._stored_size * zoom), 2)
        return int(width), int(height)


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
        return self.scaler.convert(self.decoded, "thumbnail", self.scaler.detector_zoom / THUMBNAIL_SHRINK, "gray")

    def cut(self, box: Floats, least_height: int) -> Pixels:
        """A view of the box. The full frame is converted only if `image` has fewer rows of it than asked for."""
        zoom = self.scaler.detector_zoom
        pixels, zoom = (self.image, zoom) if (box[3] - box[1]) * zoom >= least_height else (self.full, 1.0)
        x0, y0, x1, y1 = (round(side * zoom) for side in box.tolist())
        x0, y0 = min(x0, pixels.shape[1] - 1), min(y0, pixels.shape[0] - 1)
        return pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]
