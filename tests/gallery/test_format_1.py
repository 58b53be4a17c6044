"""Galleries that earlier releases wrote, with names and decisions. The dumps must never be made anew.

Both hold the same footage and decisions: person 1 is named, and confirmed at the door and in the hall; person 2's
sighting in the hall was split off as person 5; Ann and Bo were merged; and Bo is not person 2. The second was embedded
again after an update, and so keeps its people.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import reid_pipeline
from reid_pipeline import ReidError, decisions
from reid_pipeline.core.records import ModelRecord
from reid_pipeline.gallery.relinking import link_gallery
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store
from reid_pipeline.pipeline import run
from reid_pipeline.search import models
from reid_pipeline.search.searcher import Searcher
from tests.gallery.made_up import tracklets_again
from tests.staging import ColourEmbedder, walk, write_video

DUMPS = ["format-1-decided.sql", "format-1-kept-people.sql"]
STORED = [
    (1, "Zoë", [], ["1.1 door", "1.2 hall", "1.3 yard"]),
    (2, None, [], ["2.1 door", "2.2 yard"]),
    (3, "Bo", [4], ["3.1 door", "3.2 hall"]),
    (5, None, [], ["5.1 hall"]),
]


class Updated(ColourEmbedder):
    """Sees the tops in one camera and the trousers in the others, so it would group people otherwise."""

    record = ModelRecord("updated", "updated", "cpu", "fp32")

    def embed(self, crops, infrared=False, cameras=()):
        return super().embed(crops) * [
            [camera == "door"] * 4 + [camera != "door"] * 4 for camera in cameras or ["door"]
        ]


def restored(folder, dump, changes=""):
    folder.mkdir()
    with closing(sqlite3.connect(folder / "gallery.db")) as database:
        database.executescript((Path(__file__).parent / dump).read_text("utf-8") + changes)
    return folder


@pytest.fixture(params=DUMPS)
def old(request, tmp_path):
    return restored(tmp_path / "run", request.param)


def people(folder):
    with open_store(folder) as store:
        found = read_results(store).people
    return [(x.id, x.name, x.former_ids, [f"{each.id} {each.camera}" for each in x.sightings]) for x in found]


def test_it_opens_with_the_same_people_ids_names_and_decisions(old):
    assert people(old) == STORED
    assert [(each.id, each.kind, each.sightings, each.name) for each in reversed(decisions.history(old))] == [
        (1, "name", ("1.1",), "Zoë"),
        (2, "confirm", ("1.1", "1.2"), None),
        (3, "split", ("5.1", "2.1"), None),
        (4, "name", ("3.1",), "Ann"),
        (5, "name", ("3.2",), "Bo"),
        (6, "merge", ("3.1", "3.2"), None),
        (7, "reject", ("2.1", "3.2"), None),
    ]
    results = reid_pipeline.link(old).results
    assert [(link.first.id, link.second.id) for link in results.links if link.decided] == [
        ("1.1", "1.2"),
        ("3.1", "3.2"),
    ]
    assert people(old) == STORED and results.person(3).names == ("Ann", "Bo")
    with pytest.raises(ReidError, match="undo decision 7 first"):
        decisions.merge(old, 2, "Ann")


def test_its_merges_and_splits_can_be_taken_back(old):
    for decision in (3, 6):
        decisions.undo(old, decision)
    assert people(old)[1:] == [
        (2, None, [], ["2.1 door", "5.1 hall", "2.2 yard"]),
        (3, "Ann", [], ["3.1 door"]),
        (4, "Bo", [], ["3.2 hall"]),
    ]
    assert decisions.name(old, 2, "Cy").id == 8


def test_a_rejection_that_parted_one_person_can_be_taken_back(tmp_path):
    as_rejection = """
        UPDATE decisions SET kind = 'reject', text = 'sightings 2.1 and 2.2 are different people' WHERE id = 3;
        UPDATE decision_pins SET side = 1 - side WHERE decision = 3;"""
    old = restored(tmp_path / "run", DUMPS[0], as_rejection)
    assert people(old) == STORED
    decisions.undo(old, 3)
    assert people(old)[1] == (2, None, [], ["2.1 door", "5.1 hall", "2.2 yard"])


@pytest.mark.slow
@pytest.mark.parametrize(("dump", "embedder"), [(DUMPS[0], ColourEmbedder), (DUMPS[1], Updated)])
def test_it_can_be_searched_and_added_to(dump, embedder, stand_ins, tmp_path, monkeypatch):
    for module in (run, models):
        monkeypatch.setattr(module, "Embedder", lambda *_: embedder())
    old = restored(tmp_path / "run", dump)
    assert Searcher(old).by_crops([walk([(0, 0, 0.0)], 0.1)[0][8:72, 60:84]])[0].person == 1
    assert {hit.person for hit in Searcher(old).by_person("Ann")}.isdisjoint({2, 3})
    write_video(tmp_path / "more/gate.mp4", walk([(0, 0, 0.5)], 5))
    reid_pipeline.run(tmp_path / "more", out=old, add=True)
    assert people(old) == [(1, "Zoë", [], [*STORED[0][3], "1.4 gate"]), *STORED[1:]]


@pytest.mark.parametrize(
    ("recordings", "stored_again"), [((1,), False), ((2,), False), ((1, 2, 3), False), ((2,), True), ((1, 2), True)]
)
def test_an_analysis_that_was_interrupted_loses_no_name_or_decision(tmp_path, recordings, stored_again):
    """Those releases dropped a recording's tracklets first, and stored the new ones as they came."""
    whole = restored(tmp_path / "whole", DUMPS[0])
    theirs = f"FROM tracklets WHERE recording IN ({', '.join(map(str, recordings))})"
    changes = f"PRAGMA foreign_keys = ON; DELETE {theirs};"
    if stored_again:
        changes = "".join(
            f"DELETE FROM {table} WHERE {column} IN (SELECT id {theirs});"
            for table, column in (("members", "tracklet"), ("links", "first"), ("links", "second"))
        )
    old = restored(tmp_path / "run", DUMPS[0], changes)
    assert [(x.id, x.name) for x in decisions.history(old)] == [(x.id, x.name) for x in decisions.history(whole)]
    with open_store(whole) as source, open_store(old, write=True) as store:
        for recording in () if stored_again else recordings:
            for tracklet in tracklets_again(source, recording):
                store.add_tracklet(recording, tracklet)
        link_gallery(store, afresh=True)
    assert cameras_of_people(old) == cameras_of_people(whole)
    for run_folder in (old, whole):
        decisions.undo(run_folder, 6)
    assert cameras_of_people(old) == cameras_of_people(whole)


