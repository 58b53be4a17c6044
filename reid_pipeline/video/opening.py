"""Know a video again by how it begins, whatever its name, container and length have become."""

import hashlib
from dataclasses import dataclass
from itertools import pairwise

import av

from reid_pipeline.core.records import Recording
from reid_pipeline.video.container import UnreadableRecording, claimed_duration_s, open_recording, video_track
from reid_pipeline.video.sampling import DEFAULT_FPS

# A blank or frozen picture is coded alike in every file, so only packets that are large and new count.
DETAILED_BYTES = 200
DETAILED_PACKETS = 25


@dataclass(frozen=True)
class Opening:
    digests: tuple[str, ...] = ()
    """Of the first coded frame, the first two, and so on. A file that grew has its earlier self's last among them."""
    is_distinctive: bool = False
    length_s: float = 0.0
    """An estimate."""

    @property
    def digest(self) -> str | None:
        return self.digests[-1] if self.digests else None


def read_opening(recording: Recording) -> Opening:
    period_s, speed = 1 / (recording.fps or DEFAULT_FPS), recording.speed or 1
    if recording.images:
        return Opening(length_s=len(recording.images) * period_s * speed)
    digests: list[str] = []
    detailed: set[bytes] = set()
    running = hashlib.blake2b(digest_size=12)
    try:
        with open_recording(recording.path, recording.track) as container:
            stream = video_track(container, recording.track)
            codec, claimed_s = stream.codec_context, claimed_duration_s(container, recording.track)
            packets = (packet for packet in container.demux(stream) if packet.size)
            for packet, _ in pairwise(packets):  # The last may be half written.
                running.update(coded := _coded_picture(bytes(packet), codec.name, codec.extradata or b""))
                digests.append(running.hexdigest())
                if len(coded) >= DETAILED_BYTES:
                    detailed.add(coded)
                if len(detailed) == DETAILED_PACKETS:
                    break
            length_s = claimed_s or (len(digests) + 1 + sum(1 for _ in packets)) * period_s
    except (UnreadableRecording, av.FFmpegError):
        return Opening()  # The reader reports the cause.
    return Opening(tuple(digests), len(detailed) == DETAILED_PACKETS, length_s * speed)


def _coded_picture(packet: bytes, codec: str, extradata: bytes) -> bytes:
    """For H.264 and HEVC, the last NAL unit: containers frame the units differently, and add others in front."""
    if codec not in ("h264", "hevc"):
        return packet
    if extradata[:1] != b"\x01":  # Start codes. Otherwise each unit follows its length.
        return packet.rpartition(b"\0\0\x01")[2].rstrip(b"\0")
    width = 1 + int.from_bytes(extradata[4:5] if codec == "h264" else extradata[21:22]) % 4
    start = end = 0
    while end + width < len(packet):
        start = end + width
        end = start + int.from_bytes(packet[end:start])
    return packet[start:end].rstrip(b"\0")
