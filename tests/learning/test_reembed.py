import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest
from sqlalchemy import Engine, event

import reid_pipeline
from reid_pipeline import ReidError
from reid_pipeline.gallery import audit, decisions, next_embeddings
from reid_pipeline.gallery.store import open_store
from reid_pipeline.pipeline import reembed
from reid_pipeline.review.served_run import ServedRun
from reid_pipeline.review.server import serving
from reid_pipeline.search import index
from reid_pipeline.search.searcher import Searcher
from tests.gallery.made_up import MadeUp
from tests.learning.moving import WideEmbedder, use_two_embedders, write_weights
from tests.staging import OUTFITS, walk, write_video

ROOT = Path(__file__).parents[2]
# Kills a move at each of its statements in turn. Forking saves starting Python as often.
KILL_EVERYWHERE = """
import itertools, os, shutil, signal, sys
from sqlalchemy import Engine, event
from tests.learning.moving import use_two_embedders
import reid_pipeline
from reid_pipeline.pipeline import reembed
from reid_pipeline.search import index

use_two_embedders()
reembed.TRACKLETS_AT_ONCE, index.LEAST_SAVED = 2, 1
run, weights, out = sys.argv[1:]
reid_pipeline.reembed(shutil.copytree(run, f"{out}/whole"), weights)
for last in itertools.count(1):
    copy = shutil.copytree(run, f"{out}/killed{last}")
    if not os.fork():
        writes = itertools.count(1)
        def count(connection, cursor, statement, *_):
            if not statement.startswith(("SELECT", "PRAGMA")) and next(writes) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        event.listen(Engine, "after_cursor_execute", count)
        reid_pipeline.reembed(copy, weights)
        os._exit(0)
    if os.waitstatus_to_exitcode(os.wait()[1]) != -signal.SIGKILL:
        break
"""


@pytest.fixture
def weights(tmp_path, monkeypatch):
    use_two_embedders(monkeypatch.setattr)
    monkeypatch.setattr(reembed, "TRACKLETS_AT_ONCE", 2)
    return write_weights(tmp_path / "wide.safetensors")


@pytest.fixture
def run(weights, two_cameras, tmp_path):
    """Ann is person 1, and person 2's second sighting was split off as person 4."""
    finished = reid_pipeline.run(two_cameras, out=tmp_path / "run")
    with open_store(finished.folder, decide=True) as store:
        decisions.name(store, 1, "Ann")
        decisions.split(store, finished.results.people[1].sightings[1].tracklets[0])
    reid_pipeline.link(finished.folder)
    return finished.folder


def query(run, sql):
    with closing(sqlite3.connect(run / "gallery.db")) as database:
        return database.execute(sql).fetchall()


def contents(run):
    """All that a move may change, and what it must not."""
    tables = ("embeddings", "members", "links", "people", "decisions", "sightings", "tracklets", "pictures")
    facts = query(run, "SELECT * FROM facts WHERE name != 'next_embedder' ORDER BY name")
    return [facts, *(query(run, f"SELECT * FROM {table}") for table in tables)]


def layout(run):
    tables = sorted(name for (name,) in query(run, "SELECT name FROM sqlite_master"))
    return tables, query(run, "PRAGMA table_info(embeddings)"), query(run, "PRAGMA foreign_key_list(embeddings)")


def widths(run):
    return {width for (width,) in query(run, "SELECT length(mean) / 2 FROM embeddings")}


def people(run):
    results = reid_pipeline.export(run, "json", run.parent / "people.json")
    return [(each.id, each.name, [seen.tracklets for seen in each.sightings]) for each in results.people]


def crop(outfit):
    return np.array(OUTFITS[outfit], np.uint8)[:, None].repeat(32, 0).repeat(24, 1)


def during(monkeypatch, owner, name, action, call=1):
    """Does `action` once, just after that call of a function."""
    original, calls = getattr(owner, name), []

    def wrapped(*arguments):
        result = original(*arguments)
        calls.append(None)
        if len(calls) == call:
            action()
        return result

    monkeypatch.setattr(owner, name, wrapped)


def interrupt_move(run, weights):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        during(patch, next_embeddings, "add", lambda: signal.raise_signal(signal.SIGINT))
        reid_pipeline.reembed(run, weights)


