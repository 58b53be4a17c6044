import csv
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import update

import reid_pipeline
from reid_pipeline import ReidError, write_dataset
from reid_pipeline.gallery import audit, decisions, schema
from reid_pipeline.gallery.questions import Question
from reid_pipeline.gallery.store import open_store
from reid_pipeline.learning import dataset
from reid_pipeline.learning.dataset_files import foreign_limits
from reid_pipeline.learning.dataset_people import (
    LabelledPerson,
    LabelledTracklet,
    split_people,
    unlike_all,
    without_doubles,
)
from reid_pipeline.reid.datasets import open_dataset
from reid_pipeline.reid.datasets.image import QUERY, TRAIN
from tests.gallery.made_up import MadeUp
from tests.review.sites import set_possible_links

CAMERAS = ["=SUM(A1)", "../Cour, arrière", "7_c9"]


def site_of(folder, cameras=CAMERAS, count=10):
    site = MadeUp(folder / "run")
    site.crowd(cameras, count)
    assert len(site.link().people) == count
    return site


@pytest.fixture
def site(tmp_path):
    return site_of(tmp_path)


def labels(folder):
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize(("reader", "crops"), [("market1501", 1), ("tracklets", 3)])
def test_both_readers_get_people_apart_and_a_match_for_each_query(site, tmp_path, reader, crops):
    written = write_dataset(site.folder, tmp_path / "set")
    assert (written.training_people, written.test_people, written.images, written.queries) == (7, 3, 90, 9)
    data = open_dataset(reader, written.folder)
    train, (trial,) = data.training_samples(), data.trials()
    assert (len(train) * crops, len(trial.gallery) * crops, len(trial.queries)) == (63, 27, 9)
    assert {len(each.crops) for each in (*train, *trial.gallery, *trial.queries)} == {crops}
    assert not {each.person for each in train} & {each.person for each in trial.gallery}
    for query in trial.queries:
        assert any(each.person == query.person and each.camera != query.camera for each in trial.gallery)


@pytest.mark.slow
@pytest.mark.parametrize(("reader", "clip_length"), [("market1501", 1), ("tracklets", 2)])
def test_it_trains_and_evaluates(site, tmp_path, reader, clip_length):
    from reid_pipeline.reid.training.config import TrainingConfig

    folder = write_dataset(site.folder, tmp_path / "set").folder
    recipe = TrainingConfig(
        dataset=reader,
        start_from="random",
        model={"depth": 18, "height": 32, "width": 16, "clip_length": clip_length},
        batch={"people": 6, "samples": 5},
        schedule={"epochs": 1, "warmup_epochs": 0},
    )
    weights = reid_pipeline.train(recipe, folder, tmp_path / "model", "cpu", quiet=True)
    assert 0 < reid_pipeline.evaluate(folder, reader, weights, device="cpu", precision="fp32")["mAP"] <= 100


@pytest.mark.slow
def test_the_table_lists_every_file_and_no_users_text_gets_out_of_place(site, tmp_path):
    with open_store(site.folder, decide=True) as store:
        decisions.name(store, 1, "Zebedee")
    folder = write_dataset(site.folder, tmp_path / "set").folder
    rows, files = labels(folder), contents(folder)
    assert sorted(row["file"] for row in rows) == sorted(files.keys() - {"labels.csv"})
    assert {row["camera"]: row["camera_name"] for row in rows} == {"1": "'=SUM(A1)", "2": CAMERAS[1], "3": CAMERAS[2]}
    for row in rows:
        name = re.fullmatch(r"\w+/(\d{4})_c([1-6])s1_\d{6}_\d\d\.jpg", row["file"])
        assert int(name[1]) == int(row["person"]) > 0 and name[2] == row["camera"]
    assert not any(b"Zebedee" in data for data in files.values()) and folder.stat().st_mode & 0o077 == 0
    assert contents(write_dataset(site.folder, tmp_path / "again").folder) == files
    assert contents(write_dataset(site.folder, tmp_path / "other", seed=1).folder) != files


