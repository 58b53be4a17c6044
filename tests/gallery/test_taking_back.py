"""What a decision changes, what taking it back restores, and what the linker leaves alone."""

import json
import re

import numpy as np
import pytest

import reid_pipeline
from reid_pipeline import ReidError, decisions
from reid_pipeline.core.records import Crop, Tracklet
from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.people.history import held_sightings
from reid_pipeline.gallery.people.opinion import Opinion
from reid_pipeline.gallery.relinking import adopt, form_opinion
from reid_pipeline.gallery.replacing import replace_tracklets
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store
from reid_pipeline.reports.tables import mot_tables
from tests.gallery.made_up import WIDTH, MadeUp, opinion_of, stored_as


@pytest.fixture
def run(tmp_path):
    """Person 1 is a chain of 1.1 to 1.3, with 1.4 linked to 1.1. Person 2 is 2.1 and 2.2, and person 3 is 3.1."""
    stays = [("a", 0), ("b", 10), ("c", 20), ("a", 30), ("a", 40), ("b", 50), ("c", 60)]
    return stored_as(tmp_path, stays, [(0, 1), (1, 2), (0, 3), (4, 5)])


def read(run):
    with open_store(run) as store:
        return read_results(store)


def people(run):
    return {each.id: " ".join(seen.id for seen in each.sightings) for each in read(run).people}


def everything(run):
    results = read(run)
    links = [(link.first.id, link.second.id, link.confident, link.decided) for link in results.links]
    return people(run), [(each.former_ids, each.names) for each in results.people], links


def relink(run, links):
    with open_store(run, write=True) as store:
        return adopt(store, opinion_of(store, links))


def test_sightings_keep_their_ids_and_those_that_hang_on_a_rejected_one_leave_with_it(run):
    assert decisions.split(run, "1.2", "1.1").text == "sighting 1.2 is not person 1"
    assert people(run) == {1: "1.1 1.4", 2: "2.1 2.2", 3: "3.1", 4: "1.2 1.3"}


def test_a_sighting_with_another_link_to_the_person_stays(tmp_path):
    run = stored_as(tmp_path, [("a", 0), ("b", 10), ("c", 20)], [(0, 1), (1, 2), (0, 2)])
    decisions.split(run, "1.2", "1.1")
    assert people(run) == {1: "1.1 1.3", 2: "1.2"}


@pytest.mark.parametrize("pair", [("1.1", "1.3"), ("1.3", "1.1"), ("1.3", "1.4")])
def test_a_sighting_that_only_left_along_with_a_rejected_one_can_be_confirmed_back(run, pair):
    decisions.split(run, "1.2", "1.1")
    before = everything(run)
    made = decisions.confirm(run, *pair)
    assert people(run) == {1: "1.1 1.3 1.4", 2: "2.1 2.2", 3: "3.1", 4: "1.2"} and decisions.confirm(run, *pair) == made
    with pytest.raises(ReidError, match="ruled different"):
        decisions.confirm(run, "1.4", "1.2")
    decisions.undo(run, made)
    assert everything(run) == before
    decisions.confirm(run, "1.2", "1.3")
    with pytest.raises(ReidError, match="ruled different"):
        decisions.confirm(run, *pair)


def test_a_no_between_two_people_keeps_its_sightings_apart_and_lets_the_linker_improve_both(run):
    decisions.reject(run, "1.1", "2.1")
    relink(run, [(0, 1), (1, 2), (2, 6), (3, 4)])
    assert people(run) == {1: "1.1 1.2 1.3 3.1", 2: "1.4 2.1", 4: "2.2"}
    with pytest.raises(ReidError, match="ruled different"):
        decisions.merge(run, 1, 2)


@pytest.mark.parametrize("links", [[(4, 6)], [(0, 4), (1, 6)]], ids=["directly", "through a named person"])
def test_a_linker_that_never_heard_of_a_no_cannot_overrule_it(run, links):
    decisions.name(run, 1, "Ann")
    decisions.reject(run, "2.1", "3.1")
    before = people(run)
    relink(run, links)
    assert people(run) == before


