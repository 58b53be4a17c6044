"""One connection to a live camera."""

import errno
import math
import time
import warnings
from collections.abc import Iterator

import av
from av.container import InputContainer

from reid_pipeline.config.stream_address import StreamAddress
from reid_pipeline.video.container import UnreadableRecording, prepare_track
from reid_pipeline.video.nvdec import CAMERA_CORES, choose_decoder
from reid_pipeline.video.tls import refusal, tls_options

OPEN_TIMEOUT_S = 10.0
STALL_TIMEOUT_S = 5.0
MOST_BEHIND_S = 1.5
"""When decoding falls further behind, it skips to a fresh key frame."""
_NETWORK_OPTIONS = {
    "rtsp_transport": "tcp",  # Lost UDP packets smear pictures without a word.
    "allowed_media_types": "video",
    "protocol_whitelist": "tcp,tls,rtp,http,https,crypto",
    "analyzeduration": "1000000",
    "fpsprobesize": "0",
}
# Which options apply shows only once the camera has answered, and PyAV warns of the rest.
warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)
# FFmpeg makes up these formats' stamps from an assumed rate.
_UNSTAMPED_FORMATS = {"mpjpeg", "mjpeg", "h264", "hevc"}


class StreamClock:
    """Puts a camera's stamps on this machine's clock: smooth like the stamps, and free of their drift."""

    MOST_DRIFT = 1e-3
    LATE_S = 0.5
    PACKETS_TO_BELIEVE = 10

    def __init__(self) -> None:
        self._shift_s, self._last_arrival_s, self._late_packets = math.inf, 0.0, 0

    def arrived(self, stamp_s: float, arrival_s: float, waited: bool) -> None:
        """The packet that came quickest shows the shift. `waited` tells that nothing was queued before this one."""
        drifted_s = self._shift_s + self.MOST_DRIFT * (arrival_s - self._last_arrival_s)
        self._shift_s, self._last_arrival_s = min(drifted_s, arrival_s - stamp_s), arrival_s
        is_late = arrival_s - self.time_s(stamp_s) > self.LATE_S
        self._late_packets = self._late_packets + waited if is_late else 0
        if self._late_packets >= self.PACKETS_TO_BELIEVE:  # Fresh packets that seem late: the stamps went back.
            self._shift_s, self._late_packets = arrival_s - stamp_s, 0

    def time_s(self, stamp_s: float) -> float:
        return stamp_s + self._shift_s


class Connection:
    """Yields each frame with its time on this machine's clock, or None for one skipped to catch up.

    It ends only by raising `UnreadableRecording`, whose message never holds the password.
    """

    def __init__(self, address: StreamAddress, track: int | None = None) -> None:
        self._address, self._track = address, track
        self.fps: float | None = None
        self.pixel_aspect = 1.0

    def __iter__(self) -> Iterator[tuple[float, av.VideoFrame | None]]:
        cause = "the stream ended"
        try:
            with tls_options(self._address, OPEN_TIMEOUT_S) as tls, self._open(tls) as container:
                yield from self._frames(container)
        except (av.FFmpegError, OSError) as error:
            # FFmpeg gives a certificate that it refuses as a bare I/O error.
            refused = refusal(self._address, OPEN_TIMEOUT_S) if error.errno == errno.EIO else None
            cause = self._address.redact(refused or _cause(error))
        # Raised out here, because FFmpeg's error quotes the address with its password.
        raise UnreadableRecording(cause)

    def _open(self, tls: dict[str, str]) -> InputContainer:
        kind, options = ("v4l2", {}) if self._address.is_device else (None, _NETWORK_OPTIONS)
        timeouts = (OPEN_TIMEOUT_S, STALL_TIMEOUT_S)
        url = self._address.with_credentials()
        return av.open(url, "r", kind, container_options=options | tls, timeout=timeouts)

    def _frames(self, container: InputContainer) -> Iterator[tuple[float, av.VideoFrame | None]]:
        stream = prepare_track(container, self._track)
        if container.duration and container.duration > 0:
            raise UnreadableRecording("the address is that of a finished recording: download it, and give the file")
        stamped = container.format.name not in _UNSTAMPED_FORMATS
        self.fps = float(stream.guessed_rate) if stamped and stream.guessed_rate else None
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        clock, tick_s = StreamClock(), float(stream.time_base or 0)
        codec = choose_decoder(stream.codec_context, CAMERA_CORES) if stamped else stream.codec_context
        decoding, pictured = False, False
        asked_s = decoded_s = time.time()
        for packet in container.demux(stream):
            now_s = time_s = time.time()
            if stamped and packet.dts is not None:
                clock.arrived(packet.dts * tick_s, now_s, waited=now_s - asked_s > 0.005)
                time_s = clock.time_s(packet.dts * tick_s)
            decoding = now_s - time_s < MOST_BEHIND_S and (decoding or packet.is_keyframe)
            try:
                frames = codec.decode(packet) if decoding else []
            except av.FFmpegError:
                frames, decoding = [], False
            for frame in frames:
                pictured, decoded_s = True, now_s
                yield clock.time_s(frame.pts * tick_s) if time_s != now_s and frame.pts is not None else time_s, frame
            if pictured and not decoding:
                yield time_s, None
            if now_s - decoded_s > 6 * STALL_TIMEOUT_S:
                raise UnreadableRecording("the camera sends nothing that can be decoded")
            asked_s = time.time()


def _cause(error: av.FFmpegError | OSError) -> str:
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return "the camera refused the user name or password"
    if isinstance(error, av.ExitError | TimeoutError):
        return "the camera stopped answering"
    return error.strerror or type(error).__name__