def test_a_move_keeps_ids_names_decisions_and_the_format(run, weights, command):
    before, tables = people(run), layout(run)
    assert [(key, name) for key, name, _ in before] == [(1, "Ann"), (2, None), (3, None), (4, None)]
    status, out, _ = command("reembed", run, "--embedder", weights)
    assert status == 0 and "Embedder: wide.safetensors" in out and "People: 4" in out
    assert (people(run), layout(run), widths(run)) == (before, tables, {WideEmbedder.WIDTH})
    assert "wide.safetensors" in (run / "report.html").read_text()
    [entry] = [entry for entry in audit.entries(run) if entry["action"] == "reembed"]
    assert (entry["former"], entry["embedder"]) == ("0", "wide")


def test_it_embeds_as_a_run_does_with_each_crops_camera(run, weights, two_cameras, tmp_path):
    def means(folder):
        joined = "embeddings JOIN tracklets t ON t.id = tracklet JOIN recordings r ON r.id = recording"
        rows = query(folder, f"SELECT mean FROM {joined} ORDER BY camera, number")
        return np.array([np.frombuffer(mean, "<f2") for (mean,) in rows], float)

    reid_pipeline.reembed(run, weights)
    fresh = means(reid_pipeline.run(two_cameras, out=tmp_path / "fresh", embedder=weights).folder)
    assert means(run) == pytest.approx(fresh, abs=0.05)
    assert (means(run)[:, -1] > 0).tolist() == [False, False, False, True, True]


def test_links_come_from_the_new_embeddings(weights, tmp_path):
    site = MadeUp(tmp_path / "made up")
    site.crowd(["a", "b"])
    site.link()
    before = query(site.folder, "SELECT * FROM links")
    reid_pipeline.reembed(site.folder, weights)
    moved = query(site.folder, "SELECT * FROM links")
    reid_pipeline.link(site.folder)
    assert before != moved == query(site.folder, "SELECT * FROM links")


@pytest.mark.slow
def test_a_kill_at_any_write_leaves_the_old_gallery_or_the_new(run, weights, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "LEAST_SAVED", 1)
    reid_pipeline.link(run)
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "-c", KILL_EVERYWHERE, run, weights, tmp_path], cwd=ROOT, env=environment, check=True
    )
    old, new = contents(run), contents(tmp_path / "whole")
    outcomes = []
    for killed in tmp_path.glob("killed*"):
        outcomes.append([old, new].index(contents(killed)))
        assert Searcher(killed).by_crops([crop(0)])[0].person == 1
        reid_pipeline.reembed(killed, weights)
        assert (contents(killed), layout(killed)) == (new, layout(run))
    assert outcomes.count(0) > 10 and outcomes.count(1) > 3


def test_after_ctrl_c_the_same_command_embeds_only_the_rest(run, weights, command, monkeypatch):
    before, crops, given = contents(run), len(query(run, "SELECT id FROM crops")), []
    during(monkeypatch, next_embeddings, "add", lambda: signal.raise_signal(signal.SIGINT))
    embed = reembed.embed_crops
    monkeypatch.setattr(reembed, "embed_crops", lambda seen, embedder: (given.extend(seen), embed(seen, embedder)))
    status, _, errors = command("reembed", run, "--embedder", weights)
    assert status == 130 and "same command" in errors and contents(run) == before
    assert command("reembed", run, "--embedder", weights)[0] == 0
    assert sum(len(tracklet.crops) for _, tracklet in given) == crops and widths(run) == {WideEmbedder.WIDTH}


def test_an_interrupted_move_follows_erasing_and_new_footage(run, weights, tmp_path):
    interrupt_move(run, weights)
    reid_pipeline.erase(run, camera="door")
    reid_pipeline.erase(run, camera="hall")
    assert not query(run, "SELECT * FROM next_embeddings")
    write_video(tmp_path / "more/yard.mp4", walk([(3, 0, 0.0)], 4))
    reid_pipeline.run(tmp_path / "more", out=run, add=True)
    assert len(reid_pipeline.reembed(run, weights).results.people) == 1 and widths(run) == {WideEmbedder.WIDTH}


def test_other_weights_take_nothing_from_an_interrupted_move(run, weights, monkeypatch):
    interrupt_move(run, weights)
    monkeypatch.setattr(WideEmbedder, "WIDTH", 17)
    monkeypatch.setattr(next_embeddings, "DELETED_AT_ONCE", 2)
    reid_pipeline.reembed(run, write_weights(weights, "narrower"))
    assert widths(run) == {17} and len(query(run, "SELECT * FROM embeddings")) == 5


