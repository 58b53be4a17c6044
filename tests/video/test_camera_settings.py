"""A camera's `track`, `crop`, `rotate` and `speed`, as the readers apply them."""

import shutil
import subprocess

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_pipeline import ReidError
from reid_pipeline.config.settings import Site
from reid_pipeline.config.yaml_file import load_config
from reid_pipeline.core.gaps import GapCause
from reid_pipeline.video.container import read_header
from reid_pipeline.video.frame import Frame, Scaler
from tests.staging import write_video
from tests.video.reading import ramp, read

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
NOISE = np.random.default_rng(0).integers(256, size=(96, 160, 3), dtype=np.uint8)


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)


@needs_ffmpeg
@pytest.mark.parametrize("name", ["both.mp4", "both.mkv", "both.ts"])
def test_each_track_is_read_to_its_own_end(tmp_path, name):
    first, second = write_video(tmp_path / "a.mp4", ramp(60)), write_video(tmp_path / "b.mp4", [NOISE] * 20)
    ffmpeg("-i", first, "-i", second, "-map", "0:v", "-map", "1:v", "-c", "copy", tmp_path / name)
    for track, expected in ((1, (60, 96)), (2, (20, 160))):
        _, coverage = read(tmp_path / name, track=track)
        assert (coverage.frames, coverage.width, coverage.gaps) == (*expected, [])
    assert "other video tracks" in read(tmp_path / name)[1].gaps[0].text
    frames, coverage = read(tmp_path / name, track=3)
    assert not frames and "'track' is 3, but it has only 2 video tracks" in coverage.gaps[0].text


@needs_ffmpeg
def test_a_cover_picture_is_no_track_even_when_it_comes_first(tmp_path):
    video, path = write_video(tmp_path / "a.mp4", ramp(20)), tmp_path / "covered.mp4"
    cover = ["-f", "lavfi", "-i", "color=s=32x32:d=0.04", "-c:v:1", "png", "-disposition:v:1", "attached_pic"]
    ffmpeg("-i", video, *cover[:4], "-map", "0", "-map", "1", "-c:v:0", "copy", *cover[4:], path)
    data = path.read_bytes()
    track, tags = (data.rindex(name) - 4 for name in (b"trak", b"udta"))
    path.write_bytes(data[:track] + data[tags:] + data[track:tags])  # As tagging programs may order them.
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.name == "png"
    assert (read_header(path).tracks, read(path)[1].frames, read(path, track=1)[1].width) == (1, 20, 96)


@given(
    st.tuples(st.integers(0, 60), st.integers(0, 30), st.integers(80, 160), st.integers(50, 96)),
    st.sampled_from([0, 90, 180, 270]),
)
def test_a_frame_is_cropped_and_then_turned_clockwise(crop, rotate):
    decoded = av.VideoFrame.from_ndarray(NOISE, "rgb24").reformat(format="yuv420p")
    whole = Frame(1, 0.0, decoded, Scaler(decoded, 1, None)).full
    frame = Frame(1, 0.0, decoded, Scaler(decoded, 1, 64, crop=crop, rotate=rotate))
    expected = np.rot90(whole[crop[1] : crop[3], crop[0] : crop[2]], rotate // 90, axes=(1, 0))
    assert np.array_equal(frame.cut(np.array([3.0, 5, 17, 19]), 1000), expected[5:19, 3:17])
    assert np.array_equal(frame.full, expected) and frame.size == expected.shape[1::-1]
    assert frame.image.shape[1::-1] == pytest.approx(np.array(frame.size) * frame.scaler.detector_zoom, abs=1.01)


def test_a_crop_outside_the_picture_is_named(tmp_path):
    frames, coverage = read(write_video(tmp_path / "a.mp4", ramp(5)), crop=(0, 32, 96, 65))
    assert not frames and "'crop' [0, 32, 96, 65] reaches outside the picture of 96x64" in coverage.gaps[0].text


def test_speed_gives_real_times_to_frames_gaps_and_limits(tmp_path):
    path = write_video(tmp_path / "a.mp4", ramp(80), times=[index / 10 + (index >= 60) for index in range(80)])
    frames, coverage = read(path, speed=25)
    assert [frame.offset_s for frame in frames[:60]] == pytest.approx(np.arange(60) * 2.5)
    assert [(gap.offset_s, gap.duration_s, gap.cause) for gap in coverage.gaps] == [
        (pytest.approx(150), pytest.approx(25), GapCause.NOT_RECORDED)
    ]
    part, _ = read(path, speed=25, from_s=125, until_s=130)
    assert [(frame.number, round(frame.offset_s, 3)) for frame in part] == [(51, 125), (52, 127.5)]


def camera(folder, line, source="a.mp4"):
    (folder / "cams.yaml").write_text(f"cameras:\n- id: a\n  source: {source}\n  {line}\n", encoding="utf-8")
    return load_config(folder / "cams.yaml", Site).cameras[0]


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("crop: [0, 288, 384, 576]", (0, 288, 384, 576)),
        ("crop: 0,288, 384 576", (0, 288, 384, 576)),
        ("rotate: -90", 270),
        ("rotate: 0", 0),
        ("speed: 25x", 25),
        ("speed: 1/4", 0.25),
    ],
)
def test_settings_as_people_type_them(tmp_path, line, value):
    assert getattr(camera(tmp_path, line), line.split(":")[0]) == value


@pytest.mark.parametrize(
    ("line", "source", "cause"),
    [
        ("crop: [0, 288, 384, 288]", "a.mp4", "crop: is empty"),
        ("crop: [-1, 0, 384, 288]", "a.mp4", "crop: reaches outside"),
        ("crop: 384:288:0:0", "a.mp4", r"crop: should be \[left, top, right, bottom\]"),
        ("rotate: 45", "a.mp4", "rotate: should be 0, 90, 180 or 270"),
        ("track: 0", "a.mp4", "track: should be greater"),
        ("speed: 0", "a.mp4", "speed: should be greater"),
        ("speed: 25", "rtsp://127.0.0.1/a", "speed: is for recordings"),
    ],
)
def test_settings_that_make_no_sense_are_refused_with_their_line(tmp_path, line, source, cause):
    with pytest.raises(ReidError, match=f"line 4: {cause}"):
        camera(tmp_path, line, source)