def test_the_linker_itself_keeps_a_no_apart(tmp_path):
    site = MadeUp(tmp_path)
    site.crowd("ab", 6)
    look = site.look()
    site.see("a", "twin", look, 100)
    site.see("b", "twin", look, 115)
    twins = site.link().people[-1].sightings
    with open_store(tmp_path, write=True) as store:
        seen = read_observations(store)
        adopt(store, Opinion(seen, [MemberKind.PERSON] * len(seen), seen.ids.tolist()))
    decisions.reject(tmp_path, *twins)
    with open_store(tmp_path) as store:
        assert not held_sightings(store.db) and len(set(form_opinion(store).groups)) == 8


def test_merge_split_undo_undo_leaves_nothing_behind(run):
    before = everything(run)
    decisions.merge(run, 1, 2)
    merged = everything(run)
    decisions.split(run, "2.2")
    assert decisions.undo(run).kind == "split" and everything(run) == merged
    assert decisions.undo(run).kind == "merge" and everything(run) == before
    assert decisions.undo(run) is None
    with pytest.raises(ReidError, match="no person 4"):
        decisions.name(run, 4, "x")


def test_an_earlier_decision_is_taken_back_by_itself_and_only_once(run):
    merged, named = decisions.merge(run, 2, 3), decisions.name(run, 1, "Ann")
    assert decisions.undo(run, merged.id) == merged and decisions.history(run) == [named]
    with pytest.raises(ReidError, match="taken back already"):
        decisions.undo(run, merged.id)
    assert people(run)[3] == "3.1" and read(run).person(1).name == "Ann"


def test_the_same_decision_twice_is_stored_once(run):
    made = [decisions.confirm(run, "2.1", "2.2"), decisions.reject(run, "1.1", "3.1"), decisions.merge(run, 2, 3)]
    assert [
        decisions.confirm(run, "2.2", "2.1"),
        decisions.reject(run, "3.1", "1.1"),
        decisions.merge(run, 3, 2),
    ] == made
    assert decisions.history(run) == made[::-1]


@pytest.mark.parametrize("reference", ["1.1", None])
def test_two_sightings_rejected_from_one_person_can_be_merged(tmp_path, reference):
    run = stored_as(tmp_path, [("a", 0), ("b", 10, 6), ("c", 20, 8)], [(0, 1), (0, 2), (1, 2)])
    for sighting in ("1.2", "1.3"):
        decisions.split(run, sighting, reference)
    decisions.merge(run, 2, 3)
    assert people(run) == {1: "1.1", 2: "1.2 1.3"}
    with pytest.raises(ReidError, match="ruled different"):
        decisions.merge(run, 1, 2)


def test_a_merge_keeps_both_names_and_taking_it_back_gives_each_their_own(run):
    decisions.name(run, 1, "Ann")
    decisions.name(run, 2, "Bo")
    merged = decisions.merge(run, "bo", "ann")
    reid_pipeline.export(run, "json", run / "people.json")
    assert json.loads((run / "people.json").read_text())["people"][0]["names"] == ["Ann", "Bo"]
    assert "Person 1, Ann / Bo" in reid_pipeline.link(run).report.read_text("utf-8")
    renamed = decisions.name(run, "Ann", "Cy")
    assert read(run).person(2).names == ("Cy",)
    for each in (renamed, merged):
        decisions.undo(run, each)
    assert [each.names for each in read(run).people] == [("Ann",), ("Bo",), ()]


def test_taking_back_a_split_neither_replaces_a_name_nor_puts_one_person_in_view_twice(tmp_path):
    run = stored_as(tmp_path, [("a", 0), ("b", 10), ("a", 1)], [(0, 1)])
    decisions.name(run, 1, "Ann")
    split = decisions.split(run, "1.2")
    decisions.name(run, 2, "Bo")
    merged = decisions.merge(run, 3, 2)
    decisions.undo(run, split)
    assert people(run) == {1: "1.1", 2: "2.1 1.2"} and [each.name for each in read(run).people] == ["Ann", "Bo"]
    decisions.undo(run, merged)
    assert people(run) == {1: "1.1 1.2", 2: "2.1"}