@pytest.mark.slow
def test_only_what_an_analyst_tied_together_is_confirmed(tmp_path):
    site = site_of(tmp_path, "abcde")
    with pytest.raises(ReidError, match="is confirmed"):
        write_dataset(site.folder, tmp_path / "none", confirmed_only=True)
    with open_store(site.folder, decide=True) as store:
        for person, pairs in {1: [(0, 1), (2, 3), (3, 4)], 2: [(0, 1)]}.items():
            seen = site.results.person(person).sightings
            for first, second in pairs:
                decisions.confirm(store, seen[first].tracklets[0], seen[second].tracklets[0])
    confirmed = {("1", "c"), ("1", "d"), ("1", "e"), ("2", "a"), ("2", "b")}
    written = write_dataset(site.folder, tmp_path / "all")
    rows = labels(written.folder)
    assert {(row["run_person"], row["camera_name"]) for row in rows if row["label"] == "confirmed"} == confirmed
    assert written.confirmed_images == 15 and {row["label"] for row in rows} == {"confirmed", "proposed"}
    rows = labels(write_dataset(site.folder, tmp_path / "sure", confirmed_only=True, test_share=0).folder)
    assert {(row["run_person"], row["camera_name"]) for row in rows} == confirmed


@pytest.mark.slow
def test_one_camera_can_be_given_as_text(site, tmp_path):
    assert write_dataset(site.folder, tmp_path / "one", test_share=0, cameras=CAMERAS[2]).cameras == [CAMERAS[2]]


@pytest.mark.slow
def test_a_possible_double_is_left_out_until_the_question_is_answered(site, tmp_path):
    set_possible_links(site.folder, {(1, 10): 0.3})
    written = write_dataset(site.folder, tmp_path / "open")
    assert written.doubles == 1 and len({"1", "10"} & {row["run_person"] for row in labels(written.folder)}) == 1
    with open_store(site.folder, decide=True) as store:
        decisions.reject(store, *(site.results.person(key).sightings[0].tracklets[0] for key in (1, 10)))
    written = write_dataset(site.folder, tmp_path / "answered")
    assert written.doubles == 0 and written.training_people + written.test_people == 10


@pytest.mark.slow
def test_a_long_shot_keeps_someone_out_of_training(site, tmp_path, monkeypatch):
    def sides(name):
        rows = labels(write_dataset(site.folder, tmp_path / name).folder)
        return [{int(row["run_person"]) for row in rows if row["file"].startswith(part)} for part in (TRAIN, QUERY)]

    def suspect(tested, others):
        first, *rest = (site.results.person(key).sightings[0].tracklets[0] for key in (tested, *others))
        monkeypatch.setattr(dataset, "find_long_shots", lambda _: [Question(first, key, 0.01, {}) for key in rest])

    train, test = sides("before")
    farthest = max(train, key=lambda key: abs(key - min(test)))  # Never seen with them.
    suspect(min(test), [farthest])
    assert sides("after") == [train - {farthest}, test]
    people = [LabelledPerson(key, []) for key in (1, 2, 3)]
    with pytest.raises(ReidError, match="too few people are left"):
        unlike_all(people[:2], people[2:], [(2, 3)])


@given(
    st.lists(st.integers(1, 3), min_size=2, max_size=20),
    st.sets(st.tuples(st.integers(1, 22), st.integers(1, 22)).filter(lambda pair: pair[0] != pair[1]), max_size=8),
    st.floats(0.1, 0.9),
)
def test_no_chain_of_questions_crosses_the_split(cameras_of, questions, share):
    people = [
        LabelledPerson(key, [LabelledTracklet(0, str(camera), False, False, 2) for camera in range(cameras)])
        for key, cameras in enumerate(cameras_of, 1)
    ]
    kept = without_doubles(people, questions)
    ids = {person.id for person in kept}
    assert not any(set(pair) <= ids for pair in questions)
    assert all(
        any(person.id in pair and set(pair) & ids for pair in questions) for person in people if person not in kept
    )
    try:
        train, test = split_people(kept, questions, share, 0)
    except ReidError:
        assert questions or len(kept) < 4 or sum(person.crosses_cameras for person in kept) < 2
        return
    reached = {person.id for person in test}
    for _ in questions:
        reached |= {key for pair in questions if set(pair) & reached for key in pair}
    assert not reached & {person.id for person in train} and len(train) + len(test) == len(kept)
    assert len(train) >= 2 and sum(person.crosses_cameras for person in test) >= 2


