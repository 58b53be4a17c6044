"""Decode on a GPU's video engines, once the cores have enough to do. Only frames that are analysed come back."""

import itertools
import logging
import os
import threading
from collections import deque
from typing import Any
from weakref import WeakKeyDictionary

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.reformatter import ColorRange, VideoReformatter

from reid_pipeline.core.errors import ReidError, first_line
from reid_pipeline.runtime.devices import gpus_in_use
from reid_pipeline.runtime.environment import core_count

log = logging.getLogger(__name__)

SWITCH = "REID_PIPELINE_NVDEC"
FILE_CORES, CAMERA_CORES = 1.0, 0.125
"""Roughly what one of each keeps busy when it is decoded in software."""
SOFTWARE_SHARE_OF_CORES = 0.5
LEAST_PIXELS = 1280 * 720
MOST_HELD_PACKETS = 1000
_CODECS = ("h264", "hevc")  # Their standards fix every decoded pixel.
_DEVICE_FORMAT = "cuda"

_in_software: WeakKeyDictionary["Decoder", float] = WeakKeyDictionary()
_choosing = threading.Lock()
_turns = itertools.count()


def choose_decoder(software: av.VideoCodecContext, cores: float) -> "av.VideoCodecContext | Decoder":
    """For a stream whose packets carry the time of showing. Pass the frames that are kept through `on_host`."""
    switch = os.environ.get(SWITCH, "auto") if gpus_in_use else "never"
    if switch not in ("auto", "always", "never"):
        raise ReidError(f"{SWITCH} should be auto, always or never, not '{switch}'")
    if switch == "never" or software.name not in _CODECS or software.width * software.height < LEAST_PIXELS:
        return software
    with _choosing:
        if switch == "auto" and sum(_in_software.values()) + cores <= SOFTWARE_SHARE_OF_CORES * core_count():
            decoder = Decoder(software, None)
            _in_software[decoder] = cores
            return decoder
        return Decoder(software, gpus_in_use[next(_turns) % len(gpus_in_use)])


def on_host(frame: av.VideoFrame) -> av.VideoFrame:
    """As software would have decoded it: the GPU interleaves the colour planes, which swscale treats differently."""
    if frame.format.name != _DEVICE_FORMAT:
        return frame
    levels = ColorRange(frame.color_range)
    planar = "yuvj420p" if levels == ColorRange.JPEG else "yuv420p"
    try:
        return VideoReformatter().reformat(
            frame, format=planar, src_color_range=levels, dst_color_range=levels, threads=1
        )
    except av.FFmpegError as error:
        raise ReidError(f"cannot fetch a frame from the GPU ({first_line(error)}): set {SWITCH}=never") from error


class Decoder:
    """Uses the GPU only if its first picture equals software's, and returns to software if it fails later."""

    def __init__(self, software: av.VideoCodecContext, gpu: int | None) -> None:
        self.skip_frame: Any = "DEFAULT"
        self._software, self._untried_gpu = software, gpu
        self._hardware: av.VideoCodecContext | None = None
        self._held: deque[tuple[av.Packet, Any]] = deque(maxlen=MOST_HELD_PACKETS)
        """Since the key frame before the last, because frames come out late. Each with its `skip_frame`."""
        self._since_key = 0
        self._given: deque[int | None] = deque(maxlen=2 * MOST_HELD_PACKETS)

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        if self._untried_gpu is not None and packet is not None:
            self._hardware, self._untried_gpu = self._try_hardware(self._untried_gpu, packet), None
        if self._hardware is None:
            return _decode(self._software, packet, self.skip_frame)
        self._hold(packet)
        try:
            frames = _decode(self._hardware, packet, self.skip_frame)
        except av.InvalidDataError:
            raise  # FFmpeg parses the stream for both, so software would say the same.
        except av.FFmpegError as error:
            log.warning("A stream goes on without NVDEC: %s", first_line(error))
            return self._return_to_software(ended=packet is None)
        self._given.extend(frame.pts for frame in frames)
        return frames

    def _try_hardware(self, gpu: int, first: av.Packet) -> av.VideoCodecContext | None:
        if not first.is_keyframe:  # It may lack a stamp, as the first over RTSP does.
            return None
        try:
            hardware = _open_hardware(self._software, gpu)
            found = _decode_alone(hardware, first)
            if [frame.format.name for frame in found] != [_DEVICE_FORMAT]:
                raise ValueError("the GPU does not decode its format")
            [expected] = _decode_alone(self._software, first)
            if not _same_picture(on_host(found[0]), expected):
                raise ValueError("its first picture differs from software's")
        except (av.FFmpegError, ReidError, ValueError) as error:
            log.info("A stream is decoded without NVDEC: %s", first_line(error))
            return None
        return hardware

    def _hold(self, packet: av.Packet | None) -> None:
        if packet is None:
            return
        if packet.is_keyframe:
            while len(self._held) > self._since_key:
                self._held.popleft()
            self._since_key = 0
        self._held.append((packet, self.skip_frame))
        self._since_key += 1

    def _return_to_software(self, ended: bool) -> list[av.VideoFrame]:
        """The frames that the GPU still owed."""
        self._hardware, given = None, set(self._given)
        owed: list[av.VideoFrame] = []
        for packet, skip_frame in [*self._held, *[(None, "DEFAULT")] * ended]:
            try:
                owed += [frame for frame in _decode(self._software, packet, skip_frame) if frame.pts not in given]
            except av.InvalidDataError:
                continue
        self._held.clear()
        return owed


def _open_hardware(software: av.VideoCodecContext, gpu: int) -> av.VideoCodecContext:
    # Frames stay on the GPU, in PyTorch's context: one for each stream would cost hundreds of megabytes.
    device = HWAccel("cuda", str(gpu), options={"primary_ctx": "1"}, is_hw_owned=True)
    return _like(software, av.CodecContext.create(software.name, "r", device))


def _like(software: av.VideoCodecContext, codec: Any) -> av.VideoCodecContext:
    codec.extradata, codec.options = software.extradata, dict(software.options)
    codec.thread_count = 1  # Each further thread would take a surface on the GPU.
    return codec


def _decode(codec: av.VideoCodecContext, packet: av.Packet | None, skip_frame: Any) -> list[av.VideoFrame]:
    codec.skip_frame = skip_frame
    return codec.decode(packet)


def _decode_alone(codec: av.VideoCodecContext, packet: av.Packet) -> list[av.VideoFrame]:
    try:
        return codec.decode(packet) + codec.decode(None)
    finally:
        codec.flush_buffers()


def _same_picture(found: av.VideoFrame, expected: av.VideoFrame) -> bool:
    """In RGB too, since colours and rotation may be stated by the container, which only software has read."""
    if (found.format.name, found.rotation) != (expected.format.name, expected.rotation):
        return False
    return np.array_equal(found.to_ndarray(format="rgb24"), expected.to_ndarray(format="rgb24"))
