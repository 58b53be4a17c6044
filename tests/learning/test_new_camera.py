"""A site gains a camera, with or without a move to new weights before."""

import shutil

import pytest

import reid_pipeline
from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.store import open_store
from tests.learning.moving import use_two_embedders, write_weights
from tests.live.rtsp_server import wait_for
from tests.live.test_live import events, mjpeg_url, running, write_cameras  # noqa: F401
from tests.staging import walk, write_video

YARD = walk([(0, 0, 0.0), (3, 1, 0.5)], 5)


@pytest.fixture
def detector(monkeypatch):
    return use_two_embedders(monkeypatch.setattr)


@pytest.fixture(params=[False, True], ids=["as made", "moved"])
def work_on(request, tmp_path):
    """Names person 1, splits person 2, and perhaps moves. Gives a check that all of that outlasted a later run."""

    def work(first):
        with open_store(first.folder, decide=True) as store:
            decisions.name(store, 1, "Ann")
            decisions.split(store, first.results.people[1].sightings[1].tracklets[0])
        if request.param:
            reid_pipeline.reembed(first.folder, write_weights(tmp_path / "wide.safetensors"))
        before = reid_pipeline.link(first.folder).results

        def check(later):
            assert later.folder == first.folder and later.results.models == before.models
            now = {person.id: person for person in later.results.people}
            assert len(before.people) == 4 and now[1].name == "Ann"
            for person in before.people:
                old = [seen.tracklets for seen in now[person.id].sightings if seen.camera in before.cameras]
                assert sorted(old) == sorted(seen.tracklets for seen in person.sightings)

        return check

    return work


def recorded(folder):
    return [{"id": path.stem, "source": str(path)} for path in sorted(folder.glob("*.mp4"))]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["folder", "file", "add"])
def test_only_a_new_recorded_camera_is_analysed(detector, work_on, two_cameras, tmp_path, monkeypatch, way):
    def run():
        return reid_pipeline.run(write_cameras(tmp_path, *recorded(site)) if way == "file" else site)

    monkeypatch.chdir(tmp_path)
    site = shutil.copytree(two_cameras, tmp_path / "site")
    check = work_on(first := run())
    write_video(tmp_path / "more/courtyard.mp4", YARD)
    detector.images_seen = 0
    if way == "add":
        later = reid_pipeline.run("more", out=first.folder, add=True)
    else:
        shutil.copy("more/courtyard.mp4", site)
        later = run()
    check(later)
    assert 0 < detector.images_seen <= 25
    assert sorted(later.results.people[0].cameras) == ["courtyard", "door", "hall"]
    assert [(person.id, person.cameras) for person in later.results.people[4:]] == [(5, ["courtyard"])]


@pytest.mark.slow
def test_a_live_camera_joins_recorded_ones(detector, work_on, two_cameras, tmp_path, mjpeg_url):  # noqa: F811
    cameras = recorded(two_cameras)
    check = work_on(reid_pipeline.run(write_cameras(tmp_path, *cameras), out=tmp_path / "run"))
    with running(tmp_path, *cameras, {"id": "gate", "source": mjpeg_url}) as live:
        wait_for(lambda: events(tmp_path, "seen", "gate") or live.done())
        with pytest.raises(reid_pipeline.ReidError, match="If it is a live run, stop it"):
            reid_pipeline.reembed(tmp_path / "run", "default")
    check(live.result())
    assert any("gate" in person.cameras for person in live.result().results.people)


@pytest.mark.parametrize(
    ("first", "second", "cameras"),
    [
        ("nvr/A1_20260105090000.mp4", "nvr/A2_20260105090000.mp4", ["nvr", "nvr A2"]),
        ("door.mp4", "door.mkv", ["door", "door.mkv"]),
    ],
)
def test_a_new_camera_renames_no_other(detector, tmp_path, monkeypatch, first, second, cameras):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "site" / first, walk([(1, 0, 0.0)], 5))
    reid_pipeline.run("site")
    write_video(tmp_path / "site" / second, YARD)
    detector.images_seen = 0
    for _ in range(2):
        later = reid_pipeline.run("site")
        assert (later.folder.name, later.results.cameras) == ("site", cameras)
    assert detector.images_seen <= 25 and later.results.people[0].cameras == cameras[:1]
