"""Without a GPU, a software decoder that gives NV12, as NVDEC does, stands in for it."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import cv2
import numpy as np
import pytest
import torch

from reid_pipeline import ReidError
from reid_pipeline.config.settings import Analysis, Camera
from reid_pipeline.config.stream_address import StreamAddress
from reid_pipeline.core.records import Recording
from reid_pipeline.pipeline.live.watcher import Watcher
from reid_pipeline.runtime.sample_photo import load_photo
from reid_pipeline.video import nvdec
from reid_pipeline.video.reader import RecordingReader

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
FORMATS = [
    ("libx264", "yuv420p", "a.mp4"),
    ("libx264", "yuvj420p", "a.ts"),
    ("libx265", "yuv420p", "a.mkv"),
    ("libx265", "yuvj420p", "a.mp4"),
]


def film(path, encoder="libx264", pixels="yuv420p"):
    photo = cv2.resize(load_photo(), (256, 168))
    options = {"g": "12", "preset": "fast", "x265-params": "log-level=none"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(encoder, rate=15, options=options, width=256, height=168, pix_fmt=pixels)
        for number in range(40):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(photo, 2 * number, 1), "rgb24")))
        container.mux(stream.encode())
    return path


def read(path):
    reader = RecordingReader(Recording("a", path, path.name, 0, ""), Analysis(), threading.Event())
    return [(frame.number, frame.full.tobytes(), frame.thumbnail().tobytes()) for frame in reader], reader.coverage


class StandIn:
    def __init__(self, software, fails_at, tint):
        self.codec = nvdec._like(software, av.CodecContext.create(software.name, "r"))
        self.packets, self.fails_at, self.tint, self.skip_frame = 0, fails_at, tint, "DEFAULT"
        self.flush_buffers = self.codec.flush_buffers

    def decode(self, packet):
        self.packets += 1
        if self.packets == self.fails_at:
            raise av.ExternalError(1, "the GPU failed")
        self.codec.skip_frame = self.skip_frame
        return [self.interleaved(frame) for frame in self.codec.decode(packet)]

    def interleaved(self, frame):
        if frame.format.name not in ("yuv420p", "yuvj420p"):
            return frame
        grey, colour = np.split(frame.to_ndarray(), [frame.height])
        colour = colour.reshape(2, -1).T.reshape(colour.shape) + self.tint
        result = av.VideoFrame.from_ndarray(np.vstack([grey, colour]), "nv12")
        result.pts, result.color_range, result.colorspace = frame.pts, frame.color_range, frame.colorspace
        return result


@pytest.fixture
def use_gpu(monkeypatch):
    """Gives a list that grows by each frame fetched from the GPU."""

    def use(real=False, fails_at=None, tint=0):
        monkeypatch.setattr(nvdec, "gpus_in_use", [0])
        monkeypatch.setattr(nvdec, "LEAST_PIXELS", 0)
        monkeypatch.setenv(nvdec.SWITCH, "always")
        if not real:
            monkeypatch.setattr(nvdec, "_DEVICE_FORMAT", "nv12")
            monkeypatch.setattr(nvdec, "_open_hardware", lambda software, _: StandIn(software, fails_at, tint))
        fetched, reformatter = [], nvdec.VideoReformatter
        monkeypatch.setattr(nvdec, "VideoReformatter", lambda: fetched.append(1) or reformatter())
        return fetched

    return use


@pytest.mark.slow
@pytest.mark.parametrize(("encoder", "pixels", "name"), FORMATS)
@pytest.mark.parametrize("device", ["stand-in", pytest.param("cuda", marks=needs_cuda)])
def test_only_analysed_frames_come_back_and_equal_softwares(tmp_path, use_gpu, device, encoder, pixels, name):
    expected = read(film(tmp_path / name, encoder, pixels))
    if device == "cuda":
        from reid_pipeline.runtime.cuda import claim_gpus

        claim_gpus()
        torch.zeros(1, device="cuda")
    fetched = use_gpu(real=device == "cuda")
    assert read(tmp_path / name) == expected
    assert len(fetched) == 1 + len(expected[0]) == 15


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_no_frame_is_lost_or_repeated_wherever_the_gpu_fails(tmp_path, use_gpu, encoder):
    expected = read(film(tmp_path / "a.mp4", encoder))
    for packet in range(1, 45):
        use_gpu(fails_at=packet)
        assert read(tmp_path / "a.mp4") == expected, packet


@pytest.mark.parametrize(("pixels", "tint", "compared"), [("yuv420p", 3, 1), ("yuv444p", 0, 0)])
def test_a_gpu_that_differs_or_lacks_the_format_is_not_used(tmp_path, use_gpu, pixels, tint, compared):
    expected = read(film(tmp_path / "a.mp4", pixels=pixels))
    fetched = use_gpu(tint=tint)
    assert read(tmp_path / "a.mp4") == expected
    assert len(fetched) == compared


def test_software_decodes_where_the_gpu_cannot_be_opened(tmp_path, use_gpu, monkeypatch):
    expected = read(film(tmp_path / "a.mp4"))
    fetched = use_gpu(real=True)
    monkeypatch.setattr(nvdec, "gpus_in_use", [99])
    assert read(tmp_path / "a.mp4") == expected
    assert not fetched


def test_a_live_cameras_frames_come_back_from_the_gpu(tmp_path, use_gpu):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write((tmp_path / "a.ts").read_bytes())

    first_picture = read(film(tmp_path / "a.ts"))[0][0][1]
    fetched, stop = use_gpu(), threading.Event()
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        watcher = Watcher(
            StreamAddress(f"http://127.0.0.1:{server.server_port}/"), Camera(id="a", source="."), Analysis(fps=30), stop
        )
        threading.Thread(target=watcher.run, daemon=True).start()
        footage, _ = watcher.stretches.get(timeout=60), watcher.stretches.get(timeout=60)
        stop.set()
    assert len(fetched) == 1 + footage.due
    assert footage.waiting[0].decoded.format.name == "yuv420p"
    assert footage.waiting[0].full.tobytes() == first_picture


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_the_gpu_is_used_when_the_first_key_frame_has_no_stamp(tmp_path, use_gpu, encoder):
    """As over RTSP."""

    def pictures():
        with av.open(tmp_path / "a.mp4") as container:
            decoder = nvdec.choose_decoder(container.streams.video[0].codec_context, nvdec.CAMERA_CORES)
            packets = [packet for packet in container.demux(video=0) if packet.size]
            packets[0].pts = None
            frames = [frame for packet in [*packets, None] for frame in decoder.decode(packet)]
            return [nvdec.on_host(frame).to_ndarray().tobytes() for frame in frames]

    film(tmp_path / "a.mp4", encoder)
    expected, fetched = pictures(), use_gpu()
    assert pictures() == expected and len(expected) == 40
    assert len(fetched) == 1 + 40


def test_the_gpu_gets_the_streams_that_the_cores_have_no_room_for(tmp_path, use_gpu, monkeypatch):
    use_gpu()
    monkeypatch.setattr(nvdec, "gpus_in_use", [0, 1])
    monkeypatch.setattr(nvdec, "core_count", lambda: 4)
    monkeypatch.setenv(nvdec.SWITCH, "auto")
    with av.open(film(tmp_path / "a.mp4")) as container:
        software = container.streams.video[0].codec_context
        decoders = [nvdec.choose_decoder(software, nvdec.FILE_CORES) for _ in range(4)]
        gpus = [decoder._untried_gpu for decoder in decoders]
        assert gpus[:2] == [None, None] and sorted(gpus[2:]) == [0, 1]
        del decoders[0]
        assert nvdec.choose_decoder(software, nvdec.FILE_CORES)._untried_gpu is None
        monkeypatch.setenv(nvdec.SWITCH, "never")
        assert nvdec.choose_decoder(software, nvdec.FILE_CORES) is software
        monkeypatch.setenv(nvdec.SWITCH, "yes")
        with pytest.raises(ReidError, match="should be auto, always or never"):
            nvdec.choose_decoder(software, nvdec.FILE_CORES)