def test_one_camera_gives_only_a_training_set(site, tmp_path):
    with pytest.raises(ReidError, match="10, of whom 0 were seen by several cameras"):
        write_dataset(site.folder, tmp_path / "set", cameras=CAMERAS[2:])
    written = write_dataset(site.folder, tmp_path / "set", cameras=CAMERAS[2:], test_share=0, most_people=4)
    samples = open_dataset("market1501", written.folder).training_samples()
    assert {(each.person, each.camera) for each in samples} == {(person, 1) for person in range(1, 5)}


@pytest.mark.slow
def test_poor_crops_are_left_out(site, tmp_path):
    with open_store(site.folder, write=True) as store:
        store.db.execute(update(schema.crops).where(schema.crops.c.id % 3 == 0).values(quality=0.1))
    assert write_dataset(site.folder, tmp_path / "set").images == 60


def test_it_says_what_other_readers_would_refuse():
    assert list(foreign_limits(1501, 6, Path("/data/market1501/Market-1501-v15.09.15"))) == []
    cameras, people, path = foreign_limits(1502, 7, Path("/data/2026_c1"))
    assert "--camera" in cameras and "--most-people" in people and "2026_c1" in path


@pytest.mark.slow
def test_nothing_is_overwritten_half_written_or_logged_in_vain(site, tmp_path):
    (tmp_path / "file").write_text("mine")
    for taken in (tmp_path, tmp_path / "file", site.folder):
        with pytest.raises(ReidError, match="not overwritten"):
            write_dataset(site.folder, taken)
    (empty := tmp_path / "empty").mkdir()
    for options, message in (
        ({"test_share": float("nan")}, "test share"),
        ({"seed": -1}, "seed"),
        ({"most_people": 1}, "at least 2"),
        ({"most_people": 3}, "too few people"),
        ({"cameras": ["attic"]}, "attic"),
    ):
        with pytest.raises(ReidError, match=message):
            write_dataset(site.folder, empty, **options)
    with open_store(site.folder, write=True) as store:
        store.db.execute(update(schema.pictures).where(schema.pictures.c.crop == 50).values(jpeg=b"broken"))
    with pytest.raises(ReidError, match="damaged"):
        write_dataset(site.folder, empty)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "file", "run"] and not any(empty.iterdir())
    assert "dataset" not in [entry.get("format") for entry in audit.entries(site.folder)]


@pytest.mark.slow
def test_the_command_is_logged_and_erasing_reaches_only_inside_the_run(site, tmp_path, command):
    inside, outside = site.folder / "exports/set", tmp_path / "empty"
    outside.mkdir()
    for folder in (inside, outside):
        status, out, _ = command("dataset", site.folder, "--to", folder)
        assert status == 0 and "0 confirmed, 90 proposed" in out
        assert audit.entries(site.folder)[-1]["people"] == list(range(1, 11))
    theirs = {row["file"] for row in labels(inside) if row["run_person"] == "3"} | {"labels.csv"}
    (inside / "notes.txt").write_text("mine")
    erased = reid_pipeline.erase(site.folder, person=3)
    assert {inside / name for name in theirs} <= set(erased.removed_files) and (inside / "notes.txt").exists()
    assert set(erased.kept_files) == {outside / name for name in theirs}
    assert "3" in {row["run_person"] for row in labels(outside)}


@pytest.mark.slow
def test_a_query_without_its_tracklet_is_refused(site, tmp_path):
    folder = write_dataset(site.folder, tmp_path / "set").folder
    next((folder / "query").iterdir()).rename(folder / "query/0009_c1s1_999999_00.jpg")
    with pytest.raises(ReidError, match="0009_c1s1_999999 is not among"):
        open_dataset("tracklets", folder).trials()