@pytest.mark.slow
def test_a_disk_that_fills_is_one_line_and_loses_nothing(run, weights):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    before = contents(run)
    script = "from tests.learning.moving import *; use_two_embedders(); import reid_pipeline.cli as c; c.main()"
    arguments = [sys.executable, "-B", "-c", script, "reembed", run, "--embedder", weights]
    failed = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, preexec_fn=limit_files)
    assert failed.returncode == 1 and failed.stderr.count("\n") == 1 and "disk" in failed.stderr
    assert contents(run) == before
    reid_pipeline.reembed(run, weights)
    assert widths(run) == {WideEmbedder.WIDTH}


def test_a_move_that_cannot_fit_is_refused_at_once(run, weights, monkeypatch):
    usage = shutil.disk_usage(run)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(WideEmbedder, "WIDTH", 8001)
    with pytest.raises(ReidError, match="MB beside the old ones"):
        reid_pipeline.reembed(run, weights)
    assert not query(run, "SELECT * FROM next_embeddings")


@pytest.mark.slow
def test_readers_see_the_old_gallery_or_the_new_at_every_statement(run, weights):
    seen = []

    def look(*_):
        seen.append(contents(run))

    old = contents(run)
    event.listen(Engine, "after_cursor_execute", look)
    try:
        with open_store(run) as early:
            reid_pipeline.reembed(run, weights)
            assert early.db.exec_driver_sql("SELECT * FROM embeddings").all() == old[1]
    finally:
        event.remove(Engine, "after_cursor_execute", look)
    new = contents(run)
    assert old != new and seen == [old] * seen.count(old) + [new] * seen.count(new)


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["embed_crops", "form_opinion"])
def test_a_decision_during_a_move_neither_waits_nor_is_lost(run, weights, monkeypatch, stage):
    def decide():  # In the move's own thread, so that any wait would end in an error.
        with open_store(run, decide=True) as store:
            decisions.merge(store, 3, 4)
            decisions.name(store, 3, "Bo")

    during(monkeypatch, reembed, stage, decide)
    moved = reid_pipeline.reembed(run, weights).results.people
    assert [(each.id, each.name, len(each.sightings)) for each in moved] == [(1, "Ann", 2), (2, None, 1), (3, "Bo", 2)]


@pytest.mark.slow
@pytest.mark.parametrize("least_saved", [1, 1000])
def test_an_open_searcher_follows_the_move(run, weights, monkeypatch, least_saved):
    monkeypatch.setattr(index, "LEAST_SAVED", least_saved)
    searcher = Searcher(run, embedder="default")
    assert searcher.by_crops([crop(2)])[0].person == 3
    reid_pipeline.reembed(run, weights)
    assert (run / "index").exists() == (least_saved == 1)
    assert searcher.by_crops([crop(2)]) == Searcher(run).by_crops([crop(2)])
    assert searcher.by_crops([crop(0)])[0].person == 1
    with pytest.raises(ReidError, match="numbers, not 8"):
        searcher.by_embeddings(np.ones((1, 8)))


def test_a_search_that_a_move_overtakes_is_embedded_again(run, weights, monkeypatch):
    during(monkeypatch, sys.modules[Searcher.__module__], "embed_person", lambda: reid_pipeline.reembed(run, weights))
    assert Searcher(run).by_crops([crop(2)])[0].person == 3 and widths(run) == {WideEmbedder.WIDTH}


@pytest.mark.slow
def test_an_open_review_page_follows_the_move(run, weights):
    with serving(ServedRun(run)) as address, httpx.Client(base_url=address, trust_env=False, timeout=120) as page:

        def best_match():
            return page.get("api/search", params={"photo": photo}).json()["matches"][0]["name"]

        photo = page.post("api/photos", content=cv2.imencode(".png", crop(0)[..., ::-1])[1].tobytes()).json()["photo"]
        assert best_match() == "Ann"
        reid_pipeline.reembed(run, weights)
        assert best_match() == "Ann"


def test_beside_another_writer_it_says_what_to_do(run, weights):
    with open_store(run, write=True), pytest.raises(ReidError, match="If it is a live run, stop it"):
        reid_pipeline.reembed(run, weights)


def test_a_damaged_crop_is_named_and_changes_nothing(run, weights):
    with open_store(run, write=True) as store:
        store.db.exec_driver_sql("UPDATE pictures SET jpeg = x'00' WHERE crop = (SELECT max(id) FROM crops)")
    before = contents(run)
    with pytest.raises(ReidError, match="tracklet 5 is damaged"):
        reid_pipeline.reembed(run, weights)
    assert contents(run) == before