def test_a_merge_that_made_one_sighting_of_two_says_so_and_leaves_the_parting_to_link(tmp_path):
    fused = "UPDATE decision_pins SET (recording, step) = (SELECT recording, step FROM people WHERE id = 3)"
    old = restored(tmp_path / "run", DUMPS[0], f"{fused} WHERE decision = 6; DELETE FROM decisions WHERE id <> 6;")
    undone = decisions.undo(old)
    assert (undone.text, undone.sightings) == ("the parts of sighting 3.1 are one person", ("3.1",))
    reid_pipeline.link(old)
    assert (4, None, [], ["3.2 hall"]) in people(old)


def cameras_of_people(folder):
    return [(*rest, sorted(each.split()[1] for each in own)) for *rest, own in people(folder)]


def test_people_that_were_kept_after_an_update_stay_kept(tmp_path):
    old = restored(tmp_path / "run", DUMPS[1], "DELETE FROM decision_pins; DELETE FROM decisions;")
    with open_store(old, write=True) as store:
        link_gallery(store, afresh=True)
    unnamed = [(key, None, *rest) for key, _, *rest in STORED]
    assert people(old) == unnamed
    reid_pipeline.link(old)
    assert people(old) != unnamed


def test_glimpses_and_stills_keep_their_ids(tmp_path):
    changes = "UPDATE members SET glimpse = iif(person = 2, -4, 2), person = NULL WHERE person IN (2, 5);"
    with open_store(restored(tmp_path / "run", DUMPS[0], f"DELETE FROM decision_pins; {changes}")) as store:
        results = read_results(store)
    assert [each.id for each in results.glimpses] == ["glimpse 1"]
    assert [[each.id for each in still.sightings] for still in results.stills] == [["still 1.1", "still 1.2"]]


def test_someone_in_a_zone_to_ignore_keeps_their_id_and_name(tmp_path):
    old = restored(tmp_path / "run", DUMPS[0], "DELETE FROM members WHERE person = 1; DELETE FROM links;")
    assert people(old) == STORED[1:]
    with open_store(old, write=True) as store:
        link_gallery(store, afresh=True)
    assert people(old) == STORED
