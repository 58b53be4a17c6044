"""Decode the frames of a recording that are to be analysed, and account for the rest."""

import heapq
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import av
from av.container import InputContainer

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.gaps import Gap, GapCause
from reid_pipeline.core.records import Coverage, Recording, SourceHash
from reid_pipeline.video.container import (
    UnreadableRecording,
    claimed_duration_s,
    open_recording,
    video_track,
    video_tracks,
)
from reid_pipeline.video.frame import CropOutsidePicture, Frame, Framing, Scaler
from reid_pipeline.video.hashing import HashedFile
from reid_pipeline.video.images import ImageReader
from reid_pipeline.video.nvdec import FILE_CORES, Decoder, choose_decoder, on_host
from reid_pipeline.video.sampling import DEFAULT_FPS, assumed_rate, least_gap_s, misfit, slot, within_window
from reid_pipeline.video.stamps import without_strays

OTHER_TRACKS = "the file's other video tracks, each of which needs a camera with its 'track'"
# These containers stamp every packet with the time at which it is shown. In others that must be worked out.
_STAMPED_FORMATS = {"mov", "matroska", "mpegts", "flv", "nut"}
_RAW_FORMATS = {"h264", "hevc", "m4v", "mpegvideo", "mjpeg", "obu"}
# Recorders' "1080N" and "Lite" modes store half the columns, and say so nowhere.
_HALF_WIDTH_SIZES = {(960, 1080), (944, 1080), (640, 720), (1280, 1440), (1296, 1944), (1280, 1944), (1920, 2160)}


