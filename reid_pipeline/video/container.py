"""Open a recording by its content, and nothing that it points to."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import av
from av.container import InputContainer

# Playlists (hls, concat, dash) are absent: they would make FFmpeg open other files and addresses.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,dhav,flv,asf,h264,hevc,m4v,mpegvideo,mjpeg,mxf,ogg,ivf,obu,nut,yuv4mpegpipe"
MAX_PIXELS = 8192 * 8192
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}


class UnreadableRecording(Exception):
    """The message is the cause, as it goes into a report."""


def open_recording(path: Path) -> InputContainer:
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        if path.stat().st_size == 0:
            raise UnreadableRecording("the file is empty")
        container = av.open(f"file:{path.absolute()}", container_options=options)
    except (av.InvalidDataError, av.EOFError, av.ArgumentError) as error:
        raise UnreadableRecording("not a video, or its index is missing because it was never finished") from error
    except (OSError, av.FFmpegError) as error:
        raise UnreadableRecording(f"cannot be opened: {error.strerror}") from error
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise UnreadableRecording("it holds no video that FFmpeg can decode")
    codec = container.streams.video[0].codec_context
    codec.options = dict(DECODER_OPTIONS)  # Frames can grow in mid-file.
    try:
        refuse_huge_frames(codec.width, codec.height)
    except UnreadableRecording:
        container.close()
        raise
    return container


def video_tracks(container: InputContainer) -> list[av.VideoStream]:
    return [
        stream for stream in container.streams.video if av.stream.Disposition.attached_pic not in stream.disposition
    ]


def refuse_huge_frames(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableRecording(f"frames of {width}x{height} are past the limit of {MAX_PIXELS:,} pixels")


def claimed_duration_s(container: InputContainer) -> float | None:
    """What the header says, which may be wrong."""
    stream = container.streams.video[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if not container.duration:
        return None
    duration_s, first_s = container.duration / av.time_base, (container.start_time or 0) / av.time_base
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


def read_header(path: Path) -> Header:
    try:
        with open_recording(path) as container:
            duration_s, text = claimed_duration_s(container), container.metadata.get("creation_time", "")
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