@pytest.mark.parametrize("decide", [(decisions.name, 1, "Ann"), (decisions.confirm, "1.1", "1.2")])
def test_a_linker_that_never_heard_of_a_decision_only_adds_and_proposes(run, decide):
    decide[0](run, *decide[1:])
    decisions.name(run, 3, "Cy")
    changes = relink(run, [(0, 6), (4, 5), (5, 6)])
    assert people(run) == {1: "1.1 1.2 1.3 1.4", 3: "2.1 2.2 3.1"} and changes.merged == {2: 3}
    assert [(link.first.id, link.second.id) for link in read(run).links if not link.confident] == [("1.1", "3.1")]


def test_a_merge_can_be_taken_back_after_linking_and_each_keeps_what_was_linked_to_them(run):
    merged = decisions.merge(run, 1, 2)
    relink(run, [(0, 1), (1, 2), (0, 3), (4, 5), (0, 4), (5, 6)])
    assert len(people(run)) == 1
    decisions.undo(run, merged)
    assert people(run) == {1: "1.1 1.2 1.3 1.4", 2: "2.1 2.2 3.1"}
    relink(run, [(0, 1), (1, 2), (4, 5)])
    assert people(run) == {1: "1.1 1.2 1.3", 2: "2.1 2.2", 3: "3.1", 4: "1.4"}


def test_a_named_persons_sighting_grows_and_a_confirmed_one_does_not(tmp_path):
    site = MadeUp(tmp_path)
    run = stored_as(tmp_path, [("a", 0), ("b", 10), ("c", 20)], [(0, 1), (1, 2)])
    decisions.confirm(run, "1.1", "1.2")
    for camera, start_s in (("b", 14), ("c", 24)):
        site.see(camera, 0, site.look(), start_s)
    with open_store(run, write=True) as store:
        for recording, (tracklet,) in enumerate(site.tracklets.values(), 2):
            tracklet.number = 1
            store.add_tracklet(recording, tracklet)
    relink(run, [(1, 3), (2, 4)])
    results = read(run)
    assert [(each.id, len(each.tracklets)) for each in results.person(1).sightings] == [
        ("1.1", 1),
        ("1.2", 1),
        ("1.4", 1),
        ("1.3", 2),
    ]
    assert np.diff(mot_tables(results)["b"][:, 0]).tolist() == [1] * 195


def test_a_name_and_a_confirmation_outlive_the_sighting_that_they_rested_on(run):
    decisions.name(run, 3, "Cy")
    decisions.confirm(run, "3.1", "2.1", "2.2")
    reid_pipeline.erase(run, camera="c")
    relink(run, [])
    results = read(run)
    assert people(run)[2] == "2.1 2.2" and results.person(3).name == "Cy"
    assert [(link.first.id, link.second.id) for link in results.links if link.decided] == [("2.1", "2.2")]


def test_erasing_a_person_takes_their_decisions_and_changes_nobody_else(run):
    decisions.name(run, 1, "Ann Quux")
    decisions.confirm(run, "1.1", "1.4")
    decisions.reject(run, "1.1", "2.1")
    decisions.split(run, "1.2", "1.1")
    reid_pipeline.erase(run, person="Ann Quux")
    assert people(run) == {2: "2.1 2.2", 3: "3.1", 4: "1.2 1.3"}
    assert [(each.kind, each.sightings) for each in decisions.history(run)] == [("split", ("1.2",))]
    reid_pipeline.erase(run, person=4)
    assert decisions.history(run) == [] and b"Quux" not in (run / "gallery.db").read_bytes()
    with open_store(run) as store:
        assert store.db.exec_driver_sql("SELECT count(*) FROM sightings").scalar() == 3


def test_decisions_survive_an_analysis_that_gives_other_boxes_and_tracklets(run):
    decisions.name(run, 2, "Bo")
    decisions.split(run, "1.4")
    decisions.confirm(run, "2.1", "3.1")
    before = everything(run)
    with open_store(run, write=True) as store:
        seen, new, look = read_observations(store), [], np.ones(WIDTH, np.float32)
        for row in np.flatnonzero(seen.recording == 0):
            for steps in np.array_split(seen.steps_of(row).copy(), 2):
                steps["box"] += 1.7
                crop = Crop(steps["offset_s"][0], 0.9, np.zeros((16, 8, 3), np.uint8), look)
                new.append(Tracklet(len(new), None, 0.0, steps, [crop], embedding=look))
        replace_tracklets(store, seen.recordings[0].id, 0.0, new)
    assert everything(run) == before
    reid_pipeline.link(run)
    assert people(run) == before[0] and read(run).person(2).name == "Bo"


