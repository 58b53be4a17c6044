"""A recording keeps its tracklets until those of a new analysis are stored."""

import threading

import pytest

import reid_pipeline
from reid_pipeline.gallery.store import Store, open_store
from reid_pipeline.reports.footage import frames_of
from tests.gallery.erasing_scenes import PAIR, analyse, results_of
from tests.staging import WIDTH, write_video

pytestmark = pytest.mark.slow


def contents(results):
    return [person.tracklets for person in results.people], [(x.width, x.duration_s) for x in results.recordings]


@pytest.fixture
def first(stand_ins, tmp_path):
    write_video(tmp_path / "door/a.mp4", PAIR)
    return analyse(tmp_path)


@pytest.mark.parametrize("broken", ["reid_pipeline.pipeline.observe.embed_crops", f"{Store.__module__}.embedding_row"])
def test_a_crash_loses_nothing(first, tmp_path, monkeypatch, broken):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(broken, lambda *_: 1 / 0)
        analyse(tmp_path, aspect=1.5)
    after = reid_pipeline.link(tmp_path / "run").results
    assert contents(after) == contents(first) and after.complete
    with open_store(tmp_path / "run") as store:
        assert next(frames_of(store, after.recordings[0], 0, 1, 5)).size[0] == WIDTH
    again = analyse(tmp_path, aspect=1.5)
    assert [person.id for person in again.people] == [1, 2] and again.recordings[0].width == 240


def test_an_interruption_loses_nothing(first, stand_ins, tmp_path, monkeypatch):
    (tmp_path / "cams.yaml").write_text("cameras: [{id: door, source: door, aspect: 1.5}]")
    stop = threading.Event()
    monkeypatch.setattr("reid_pipeline.video.reader.choose_decoder", lambda codec, _: stop.set() or codec)
    assert reid_pipeline.run(cameras=tmp_path / "cams.yaml", out=tmp_path / "run", stop=stop).interrupted
    assert contents(results_of(tmp_path / "run")) == contents(first)


def test_a_setting_that_does_not_fit_is_named_and_loses_nothing(first, tmp_path):
    failed = analyse(tmp_path, crop=[0, 0, 2000, 2000])
    assert contents(failed) == contents(first) and "'crop'" in failed.gaps[0].cause and not failed.complete
    mended = analyse(tmp_path)
    assert contents(mended) == contents(first) and not mended.gaps


def test_a_file_that_grew_after_an_interruption_keeps_its_tracklets_through_a_crash(stand_ins, tmp_path, monkeypatch):
    write_video(path := tmp_path / "door/a.ts", PAIR)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4])
    for broken in ("intake.finish_part", "observe.embed_crops"):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr("reid_pipeline.pipeline.observe.CROPS_AT_ONCE", 1)
            patch.setattr("reid_pipeline.trackers.tracklets.LONGEST_S", 1)
            patch.setattr(f"reid_pipeline.pipeline.{broken}", lambda *_: 1 / 0)
            analyse(tmp_path, rotate=0, speed=1)
        assert len(reid_pipeline.link(tmp_path / "run").results.people) == 2
        path.write_bytes(whole)
    people = analyse(tmp_path, rotate=0, speed=1).people
    assert [[len(each.steps) for each in person.sightings] for person in people] == [[20], [20]]
