import base64
import shutil
import time

import numpy as np
import pytest
from sqlalchemy import select

import reid_pipeline
from reid_pipeline.gallery import audit, decisions, schema
from reid_pipeline.gallery.crops import read_crops
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store
from tests.gallery.made_up import WIDTH, MadeUp


@pytest.fixture
def cameras(two_cameras, tmp_path):
    (tmp_path / "cams.yaml").write_text(
        f"timezone: Europe/Zurich\ncameras:\n- {{id: hall, source: {two_cameras}/hall.mp4}}\n"
        f"- {{id: door, source: {two_cameras}/door.mp4, start: '2026-03-14 09:00:00'}}\n"
    )
    return tmp_path / "cams.yaml"


@pytest.fixture
def run(stand_ins, cameras, tmp_path):
    return reid_pipeline.run(cameras=cameras, out=tmp_path / "run").folder


def left(run):
    with open_store(run) as store:
        return {person.id: sorted(person.cameras) for person in read_results(store).people}


def traces(store, people):
    """Byte strings from these people's pictures and vectors."""
    ids = [key for person in read_results(store, people).people for seen in person.sightings for key in seen.tracklets]
    jpegs = list(
        store.db.scalars(select(schema.pictures.c.jpeg).join(schema.crops).where(schema.crops.c.tracklet.in_(ids)))
    )
    vectors = store.db.scalars(select(schema.embeddings.c.mean).where(schema.embeddings.c.tracklet.in_(ids)))
    return {*jpegs, *map(base64.b64encode, jpegs), *vectors}


def test_no_byte_of_an_erased_person_stays_and_a_repeated_run_does_not_bring_them_back(run, cameras, command):
    with open_store(run, decide=True) as store:
        decisions.name(store, 1, "Zoe Quux")
        theirs = (traces(store, [1]) - traces(store, [2, 3])) | {b"Zoe Quux"}
    reid_pipeline.export(run, "html", run / "copies" / "old.html")

    def found():
        files = [path.read_bytes() for path in run.rglob("*") if path.is_file()]
        return [trace for trace in theirs if any(trace in data for data in files)]

    assert len(found()) > 10
    with open_store(run) as reader:  # An idle connection keeps SQLite from removing its log by itself.
        reader.commit()
        assert command("erase", run, "--person", "zoe quux")[0] == 0
        assert found() == []
    reid_pipeline.run(cameras=cameras, out=run)
    assert left(run) == {2: ["door", "hall"], 3: ["door"]} and (run / "report.html").exists()
    assert [entry["person"] for entry in audit.entries(run) if entry["action"] == "erase"] == [1]


def test_an_erased_camera_is_a_gap_and_the_others_keep_their_ids(run):
    reid_pipeline.erase(run, camera="door")
    results = reid_pipeline.link(run).results
    assert left(run) == {1: ["hall"], 2: ["hall"]}
    assert [(gap.camera, gap.duration_s, "erased" in gap.cause) for gap in results.gaps] == [("door", 8, True)]


def test_erasing_before_a_time_says_what_has_no_clock(run, command):
    status, _, errors = command("erase", run, "--before", "2026-03-14 09:00:02")
    assert status == 3 and "Kept 2 tracklets" in errors
    assert left(run) == {1: ["door", "hall"], 2: ["door", "hall"], 3: ["door"]}
    results = reid_pipeline.link(run).results
    stays = [each for person in results.people for each in person.sightings if each.camera == "door"]
    assert [(each.offset_s, each.offset_s + each.duration_s) for each in stays] == pytest.approx(
        np.array([(2, 4.4), (2, 5.4), (3, 6.8)])
    )
    assert [gap.duration_s for gap in results.gaps] == [2]
    with open_store(run) as store:
        assert min(crop.offset_s for crop in read_crops(store, [key for each in stays for key in each.tracklets])) >= 2


@pytest.mark.slow
@pytest.mark.parametrize("what", [{}, {"person": 99}, {"camera": "dor"}, {"before": "03/04/2026"}])
def test_an_unclear_request_erases_nothing(run, what):
    with pytest.raises(reid_pipeline.ReidError):
        reid_pipeline.erase(run, **what)
    assert len(left(run)) == 3


def test_retention_counts_from_when_footage_was_stored(run, cameras, monkeypatch):
    cameras.write_text(cameras.read_text() + "retention: 2 days\n")
    assert len(reid_pipeline.link(run, cameras=cameras).results.people) == 3
    later_s = time.time() + 49 * 3600
    monkeypatch.setattr(time, "time", lambda: later_s)
    assert reid_pipeline.run(cameras=cameras, out=run).results.people == []


@pytest.mark.slow
def test_added_footage_does_not_lift_retention(run, cameras, two_cameras, tmp_path):
    cameras.write_text(cameras.read_text() + "retention: 2 days\n")
    reid_pipeline.link(run, cameras=cameras)
    shutil.copy(two_cameras / "door.mp4", tmp_path / "gate.mp4")
    (tmp_path / "more.yaml").write_text("cameras: [{id: gate, source: gate.mp4}]")
    reid_pipeline.run(cameras=tmp_path / "more.yaml", out=run, add=True)
    with open_store(run) as store:
        assert store.site.retention.days == 2


def test_the_rest_of_a_cut_tracklet_that_has_no_crop_joins_the_next_of_its_track(tmp_path):
    site, look = MadeUp(tmp_path / "run"), np.ones(WIDTH) / WIDTH**0.5
    for start_s in (0, 20):  # Each has crops only at its start.
        site.see("a", "waiting", look, start_s, seconds=20, feet=lambda t: (100 + 10 * t, 300 + 0 * t))
    site.tracklets["a"][1].follows = 0
    site.link()
    reid_pipeline.export(site.folder, "case", person=1)
    assert len(reid_pipeline.erase(site.folder, before="2026-01-05 09:00:01Z").removed_files) == 1
    with open_store(site.folder) as store:
        [sighting] = read_results(store).person(1).sightings
    assert (sighting.offset_s, len(sighting.steps)) == (1, 195)


@pytest.mark.slow
@pytest.mark.parametrize("zones", ["door", "door hall"], ids=["partly", "wholly"])
def test_a_person_in_an_ignore_zone_does_not_come_back_when_the_zone_goes(run, cameras, zones):
    with open_store(run, decide=True) as store:
        decisions.name(store, 1, "Zoe Quux")
    plain = text = cameras.read_text()
    for camera in zones.split():
        text = text.replace(f"id: {camera},", f"id: {camera}, ignore: [[[0, 0], [320, 0], [320, 160], [0, 160]]],")
    cameras.write_text(text)
    reid_pipeline.link(run, cameras=cameras)
    assert reid_pipeline.erase(run, person="Zoe Quux").tracklets == 2
    cameras.write_text(plain)
    people = reid_pipeline.link(run, cameras=cameras).results.people
    assert [(person.id, person.name) for person in people] == [(2, None), (3, None)]
