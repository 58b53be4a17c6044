"""What format 1 erased stays erased, and its exports are still found."""

import hashlib
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

import reid_pipeline
from reid_pipeline.core.records import Crop, Tracklet
from reid_pipeline.gallery import audit
from reid_pipeline.gallery.erased_places import read_erased_places
from reid_pipeline.gallery.observations import read_observations, read_views
from reid_pipeline.gallery.recordings import read_row, settings_read_with
from reid_pipeline.gallery.replacing import replace_tracklets
from reid_pipeline.gallery.screening import UNPLACED
from reid_pipeline.gallery.store import open_store
from reid_pipeline.gallery.tracklet_steps import steps_in
from tests.gallery.erasing_scenes import PAIR, results_of


@pytest.fixture
def first_format(tmp_path):
    """Runs SQL on a gallery of format 1."""
    with closing(sqlite3.connect(tmp_path / "gallery.db", isolation_level=None)) as database:
        database.executescript((Path(__file__).parent / "format-1.sql").read_text("utf-8"))
        yield lambda sql: database.execute(sql).fetchall()


def test_its_recordings_have_no_hash_and_keep_their_settings_and_erased_times(first_format, tmp_path):
    first_format("UPDATE recordings SET reading = 'fps None aspect 1.5 crop (0, 8, 64, 48) speed 2.0' WHERE id = 1")
    first_format("INSERT INTO gaps VALUES (1, 0, 0.25, 'skipped on request: erased')")
    reid_pipeline.export(tmp_path, "case", tmp_path / "case.html", person=1)
    assert {each.sha256 for each in results_of(tmp_path).recordings} == {None}
    assert "an earlier release that took no hashes" in (tmp_path / "case.html").read_text("utf-8")
    with open_store(tmp_path) as store:
        settings = {"fps": None, "aspect": 1.5, "track": None, "crop": (0, 8, 64, 48), "speed": 2}
        assert settings_read_with(store, 1) == settings and read_erased_places(store, 1).until_s == 0.25


def test_its_exports_are_removed_only_if_they_show_the_erased(first_format, tmp_path):
    crops = "SELECT jpeg FROM pictures JOIN crops ON crop = id JOIN members USING (tracklet) WHERE person = 3"
    (tmp_path / "set").mkdir()
    (tmp_path / "set/0001.jpg").write_bytes(first_format(crops)[0][0])
    for name, details in {
        "two.html": {"format": "case", "person": 2},
        "three.html": {"format": "case", "person": 3},
        "all.csv": {"format": "csv"},
        "set/labels.csv": {"format": "dataset", "people": [2, 3]},
    }.items():
        (tmp_path / name).write_text(name)
        place, sha256 = name.removesuffix("/labels.csv"), hashlib.sha256(name.encode()).hexdigest()
        audit.record(tmp_path, "export", **details, in_run=place, sha256=sha256)
    (tmp_path / "three.html").rename(tmp_path / "renamed.html")
    removed = [[path.name for path in reid_pipeline.erase(tmp_path, person=key).removed_files] for key in (3, 2)]
    assert removed == [["all.csv", "renamed.html", "0001.jpg", "labels.csv"], ["two.html"]]


@pytest.mark.parametrize("erasure", [None, "before it was stored", "afterwards"])
def test_a_person_whom_it_erased_at_an_unknown_place_does_not_come_back(first_format, tmp_path, erasure):
    was_erased = erasure == "afterwards"
    first_format(f"UPDATE recordings SET stored_at = {time.time() + (-60 if was_erased else 60)}")
    if erasure:
        audit.record(tmp_path, "erase", tracklets=1, person=9)
    with open_store(tmp_path, write=True) as store:
        seen = read_observations(store)
        recording, known, [view, *_] = seen.recordings[0].id, seen.steps_of(0), read_views(store, seen.ids[:1])[0]
        unknown = known.copy()
        unknown["box"] += 500
        found = [
            Tracklet(number, None, 0, steps, [Crop(steps["offset_s"][0], 1, PAIR[0], view)], embedding=view)
            for number, steps in enumerate((known, unknown))
        ]
        replace_tracklets(store, recording, 0, [])  # As with a `crop` that hides everyone.
        replace_tracklets(store, recording, 0, found)
        assert (UNPLACED in read_row(store, recording).notes) == was_erased
        assert [each.tobytes() for each in steps_in(store, recording).values()] == [
            each.tobytes() for each in (known, unknown)[: 2 - was_erased]
        ]
