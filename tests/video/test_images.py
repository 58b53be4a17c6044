import pytest
from PIL import Image

from reid_pipeline.config.settings import Site
from reid_pipeline.video.discovery import find_recordings, site_from_folder
from tests.video.reading import ramp, read


def write_images(folder, names):
    folder.mkdir(parents=True)
    for name, picture in zip(names, ramp(len(names)), strict=True):
        Image.fromarray(picture).save(folder / name)
    return folder


@pytest.mark.parametrize("below", ["", "MOT17-02"])
def test_a_motchallenge_folder_has_its_name_rate_and_numbers(tmp_path, below):
    write_images(tmp_path / "MOT17-02/img1", [f"{number:06}.jpg" for number in range(1, 31)])
    (tmp_path / "MOT17-02/seqinfo.ini").write_bytes(b"[Sequence]\r\nimDir=img1\r\nframeRate=15\r\n")
    [recording] = find_recordings(site_from_folder(tmp_path / below))
    frames, coverage = read(recording)
    assert recording.camera == "MOT17-02" and [frame.number for frame in frames] == list(range(1, 31, 3))
    assert [frame.image.mean() for frame in frames] == pytest.approx(range(0, 60, 6), abs=1)
    assert (coverage.duration_s, coverage.gaps, coverage.notes) == (pytest.approx(2), [], [])


def test_missing_and_broken_pictures_are_gaps(tmp_path):
    folder = write_images(tmp_path / "a", [f"f{number}.png" for number in [*range(25), *range(75, 100)]])
    for number in (5, 6):
        (folder / f"f{number}.png").write_text("junk")
    _, coverage = read(*find_recordings(site_from_folder(folder)))
    assert [(round(gap.offset_s, 2), round(gap.end_s, 2), gap.text) for gap in coverage.gaps] == [
        (0.2, 0.28, "could not be decoded: f5.png: not a picture"),
        (1, 3, "not recorded"),
    ]
    assert "a guess" in coverage.notes[0]


def test_pictures_named_by_time_keep_those_times(tmp_path):
    names = [f"gate_20260314_09{second // 60:02}{second % 60:02}.jpg" for second in range(50, 74, 2)]
    [recording] = find_recordings(site_from_folder(write_images(tmp_path / "a", names)))
    assert f"{recording.start:%H:%M:%S}" == "09:00:50"
    assert [frame.offset_s for frame in read(recording)[0]] == list(range(0, 24, 2))


def test_thumbnails_are_not_footage(tmp_path):
    write_images(tmp_path / "a/thumbs", [f"{number}.jpg" for number in range(12)])
    (tmp_path / "a/1.mp4").touch()
    assert [each.name for each in find_recordings(site_from_folder(tmp_path))] == ["a/1.mp4"]


def test_pictures_are_cropped_turned_and_timed_as_their_camera_says(tmp_path):
    folder = write_images(tmp_path / "a", [f"{number}.png" for number in range(10)])
    camera = {"id": "a", "source": folder, "crop": [0, 0, 32, 16], "rotate": 90, "fps": 10, "speed": 20}
    frames, coverage = read(*find_recordings(Site(cameras=[camera])))
    assert frames[0].size == (16, 32) and coverage.duration_s == pytest.approx(20)
    frames, coverage = read(*find_recordings(Site(cameras=[camera | {"crop": [0, 0, 9000, 16]}])))
    assert not frames and "crop" in coverage.gaps[0].text
