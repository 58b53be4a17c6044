import pytest

from reid_pipeline import ReidError
from reid_pipeline.video.discovery import find_recordings, site_from_folder
from tests.staging import walk, write_video


def test_videos_and_subfolders_are_cameras(tmp_path):
    for name in ("gate.MP4", "yard/part10.mp4", "yard/part2.mp4", "notes.txt", "._gate.MP4", "docs/a.pdf"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    write_video(tmp_path / "roof.mp4", walk([], 1)).rename(tmp_path / "roof.bin")
    (tmp_path / "yard" / "loop").symlink_to(tmp_path / "yard")
    found = [(recording.camera, recording.name) for recording in find_recordings(site_from_folder(tmp_path))]
    assert found == [
        ("gate", "gate.MP4"),
        ("roof", "roof.bin"),
        ("yard", "yard/part2.mp4"),
        ("yard", "yard/part10.mp4"),
    ]


def test_two_files_with_one_stem_stay_two_cameras(tmp_path):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "a.mkv").touch()
    assert [camera.id for camera in site_from_folder(tmp_path).cameras] == ["a.mkv", "a.mp4"]


def test_a_folder_without_videos_is_refused(tmp_path):
    with pytest.raises(ReidError, match="no videos"):
        site_from_folder(tmp_path)
