"""Open a recording by its content, and nothing that it points to."""

from pathlib import Path

import av
from av.container import InputContainer

# Playlists (hls, concat, dash) are absent: they would make FFmpeg open other files and addresses.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,dhav,flv,asf,h264,hevc,m4v,mpegvideo,mjpeg,mxf,ogg,ivf,obu,nut,yuv4mpegpipe"


class UnreadableRecording(Exception):
    """The message is the cause, as it goes into a report."""


def open_recording(path: Path) -> InputContainer:
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        if path.stat().st_size == 0:
            raise UnreadableRecording("the file is empty")
        container = av.open(f"file:{path.absolute()}", container_options=options, metadata_errors="replace")
    except (av.InvalidDataError, av.EOFError, av.ArgumentError) as error:
        raise UnreadableRecording("not a video, or its index is missing because it was never finished") from error
    except (OSError, av.FFmpegError) as error:
        raise UnreadableRecording(f"cannot be opened: {error.strerror}") from error
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise UnreadableRecording("it holds no video that FFmpeg can decode")
    return container


def claimed_duration_s(container: InputContainer) -> float | None:
    """What the header says, which may be wrong."""
    stream = container.streams.video[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


def is_video(path: Path) -> bool:
    try:
        open_recording(path).close()
    except UnreadableRecording:
        return False
    return True
