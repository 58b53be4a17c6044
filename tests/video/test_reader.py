import numpy as np
import pytest

from reid_pipeline.video.frame import detector_side
from reid_pipeline.video.reader import RecordingReader
from tests.staging import write_video


def ramp(count):
    """Frame i has the grey level 2i, so that a frame tells which it is."""
    return [np.full((64, 96, 3), 2 * index, np.uint8) for index in range(count)]


def read(path, fps=5):
    reader = RecordingReader(path, fps)
    return list(reader), reader.coverage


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
    assert (gap.offset_s, gap.duration_s, gap.cause) == (pytest.approx(2), pytest.approx(3), "not recorded")
    assert (frames[10].number, frames[10].offset_s) == (21, pytest.approx(5))


def test_a_cut_file_gives_its_start_and_reports_the_rest(tmp_path):
    noise = list(np.random.default_rng(0).integers(0, 255, (80, 64, 96, 3), np.uint8))
    path = write_video(tmp_path / "a.mp4", noise, movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, coverage = read(path)
    [gap] = coverage.gaps
    assert len(frames) > 15 and "cut short" in gap.cause
    assert gap.offset_s == pytest.approx(4, abs=0.6) and gap.offset_s + gap.duration_s == pytest.approx(8)


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"hello\n" * 99, "not a video")])
def test_a_broken_file_is_a_gap_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    frames, coverage = read(tmp_path / "a.mp4")
    assert not frames and cause in coverage.gaps[0].cause


def test_a_playlist_opens_nothing_else(tmp_path):
    write_video(tmp_path / "other.ts", ramp(10))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.ts\n")
    frames, coverage = read(tmp_path / "a.mp4")
    assert not frames and "not a video" in coverage.gaps[0].cause


def test_frames_are_never_enlarged_for_the_detector():
    assert [detector_side(side, None) for side in (360, 768, 1920, 3840)] == [360, 640, 960, 1280]
