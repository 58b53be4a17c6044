"""Real footage in the forms that recorders leave."""

import shutil
import subprocess

import numpy as np
import pytest

from reid_pipeline.trackers.infrared import is_monochrome
from tests.video.reading import read


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs FFmpeg")
    made = tmp_path_factory.mktemp("awkward")
    subprocess.run(["bash", shared / "bench/awkward_videos.sh", shared / "scenes/terrace/c0.mp4", made], check=True)
    return made


def assert_same_pictures(frames, clean):
    assert [frame.offset_s for frame in frames] == pytest.approx([frame.offset_s for frame in clean], abs=0.045)
    assert max(np.abs(a.image.astype(int) - b.image).mean() for a, b in zip(frames, clean, strict=True)) < 6


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["rotated.mp4", "sar2.mp4", "raw.h264", "ps_named.mp4", "epoch.mkv", "nocount.mkv", "resized.ts", "hevc.ts"]
)
def test_it_reads_as_the_clean_file(folder, name):
    frames, coverage = read(folder / name)
    assert_same_pictures(frames, read(folder / "clean.mp4")[0])
    assert (coverage.frames, coverage.gaps, bool(coverage.notes)) == (200, [], name == "raw.h264")


@pytest.mark.parametrize(
    ("name", "cause", "span"), [("vfr.mp4", "not recorded", (2, 5)), ("cut.mp4", "cut short", (4.3, 8))]
)
def test_what_is_missing_is_a_gap(folder, name, cause, span):
    frames, coverage = read(folder / name)
    [gap] = coverage.gaps
    assert cause in gap.text and (gap.offset_s, gap.end_s) == pytest.approx(span, abs=0.4)
    clean = read(folder / "clean.mp4")[0]
    assert_same_pictures(frames[:10], clean[:10])


def test_the_others(folder):
    assert "index is missing" in read(folder / "nomoov.mp4")[1].gaps[0].text
    edited = read(folder / "editlist.mp4")[1]
    assert edited.gaps == [] and edited.duration_s == pytest.approx(6.5, abs=0.05)
    first = read(folder / "hevc_nokey.ts")[0][0]
    assert first.number == 20 and first.image.std() > 20
    assert [is_monochrome(frame.image) for frame in read(folder / "ir.mp4")[0]] == [False] * 20 + [True] * 20


@pytest.mark.parametrize("name", ["editlist.mp4", "vfr.mp4", "raw.h264", "ps_named.mp4", "epoch.mkv", "resized.ts"])
def test_a_part_has_the_frames_of_the_whole(folder, name):
    whole = [frame.number for frame in read(folder / name)[0] if 5.2 - 1e-6 <= frame.offset_s < 6.3]
    assert [frame.number for frame in read(folder / name, from_s=5.2, until_s=6.3)[0]] == whole != []