class RecordingReader:
    """Yields the first frame of every 1/fps seconds. Faults end up in `coverage`, not in exceptions.

    All its times are real seconds: the file's own, multiplied by the camera's `speed`.
    """

    def __init__(self, recording: Recording, analysis: Analysis, stop: threading.Event, hashing: bool = False) -> None:
        self._recording, self._fps, self._detector_size = recording, analysis.fps, analysis.detector_size
        self._stop, self._speed = stop, recording.speed or 1.0
        self.period_s = 1 / DEFAULT_FPS
        self._pending: list[float] = []
        """A heap of the times of packets whose frames have not come out of the decoder."""
        self._origin_s = 0.0
        self._decoded_until_s = 0.0
        self._reached_until = False
        self.coverage = Coverage(notes=list(recording.notes))
        self._hashing = hashing
        self.source_hash: SourceHash | None = None
        """With `hashing`, once the frames have been read to their end."""

    def __iter__(self) -> Iterator[Frame]:
        files: list[HashedFile] = []
        with ExitStack() as stack:

            def open_file(path: Path) -> HashedFile:
                files.append(stack.enter_context(HashedFile(path)))
                return files[0]

            yield from self._read(open_file if self._hashing else None)
            if files and self.coverage.frames and not self._stop.is_set():
                self.source_hash = files[0].source_hash()

    def _read(self, open_file: Callable[[Path], HashedFile] | None) -> Iterator[Frame]:
        coverage = self.coverage
        try:
            container = open_recording(self._recording.path, self._recording.track, open_file)
        except UnreadableRecording as error:
            coverage.gaps.append(Gap(0.0, None, GapCause.UNDECODED, str(error)))
            return
        with container:
            self._stream = video_track(container, self._recording.track)
            self._tick_s = float(self._stream.time_base or 1) * self._speed
            self._find_rate(container)
            try:
                yield from self._frames(container)
            except CropOutsidePicture as error:
                self.coverage = misfit(error)
                return
            raw = _format(container) in _RAW_FORMATS
            claimed_s = None if raw else claimed_duration_s(container, self._recording.track)
            length_s = claimed_s and claimed_s * self._speed
            if self._reached_until:
                # So that the frames of the camera's next recording keep their numbers.
                coverage.frames = max(coverage.frames, self._stream.frames)
                length_s = length_s if length_s and length_s > self._recording.until_s else None
            else:
                self._account_for_end(length_s)
                length_s = max(length_s or 0, coverage.duration_s)
            coverage.gaps = within_window(coverage.gaps, self._recording, length_s)
            if self._recording.track is None and len(video_tracks(container)) > 1:
                coverage.gaps.append(Gap(coverage.duration_s, None, GapCause.NOT_ANALYSED, OTHER_TRACKS))

    def _find_rate(self, container: InputContainer) -> None:
        stream = self._stream
        if _format(container) not in _RAW_FORMATS:
            self.period_s = self._speed / float(stream.guessed_rate or stream.average_rate or DEFAULT_FPS)
            return
        own = stream.codec_context.framerate
        fps = self._recording.fps or float(own or DEFAULT_FPS)
        self.period_s = self._speed / fps
        if not self._recording.fps:
            self.coverage.notes.append(assumed_rate(fps, "the stream's own rate" if own else "a guess"))

    def _frames(self, container: InputContainer) -> Iterator[Frame]:
        stream = self._stream
        stream.codec_context.thread_type = "AUTO"
        stamped = _format(container) in _STAMPED_FORMATS
        scaler, last_slot = None, -1
        for decoded in self._decode(container, stamped):
            if not self._pending:
                continue
            # Frames leave the decoder in the order of showing, so an unstamped one has the earliest pending time.
            shown = decoded.pts * self._tick_s if stamped and decoded.pts is not None else None
            offset_s = self._count_frames_until(self._pending[0] if shown is None else shown)
            if offset_s is None:
                continue
            self._note_undecoded(offset_s)
            self._decoded_until_s = self.coverage.duration_s
            scaler = scaler or self._scaler(decoded, float(stream.sample_aspect_ratio or 1))
            if offset_s >= self._recording.until_s - 1e-6:
                self._reached_until = True
                return
            if self._slot(offset_s) > last_slot and offset_s >= self._recording.from_s - 1e-6:
                last_slot = self._slot(offset_s)
                yield Frame(self.coverage.frames, offset_s, on_host(decoded), scaler)

    def _scaler(self, first: av.VideoFrame, pixel_aspect: float) -> Scaler:
        scaler = Scaler(first, pixel_aspect, self._detector_size, *Framing.of(self._recording))
        self.coverage.width, self.coverage.height = scaler.width, scaler.height
        if (size := scaler.whole_size) in _HALF_WIDTH_SIZES and not self._recording.aspect:
            likely = "4:3" if size[1] == 1944 else "16:9"
            self.coverage.notes.append(
                f"{size[0]}x{size[1]} is usually a picture stored at half its width: "
                f"if people look thin, set the camera's 'aspect: {likely}'"
            )
        return scaler

    def _decode(self, container: InputContainer, stamped: bool) -> Iterator[av.VideoFrame]:
        software = self._stream.codec_context
        codec = choose_decoder(software, FILE_CORES) if stamped else software
        earliest_in_slot: dict[int, float] = {}
        for packet, time_s in self._decodable(container):
            # A frame that neither we nor later frames need is not decoded at all.
            slot = self._slot(time_s - self._origin_s)
            needed = time_s < earliest_in_slot.get(slot, math.inf)
            if needed and not packet.is_discard:
                earliest_in_slot = {s: t for s, t in earliest_in_slot.items() if s > slot - 32} | {slot: time_s}
            codec.skip_frame = "DEFAULT" if needed or not stamped else "NONREF"
            yield from _decode_packet(codec, packet)
        yield from _decode_packet(codec, None)

    def _decodable(self, container: InputContainer) -> Iterator[tuple[av.Packet, float]]:
        """Packets from the last key frame before the part that is wanted. Earlier ones are only counted."""
        self._seek(container)
        held: list[tuple[av.Packet, float]] = []
        begun = False
        for packet, time_s in self._packets(container):
            if not packet.is_discard and not self.coverage.frames:
                self._origin_s = min([time_s, *self._pending[:1]])
            early_s = self._recording.from_s - (time_s - self._origin_s)
            if not begun and packet.is_keyframe and (early_s >= 0 or not held):
                self._count_frames_until(math.inf)
                held = [(packet, time_s)]
            elif held:
                held.append((packet, time_s))
            if not packet.is_discard:
                heapq.heappush(self._pending, time_s)
            if begun:
                yield packet, time_s
            if held and (early_s <= 0 or not self._recording.from_s):
                begun = True
                yield from held
                held = []

    def _seek(self, container: InputContainer) -> None:
        """Only where an index lists every frame. Elsewhere a jump would lose frame numbers and restarted stamps."""
        stream = self._stream
        if not self._recording.from_s or _format(container) != "mov" or not stream.time_base:
            return
        index, first = stream.index_entries, stream.start_time or 0
        if not stream.frames or len(index) != stream.frames:
            return
        # The index holds times of decoding, which run a little ahead of those of showing.
        key = index.search_timestamp(first + int((self._recording.from_s - 2 * self._speed) / self._tick_s))
        if key <= 0 or not (before := sum(not index[number].is_discard for number in range(key))):
            return
        container.seek(index[key].timestamp + first - index[key - before].timestamp, stream=stream)
        self._origin_s = first * self._tick_s
        self.coverage.frames, self.coverage.duration_s = before, before * self.period_s

    def _packets(self, container: InputContainer) -> Iterator[tuple[av.Packet, float]]:
        """Packets with their times in seconds, restamped where the recorder's clock went back."""
        tick_s = self._tick_s
        shift, last_dts, latest_s = 0, None, -self.period_s
        raw, stamped = _format(container) in _RAW_FORMATS, _format(container) in _STAMPED_FORMATS
        for packet in without_strays(container.demux(self._stream), tick_s / self._speed):
            if self._stop.is_set():
                return
            if packet.dts is not None:
                if last_dts is not None and packet.dts + shift < last_dts:
                    shown = packet.dts if packet.pts is None else packet.pts
                    shift = round((latest_s + self.period_s) / tick_s) - shown
                last_dts = packet.dts = packet.dts + shift
            if packet.pts is not None:
                packet.pts += shift
            # Where only some packets are stamped, times of decoding are the ones that can be filled in.
            by_dts = packet.pts is None or (not stamped and last_dts is not None)
            stamp = packet.dts if by_dts else packet.pts
            time_s = latest_s + self.period_s if stamp is None or raw else stamp * tick_s
            latest_s = max(latest_s, time_s)
            yield packet, time_s

    def _count_frames_until(self, time_s: float) -> float | None:
        """Count pending frames up to this time, noting holes between them. Gives the last one's offset."""
        offset_s = None
        while self._pending and self._pending[0] <= time_s + 1e-6:
            offset_s = max(heapq.heappop(self._pending) - self._origin_s, self.coverage.duration_s - self.period_s, 0)
            hole_s = offset_s - self.coverage.duration_s
            if hole_s >= self._least_gap_s:
                self._note_undecoded(self.coverage.duration_s)
                self.coverage.gaps.append(Gap(self.coverage.duration_s, hole_s, GapCause.NOT_RECORDED))
                self._decoded_until_s = offset_s
            self.coverage.frames += 1
            self.coverage.duration_s = offset_s + self.period_s
        return offset_s

    def _note_undecoded(self, until_s: float) -> None:
        lost_s = until_s - self._decoded_until_s
        if lost_s >= max(self._least_gap_s, 2 / self._fps):
            self.coverage.gaps.append(Gap(self._decoded_until_s, lost_s, GapCause.UNDECODED, "damaged video"))

    def _account_for_end(self, claimed_s: float | None) -> None:
        coverage = self.coverage
        self._count_frames_until(math.inf)
        missing_s = None if claimed_s is None else claimed_s - coverage.duration_s
        if self._stop.is_set():
            coverage.gaps.append(Gap(coverage.duration_s, missing_s and max(missing_s, 0), GapCause.INTERRUPTED))
        elif not coverage.width and coverage.duration_s >= self._recording.from_s:
            coverage.gaps = [Gap(0.0, claimed_s, GapCause.UNDECODED, "no frame is readable")]
        else:
            self._note_undecoded(coverage.duration_s)
            if missing_s and missing_s >= self._least_gap_s:
                coverage.gaps.append(Gap(coverage.duration_s, missing_s, GapCause.UNDECODED, "the file is cut short"))

    @property
    def _least_gap_s(self) -> float:
        return least_gap_s(self.period_s)

    def _slot(self, offset_s: float) -> int:
        return slot(offset_s, self.period_s, self._fps)


def open_reader(
    recording: Recording, analysis: Analysis, stop: threading.Event, hashing: bool = False
) -> RecordingReader | ImageReader:
    return (ImageReader if recording.images else RecordingReader)(recording, analysis, stop, hashing)


def _format(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def _decode_packet(codec: av.VideoCodecContext | Decoder, packet: av.Packet | None) -> list[av.VideoFrame]:
    try:
        return codec.decode(packet)
    except av.FFmpegError:
        return []  # The frames that never come out are reported as a gap.
