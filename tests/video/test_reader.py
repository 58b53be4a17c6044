from concurrent.futures import ThreadPoolExecutor
from functools import partial

import av
import numpy as np
import pytest

from reid_pipeline.video import container, reader
from reid_pipeline.video.frame import Frame, Scaler, detector_side
from tests.staging import write_video
from tests.video.reading import ramp, read


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "h264"])
def test_frames_carry_their_true_number_and_time(tmp_path, suffix):
    frames, coverage = read(write_video(tmp_path / f"a.{suffix}", ramp(100), fps=25))
    assert [frame.number for frame in frames] == list(range(1, 100, 5))
    assert [frame.offset_s for frame in frames] == pytest.approx(np.arange(20) / 5, abs=1e-3)
    assert [frame.image.mean() for frame in frames] == pytest.approx(np.arange(0, 200, 10), abs=2.5)
    assert (coverage.frames, coverage.gaps) == (100, [])
    assert coverage.duration_s == pytest.approx(4)


def test_a_hole_is_a_gap_and_keeps_later_times(tmp_path):
    times = [index / 10 + 3 * (index >= 20) for index in range(40)]
    frames, coverage = read(write_video(tmp_path / "a.mp4", ramp(40), times=times))
    [gap] = coverage.gaps
    assert (gap.offset_s, gap.duration_s, gap.text) == (pytest.approx(2), pytest.approx(3), "not recorded")
    assert (frames[10].number, frames[10].offset_s) == (21, pytest.approx(5))


def test_a_cut_file_gives_its_start_and_reports_the_rest(tmp_path):
    noise = list(np.random.default_rng(0).integers(0, 255, (80, 64, 96, 3), np.uint8))
    path = write_video(tmp_path / "a.mp4", noise, movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, coverage = read(path)
    [gap] = coverage.gaps
    assert len(frames) > 15 and "cut short" in gap.text
    assert gap.offset_s == pytest.approx(4, abs=0.6) and gap.offset_s + gap.duration_s == pytest.approx(8)


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"hello\n" * 99, "not a video")])
def test_a_broken_file_is_a_gap_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    frames, coverage = read(tmp_path / "a.mp4")
    assert not frames and cause in coverage.gaps[0].text


def test_a_playlist_opens_nothing_else(tmp_path):
    write_video(tmp_path / "other.ts", ramp(10))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.ts\n")
    frames, coverage = read(tmp_path / "a.mp4")
    assert not frames and "not a video" in coverage.gaps[0].text


def test_frames_are_never_enlarged_for_the_detector():
    assert [detector_side(side, None) for side in (360, 768, 1920, 3840)] == [360, 640, 960, 1280]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "h264"])
def test_a_part_is_read_without_decoding_the_rest(tmp_path, monkeypatch, suffix):
    path, decode, calls = write_video(tmp_path / f"a.{suffix}", ramp(120)), reader._decode_packet, []
    monkeypatch.setattr(reader, "_decode_packet", lambda *given: calls.append(1) or decode(*given))
    frames, coverage = read(path, from_s=7, until_s=8)
    assert [frame.number for frame in frames] == [71, 73, 75, 77, 79]
    assert [frame.image.mean() for frame in frames] == pytest.approx([140, 144, 148, 152, 156], abs=2.5)
    assert [(gap.offset_s, gap.text) for gap in coverage.gaps] == [
        (0, "skipped on request"),
        (8, "skipped on request"),
    ]
    assert len(calls) < 70


def test_a_raw_stream_runs_at_its_own_rate_or_the_cameras(tmp_path):
    path = write_video(tmp_path / "a.h264", ramp(40), fps=10)
    own, given = read(path)[1], read(path, fps=20)[1]
    assert (own.duration_s, given.duration_s) == pytest.approx((4, 2))
    assert "10 frames a second" in own.notes[0] and given.notes == []


def test_half_width_footage_gets_advice_and_aspect_widens_it(tmp_path):
    path = write_video(tmp_path / "a.mp4", [np.zeros((1080, 960, 3), np.uint8)])
    assert "aspect: 16:9" in read(path)[1].notes[0]
    [frame], coverage = read(path, aspect=16 / 9)
    assert frame.full.shape == (1080, 1920, 3) and coverage.notes == []


def test_frames_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(container, "MAX_PIXELS", 1000)
    frames, coverage = read(write_video(tmp_path / "a.mp4", ramp(2)))
    assert not frames and "96x64 are past the limit" in coverage.gaps[0].text


def test_an_hls_playlist_opens_nothing_else(tmp_path):
    write_video(tmp_path / "other.ts", ramp(10))
    (tmp_path / "a.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n")
    frames, coverage = read(tmp_path / "a.m3u8")
    assert not frames and "not a video" in coverage.gaps[0].text


def test_one_damaged_stamp_moves_nothing(tmp_path):
    with av.open(write_video(tmp_path / "a.ts", ramp(100))) as source, av.open(tmp_path / "b.ts", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream, packet.pts = stream, packet.pts + 90_000 * 3600 * (number == 40)
            copy.mux(packet)
    frames, coverage = read(tmp_path / "b.ts")
    assert len(frames) >= 49 and (coverage.duration_s, coverage.gaps) == (pytest.approx(10), [])


def test_a_long_hole_is_not_taken_for_damage(tmp_path):
    times = [index / 10 + 600 * (index >= 33) for index in range(80)]
    [gap] = read(write_video(tmp_path / "a.mp4", ramp(80), times=times))[1].gaps
    assert (gap.offset_s, gap.duration_s) == pytest.approx((3.3, 600))


def test_frames_can_be_converted_by_several_threads_at_once():
    pictures = np.random.default_rng(0).integers(256, size=(8, 540, 960, 3), dtype=np.uint8)
    frames = [av.VideoFrame.from_ndarray(picture, "rgb24").reformat(format="yuv420p") for picture in pictures]
    convert = partial(Scaler(frames[0], 1, None).convert, use="image", zoom=0.6)
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(convert, frames * 5)), list(map(convert, frames)) * 5)


@pytest.mark.parametrize(
    ("pixel_format", "colorspace"), [("yuv420p", 2), ("yuv420p", 1), ("yuvj420p", 5), ("yuv422p", 1)]
)
def test_a_cut_has_the_pixels_of_the_whole_frame(pixel_format, colorspace):
    rng = np.random.default_rng(0)
    picture = av.VideoFrame.from_ndarray(rng.integers(256, size=(720, 1280, 3), dtype=np.uint8), "rgb24")
    decoded = picture.reformat(format=pixel_format)
    decoded.colorspace = colorspace
    frame = Frame(1, 0.0, decoded, Scaler(decoded, 1, None))
    corners = np.sort(rng.integers([1281, 721], size=(40, 2, 2)), 1).reshape(-1, 4)
    for x0, y0, x1, y1 in [*corners, (0, 0, 1280, 720), (1279, 719, 1280, 720)]:
        assert np.array_equal(frame.cut(np.array([x0, y0, x1, y1], float), 1000), frame.full[y0:y1, x0:x1])