def test_someone_keeps_id_and_name_through_a_zone_to_ignore_and_can_be_erased_in_it(tmp_path):
    def with_zones(zones):
        with open_store(tmp_path, write=True) as store:
            site = store.fact("site")
            store.set_fact("site", site | {"cameras": [each | {"ignore": zones} for each in site["cameras"]]})
        return reid_pipeline.link(tmp_path).results

    site, everywhere = MadeUp(tmp_path), [[[0, 0], [640, 0], [640, 480], [0, 480]]]
    site.crowd("ab", 4)
    site.link()
    decisions.name(tmp_path, 2, "Bo")
    before = people(tmp_path)
    assert with_zones(everywhere).people == []
    assert with_zones([]).person(2).name == "Bo" and people(tmp_path) == before
    with_zones(everywhere)
    assert reid_pipeline.erase(tmp_path, person="Bo").tracklets == 2
    assert [(each.id, each.name) for each in with_zones([]).people] == [(1, None), (3, None), (4, None)]


def test_erasing_someone_takes_what_a_zone_has_always_hidden_of_them(tmp_path):
    site = MadeUp(tmp_path)
    site.crowd("ab", 6)
    assert site.link(b={"ignore": [[[0, 0], [640, 0], [640, 480], [0, 480]]]}).person(2).cameras == ["a"]
    assert reid_pipeline.erase(tmp_path, person=2).tracklets == 2


def test_a_sighting_that_erasing_cuts_keeps_its_id_and_gives_the_linker_nothing_new(run):
    with open_store(run, write=True) as store:
        store.db.exec_driver_sql("UPDATE crops SET offset_s = offset_s + 3")
    before = everything(run)
    assert reid_pipeline.erase(run, before="2026-01-05 09:00:02+00:00").tracklets == 1
    assert reid_pipeline.link(run).results.person(1).sightings[0].offset_s == 2 and everything(run) == before


def test_the_report_says_when_it_was_written(run):
    assert re.search(r"Written 2\d{3}-\d\d-\d\d \d\d:\d\d", reid_pipeline.link(run).report.read_text("utf-8"))


def test_every_decision_can_be_made_from_the_command_line(run, command):
    def decide(action, *arguments):
        status, output, errors = command("decide", action, run, *arguments)
        assert status == 0, errors
        return output

    assert decide("list") == "Nothing has been decided yet.\n"
    assert decide("confirm", "1.1", "1.2", "1.4") == "Decision 1: sightings 1.1, 1.2 and 1.4 are one person.\n"
    decide("split", "1.3", "--reference", "1.1")
    decide("name", 2, "=Bo; Ünal")
    decide("merge", "=bo; ünal", 3)
    decide("reject", "1.1", "2.1")
    assert people(run) == {1: "1.1 1.2 1.4", 2: "2.1 2.2 3.1", 4: "1.3"}
    assert "person 2 named: =Bo; Ünal\n    2.1  a  2026-01-05T09:00:40" in decide("list")
    assert decide("undo", 2).startswith("Took back decision 2: sighting 1.3 is not person 1")
    decide("name", 2, "")
    listed = json.loads(decide("list", "--json"))["decisions"]
    assert [each["kind"] for each in listed] == ["name", "reject", "merge", "name", "confirm"]
    assert [each["camera"] for each in listed[-1]["sightings"]] == ["a", "b", "a"] and not read(run).person(2).name


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["confirm", "1.1", "9.9"], "no sighting '9.9'"),
        (["confirm", "1", "2"], "looks like 12.3"),
        (["confirm", "1.1", "1.1"], "two different"),
        (["split", "3.1"], "no other sighting"),
        (["merge", "1", "1"], "one already"),
        (["name", "9", "x"], "no person 9"),
        (["name", "1", "\udce9"], "not text"),
        (["undo"], "no decision"),
        (["undo", "9" * 30], "not in force"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(run, command, arguments, cause):
    status, _, errors = command("decide", arguments[0], run, *arguments[1:])
    assert status == 1 and cause in errors and decisions.history(run) == []


def test_a_sighting_id_given_as_a_number_is_refused(run):
    with pytest.raises(ReidError, match="as text"):
        decisions.split(str(run), 1.10)
