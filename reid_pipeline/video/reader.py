"""Decode the frames of a recording that are to be analysed, and account for the rest."""

import heapq
import math
import threading
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from reid_pipeline.records import NOT_RECORDED, Coverage, Gap, Recording
from reid_pipeline.settings import Analysis
from reid_pipeline.video.container import UnreadableRecording, claimed_duration_s, open_recording
from reid_pipeline.video.frame import Frame, Scaler

DEFAULT_FPS = 25.0
LEAST_GAP_S = 1.0
INTERRUPTED = "not analysed: the run was interrupted"
# These containers stamp every packet with the time at which it is shown. In others that must be worked out.
_STAMPED_FORMATS = {"mov", "matroska", "mpegts", "flv", "nut"}


class RecordingReader:
    """Yields the first frame of every 1/fps seconds. Faults end up in `coverage`, not in exceptions."""

    def __init__(
        self, path: Path, fps: float, detector_size: int | None = None, stop: threading.Event | None = None
    ) -> None:
        self._path, self._fps, self._detector_size = path, fps, detector_size
        self._stop = stop or threading.Event()
        self._period_s = 1 / DEFAULT_FPS
        self._pending: list[float] = []
        """A heap of the times of packets whose frames have not come out of the decoder."""
        self._origin_s = 0.0
        self._decoded_until_s = 0.0
        self.coverage = Coverage()

    def __iter__(self) -> Iterator[Frame]:
        try:
            container = open_recording(self._path)
        except UnreadableRecording as error:
            self.coverage.gaps.append(Gap(0.0, None, f"could not be decoded: {error}"))
            return
        with container:
            yield from self._frames(container)
            self._account_for_end(claimed_duration_s(container))

    def _frames(self, container: InputContainer) -> Iterator[Frame]:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        self._period_s = 1 / float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)
        stamped = container.format.name.split(",")[0] in _STAMPED_FORMATS
        scaler, last_slot = None, -1
        for decoded in self._decode(container, stamped):
            if not self._pending:
                continue
            # Frames leave the decoder in the order of showing, so an unstamped one has the earliest pending time.
            shown = decoded.pts * float(stream.time_base or 0) if stamped and decoded.pts is not None else None
            offset_s = self._count_frames_until(self._pending[0] if shown is None else shown)
            if offset_s is None:
                continue
            self._note_undecoded(offset_s)
            self._decoded_until_s = self.coverage.duration_s
            if scaler is None:
                scaler = Scaler(decoded, float(stream.sample_aspect_ratio or 1), self._detector_size)
                self.coverage.width, self.coverage.height = scaler.width, scaler.height
            if self._slot(offset_s) > last_slot:
                last_slot = self._slot(offset_s)
                yield Frame(self.coverage.frames, offset_s, decoded, scaler)

    def _decode(self, container: InputContainer, stamped: bool) -> Iterator[av.VideoFrame]:
        codec = container.streams.video[0].codec_context
        earliest_in_slot: dict[int, float] = {}
        seen_key_frame = False
        for packet, time_s in self._packets(container):
            seen_key_frame |= packet.is_keyframe
            if not packet.is_discard:
                if not self.coverage.frames:
                    self._origin_s = min([time_s, *self._pending[:1]])
                heapq.heappush(self._pending, time_s)
            if not seen_key_frame:
                continue
            # A frame that neither we nor later frames need is not decoded at all.
            slot = self._slot(time_s - self._origin_s)
            needed = time_s < earliest_in_slot.get(slot, math.inf)
            if needed and not packet.is_discard:
                earliest_in_slot = {s: t for s, t in earliest_in_slot.items() if s > slot - 32} | {slot: time_s}
            codec.skip_frame = "DEFAULT" if needed or not stamped else "NONREF"
            yield from _decode_packet(codec, packet)
        yield from _decode_packet(codec, None)

    def _packets(self, container: InputContainer) -> Iterator[tuple[av.Packet, float]]:
        """Packets with their times in seconds, restamped where the recorder's clock went back."""
        stream = container.streams.video[0]
        tick_s = float(stream.time_base or 1)
        shift, last_dts, latest_s = 0, None, -self._period_s
        try:
            for packet in container.demux(stream):
                if self._stop.is_set():
                    return
                if not packet.size:
                    continue
                if packet.dts is not None:
                    if last_dts is not None and packet.dts + shift < last_dts:
                        shown = packet.dts if packet.pts is None else packet.pts
                        shift = round((latest_s + self._period_s) / tick_s) - shown
                    last_dts = packet.dts = packet.dts + shift
                if packet.pts is not None:
                    packet.pts += shift
                stamp = packet.dts if packet.pts is None else packet.pts
                time_s = latest_s + self._period_s if stamp is None else stamp * tick_s
                latest_s = max(latest_s, time_s)
                yield packet, time_s
        except av.FFmpegError:
            return  # The unread rest is reported against the header's duration.

    def _count_frames_until(self, time_s: float) -> float | None:
        """Count pending frames up to this time, noting holes between them. Gives the last one's offset."""
        offset_s = None
        while self._pending and self._pending[0] <= time_s + 1e-6:
            offset_s = max(heapq.heappop(self._pending) - self._origin_s, self.coverage.duration_s - self._period_s, 0)
            hole_s = offset_s - self.coverage.duration_s
            if hole_s >= self._least_gap_s:
                self._note_undecoded(self.coverage.duration_s)
                self.coverage.gaps.append(Gap(self.coverage.duration_s, hole_s, NOT_RECORDED))
                self._decoded_until_s = offset_s
            self.coverage.frames += 1
            self.coverage.duration_s = offset_s + self._period_s
        return offset_s

    def _note_undecoded(self, until_s: float) -> None:
        lost_s = until_s - self._decoded_until_s
        if lost_s >= max(self._least_gap_s, 2 / self._fps):
            self.coverage.gaps.append(Gap(self._decoded_until_s, lost_s, "could not be decoded: damaged video"))

    def _account_for_end(self, claimed_s: float | None) -> None:
        coverage = self.coverage
        self._count_frames_until(math.inf)
        missing_s = None if claimed_s is None else claimed_s - coverage.duration_s
        if self._stop.is_set():
            coverage.gaps.append(Gap(coverage.duration_s, missing_s and max(missing_s, 0), INTERRUPTED))
        elif not coverage.width:
            coverage.gaps = [Gap(0.0, claimed_s, "could not be decoded: no frame is readable")]
        else:
            self._note_undecoded(coverage.duration_s)
            if missing_s and missing_s >= self._least_gap_s:
                coverage.gaps.append(Gap(coverage.duration_s, missing_s, "could not be decoded: the file is cut short"))

    @property
    def _least_gap_s(self) -> float:
        return max(LEAST_GAP_S, 2 * self._period_s)

    def _slot(self, offset_s: float) -> int:
        # A quarter of a frame's grace, so that rounded stamps do not slip into the slot before.
        return math.floor((offset_s + self._period_s / 4) * self._fps)


def open_reader(recording: Recording, analysis: Analysis, stop: threading.Event) -> RecordingReader:
    return RecordingReader(recording.path, analysis.fps, analysis.detector_size, stop)


def _decode_packet(codec: av.VideoCodecContext, packet: av.Packet | None) -> list[av.VideoFrame]:
    try:
        return codec.decode(packet)
    except av.FFmpegError:
        return []  # The frames that never come out are reported as a gap.