@pytest.mark.parametrize(("options", "cause"), [([], "none.safetensors"), (["--device", "gpu"], "device: should be")])
def test_bad_input_gives_one_line(stand_ins, two_cameras, command, tmp_path, options, cause):
    run = reid_pipeline.run(two_cameras, out=tmp_path / "run").folder
    before = contents(run)
    status, _, errors = command("reembed", run, "--embedder", "none.safetensors", *options)
    assert status == 1 and cause in errors and "\n" not in errors and contents(run) == before


def test_a_run_with_nobody_in_it_can_move(weights, tmp_path):
    write_video(tmp_path / "site/a.mp4", walk([], 1))
    run = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").folder
    assert reid_pipeline.reembed(run, weights, progress=True).results.models["embedder"]["fingerprint"] == "wide"


def test_named_people_who_now_look_alike_are_only_proposed_as_one(weights, two_cameras, tmp_path, monkeypatch, command):
    def strangers(self, crops, *_):
        return rng.normal(size=(1, 8)).repeat(len(crops), 0)

    rng = np.random.default_rng(0)
    with monkeypatch.context() as patch:
        patch.setattr("tests.staging.ColourEmbedder.embed", strangers)
        finished = reid_pipeline.run(two_cameras, out=tmp_path / "run")
    with open_store(finished.folder, decide=True) as store:
        for person in finished.results.people:
            decisions.name(store, person.id, f"guest {person.id}")
    before = people(finished.folder)
    assert command("reembed", finished.folder, "--embedder", weights)[0] == 0
    assert people(finished.folder) == before
    assert any(not link.confident for link in reid_pipeline.link(finished.folder).results.links)


@pytest.mark.slow
def test_memory_while_embedding_does_not_grow_with_the_gallery(weights, tmp_path, monkeypatch):
    monkeypatch.setattr(reembed, "TRACKLETS_AT_ONCE", 16)
    monkeypatch.setattr(WideEmbedder, "WIDTH", 4097)
    embedder, peaks = WideEmbedder(weights), []
    for count in (20, 200):
        site = MadeUp(tmp_path / str(count))
        site.crowd(["a", "b"], count)
        site.link()
        with open_store(site.folder, write=True) as store:
            tracemalloc.start()
            reembed._embed_all(store, embedder, False)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_later_commands_take_the_gallerys_weights_from_anywhere(run, weights, two_cameras, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reid_pipeline.reembed("run", weights.name)
    monkeypatch.chdir(two_cameras)
    for _ in range(2):
        assert reid_pipeline.run(two_cameras, out=run).results.models["embedder"]["fingerprint"] == "wide"
        assert Searcher(run).by_crops([crop(0)])[0].person == 1


def test_weights_that_moved_or_changed_are_named(run, weights, two_cameras, tmp_path):
    reid_pipeline.reembed(run, weights)
    vectors, elsewhere = query(run, "SELECT * FROM embeddings"), weights.rename(tmp_path / "elsewhere.safetensors")
    with pytest.raises(ReidError, match=r"no longer at .*wide.safetensors: say where it is with --embedder"):
        reid_pipeline.run(two_cameras, out=run)
    with pytest.raises(ReidError, match="has changed since"):
        write_weights(weights, "trained again")
        reid_pipeline.run(two_cameras, out=run)
    reid_pipeline.reembed(run, elsewhere)
    assert reid_pipeline.run(two_cameras, out=run).results.people and query(run, "SELECT * FROM embeddings") == vectors


def test_the_former_embedder_is_refused_and_starts_no_second_run(weights, two_cameras, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    cameras = {"cameras": [{"id": "door", "source": str(two_cameras / "door.mp4")}]}
    (tmp_path / "cams.yaml").write_text(json.dumps(cameras | {"analysis": {"embedder": "default"}}))
    reid_pipeline.reembed(reid_pipeline.run(cameras="cams.yaml").folder, weights)
    status, _, errors = command("run", "--cameras", "cams.yaml")
    assert status == 1 and "was moved from colours to wide.safetensors" in errors
    (tmp_path / "cams.yaml").write_text(json.dumps(cameras))
    assert command("run", "--cameras", "cams.yaml")[0] == 0
    assert [folder.name for folder in (tmp_path / "runs").iterdir()] == ["cams"]


@pytest.mark.slow
def test_each_command_carries_on_its_own_default_folder(weights, two_cameras, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert reid_pipeline.run(two_cameras, embedder=weights).folder.name == "site"
    assert reid_pipeline.run(two_cameras).folder.name == "site"
    reid_pipeline.run(two_cameras, out="runs/site-2")
    assert [reid_pipeline.run(two_cameras, embedder=each).folder.name for each in (None, weights)] == ["site-2", "site"]
