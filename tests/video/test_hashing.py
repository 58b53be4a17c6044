"""Recordings are hashed as they are analysed."""

import hashlib
import threading

import cv2
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.records import Recording, SourceHash
from reid_pipeline.video import hashing
from reid_pipeline.video.reader import open_reader
from tests.gallery.erasing_scenes import PAIR, analyse
from tests.staging import write_video


def hash_of(data):
    return SourceHash(hashlib.sha256(data).hexdigest(), len(data))


def read(path, stop=None, **part):
    reader = open_reader(Recording("a", path, path.name, 0, "", **part), Analysis(), stop or threading.Event(), True)
    return len(list(reader)), reader.source_hash


@given(st.binary(max_size=60), st.lists(st.tuples(st.integers(-3, 70), st.integers(1, 20))))
def test_any_order_of_reading_gives_the_files_hash(tmp_path_factory, data, reads):
    (path := tmp_path_factory.getbasetemp() / "bytes").write_bytes(data)
    with pytest.MonkeyPatch.context() as patch, hashing.HashedFile(path) as file:
        patch.setattr(hashing, "LONGEST_SKIP", 8)
        for position, size in reads:
            assert file.seek(position) == max(position, -1)
            assert position < 0 or file.read(size) == data[position : position + size]
        assert file.source_hash() == hash_of(data)


@pytest.mark.parametrize("suffix", [".mp4", ".ts", ".mkv"])
def test_the_whole_file_is_hashed_whatever_part_is_analysed(tmp_path, suffix):
    path = write_video(tmp_path / f"a{suffix}", PAIR)
    assert [read(path), read(path, from_s=4.4, until_s=5)] == [(n, hash_of(path.read_bytes())) for n in (30, 3)]


@pytest.mark.skipif(not psutil.LINUX, reason="counts the bytes read")
def test_the_file_is_read_once(tmp_path):
    path = write_video(tmp_path / "a.mp4", PAIR, movflags="faststart")
    read(path)
    with path.open("ab") as file:
        file.write((size := 30_000_000).to_bytes(4) + b"free" + bytes(size - 8))
    before = psutil.Process().io_counters().read_chars
    assert read(path)[1].size > size
    assert psutil.Process().io_counters().read_chars - before < 1.1 * size


def test_an_interrupted_reading_gives_no_hash(tmp_path):
    (stop := threading.Event()).set()
    assert read(write_video(tmp_path / "a.mp4", PAIR), stop)[1] is None


@pytest.mark.slow
def test_a_gallery_keeps_each_hash_that_a_growing_file_had(stand_ins, tmp_path):
    path = write_video(tmp_path / "door/a.ts", PAIR)
    versions = path.read_bytes()[: path.stat().st_size // 2], path.read_bytes()
    for data in (*versions, versions[1]):
        path.write_bytes(data)
        [recording] = analyse(tmp_path).recordings
    assert recording.hashes == tuple(map(hash_of, versions)) and recording.sha256 == hash_of(versions[1]).sha256


def test_a_folder_of_pictures_has_the_hash_of_the_list_of_all_their_hashes(stand_ins, tmp_path):
    (tmp_path / "door").mkdir()
    paths = [tmp_path / f"door/{number:03}.jpg" for number in range(12)]
    for path, picture in zip(paths, PAIR, strict=False):
        cv2.imwrite(str(path), picture)
    listing = "".join(f"{hash_of(path.read_bytes()).sha256}\n" for path in paths)
    [taken] = analyse(tmp_path).recordings[0].hashes
    assert taken == SourceHash(hash_of(listing.encode()).sha256, sum(path.stat().st_size for path in paths), 12)
