"""Open a recording by its content, and nothing that it points to."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

# Playlists (hls, concat, dash) are absent: they would make FFmpeg open other files and addresses.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,dhav,flv,asf,h264,hevc,m4v,mpegvideo,mjpeg,mxf,ogg,ivf,obu,nut,yuv4mpegpipe"
READ_BYTES = 1 << 18
"""At a time, from a Python file. Each read has to wait for the interpreter's lock."""
MAX_PIXELS = 8192 * 8192
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}
_TAGGED_END = re.compile(r"([0-9]{1,9}):([0-9]{2}):([0-9]{2}(?:\.[0-9]+)?)")


class UnreadableRecording(Exception):
    """The message is the cause, as it goes into a report."""


def open_recording(
    path: Path, track: int | None = None, open_file: Callable[[Path], BinaryIO] | None = None
) -> InputContainer:
    """With `open_file`, FFmpeg reads through the file that it gives."""
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        if path.is_dir():
            next(path.iterdir(), None)  # Raises the cause, if the folder cannot be read.
        elif path.stat().st_size == 0:
            raise UnreadableRecording("the file is empty")
        source = open_file(path) if open_file else f"file:{path.absolute()}"
        container = av.open(source, "r", container_options=options, buffer_size=READ_BYTES)
    except (av.InvalidDataError, av.EOFError, av.ArgumentError) as error:
        raise UnreadableRecording("not a video, or its index is missing because it was never finished") from error
    except (OSError, av.FFmpegError) as error:
        raise UnreadableRecording(f"cannot be opened: {error.strerror}") from error
    try:
        prepare_track(container, track)
    except UnreadableRecording:
        container.close()
        raise
    return container


def video_tracks(container: InputContainer) -> list[av.VideoStream]:
    return [
        stream for stream in container.streams.video if av.stream.Disposition.attached_pic not in stream.disposition
    ]


def video_track(container: InputContainer, track: int | None) -> av.VideoStream:
    """`track` counts from 1, and None is the first."""
    tracks, number = video_tracks(container), track or 1
    if 0 < len(tracks) < number:
        raise UnreadableRecording(
            f"'track' is {number}, but it has only {len(tracks)} video track{'s' * (len(tracks) > 1)}"
        )
    if not tracks or tracks[number - 1].codec_context is None:
        raise UnreadableRecording("it holds no video that FFmpeg can decode")
    return tracks[number - 1]


def prepare_track(container: InputContainer, track: int | None) -> av.VideoStream:
    stream = video_track(container, track)
    codec = stream.codec_context
    codec.options = dict(DECODER_OPTIONS)  # Frames can grow in mid-file.
    refuse_huge_frames(codec.width, codec.height)
    return stream


def refuse_huge_frames(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableRecording(f"frames of {width}x{height} are past the limit of {MAX_PIXELS:,} pixels")


def claimed_duration_s(container: InputContainer, track: int | None = None) -> float | None:
    """What the header says, which may be wrong. It is in the file's own seconds, whatever the camera's `speed`."""
    stream = video_track(container, track)
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if not container.duration:
        return None
    duration_s, first_s = container.duration / av.time_base, (container.start_time or 0) / av.time_base
    # The file lasts as long as its longest track. Matroska gives the end of each in a tag.
    if len(container.streams) > 1 and (own := _TAGGED_END.fullmatch(stream.metadata.get("DURATION", ""))):
        duration_s = min(duration_s, 3600 * int(own[1]) + 60 * int(own[2]) + float(own[3]))
        first_s = float((stream.start_time or 0) * (stream.time_base or 0))
    # Matroska's duration is the last stamp, which may count from 1970.
    return duration_s - first_s if "matroska" in container.format.name and duration_s > first_s else duration_s


@dataclass(frozen=True)
class Header:
    duration_s: float | None = None
    created: datetime | None = None
    """Often when the file was finished or converted, not when it began."""
    states_length: bool = False
    """Whether `duration_s` is the recorder's word, and not FFmpeg's estimate."""
    tracks: int = 1
    """How many video tracks it has, not counting cover pictures."""


def read_header(path: Path, track: int | None = None) -> Header:
    try:
        with open_recording(path, track) as container:
            duration_s, text = claimed_duration_s(container, track), container.metadata.get("creation_time", "")
            stated = bool(duration_s) and container.format.name.startswith(("mov", "matroska"))
            tracks = len(video_tracks(container))
    except UnreadableRecording:
        return Header()
    with suppress(ValueError):
        created = datetime.fromisoformat(text)
        if created.year > 2000:  # A clock that was never set counts from 1904, 1970 or 2000.
            return Header(duration_s, created if created.tzinfo else created.replace(tzinfo=UTC), stated, tracks)
    return Header(duration_s, None, stated, tracks)


def is_video(path: Path) -> bool:
    try:
        open_recording(path).close()
    except UnreadableRecording:
        return False
    return True
