"""Retention cannot be lifted or blocked by accident."""

import os
import time
from pathlib import Path

import httpx
import pytest

import reid_pipeline
from reid_pipeline.gallery import audit, decisions, index_files, retention
from reid_pipeline.gallery.crops import read_jpeg
from reid_pipeline.gallery.leftovers import has_leftovers
from reid_pipeline.gallery.lost_places import lost_in
from reid_pipeline.gallery.store import open_store
from reid_pipeline.gallery.without_expired import read_run
from reid_pipeline.pipeline import reembed
from reid_pipeline.review.served_run import ServedRun
from reid_pipeline.review.server import serving
from reid_pipeline.search import index
from reid_pipeline.search.searcher import Searcher
from tests.gallery.erasing_scenes import PAIR, analyse, results_of, stored_outfits
from tests.learning.moving import use_two_embedders, write_weights
from tests.staging import walk, write_video

pytestmark = pytest.mark.slow

TWO_DAYS = {"retention": "2 days"}


@pytest.fixture
def wait(monkeypatch):
    def move_clock(hours):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 3600 * hours)

    return move_clock


@pytest.fixture
def run(stand_ins, tmp_path):
    write_video(tmp_path / "door/a.mp4", PAIR)
    analyse(tmp_path, TWO_DAYS)
    return tmp_path / "run"


@pytest.mark.parametrize(("line", "people"), [("", 0), ("retention:", 0), ("retention: Forever", 2)])
@pytest.mark.parametrize("apply", [lambda run, file: reid_pipeline.link(run, cameras=file), None], ids=["link", "run"])
def test_only_the_word_forever_lifts_it(run, tmp_path, wait, line, people, apply):
    (cameras := tmp_path / "cams.yaml").write_text(f"cameras: [{{id: door, source: door}}]\n{line}\n")
    apply(run, cameras) if apply else reid_pipeline.run(cameras=cameras, out=run)
    wait(49)
    assert len(reid_pipeline.link(run).results.people) == people


@pytest.mark.parametrize(
    "words",
    [
        "export RUN --format json",
        "search RUN --person 1",
        "dataset RUN --to OUT",
        "adapt RUN --to OUT.safetensors",
        "erase RUN --person 1",
    ],
)
def test_expired_people_reach_no_command(run, tmp_path, wait, command, words):
    wait(49)
    status, _, _ = command(*(x.replace("RUN", str(run)).replace("OUT", str(tmp_path / "o")) for x in words.split()))
    assert status == (0 if "export" in words else 1) and not stored_outfits(run)
    assert "data:image/jpeg" not in (run / "report.html").read_text()
    assert [each["tracklets"] for each in audit.entries(run) if each["action"] == "expire"] == [2]


def test_a_read_only_run_is_shown_without_what_has_expired(run, tmp_path, wait, monkeypatch):
    monkeypatch.setattr(index, "LEAST_SAVED", 1)
    decisions.name(run, 1, "Ada")
    wait(24)
    write_video(tmp_path / "door/b.mp4", walk([(2, 0, 0.4)], 5))
    analyse(tmp_path, channel="*")
    stored = (run / "gallery.db").read_bytes()
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(run) and access(path, mode))
    monkeypatch.setattr(audit, "_own_log", lambda _: tmp_path / "audit.jsonl")
    assert len(reid_pipeline.export(run, "json", tmp_path / "people.json").people) == 3
    wait(25)
    results = reid_pipeline.export(run, "html", tmp_path / "people.html")
    assert [each.id for each in results.people] == [3] and "erased" in results.gaps[0].cause
    assert "Ada" not in (tmp_path / "people.html").read_text()
    assert [hit.person for hit in Searcher(run).by_tracklets(results.people[0].tracklets)] == [3]
    with serving(ServedRun(run)) as address, httpx.Client(base_url=address, trust_env=False) as client:
        pages = [client.get(page, follow_redirects=True) for page in ("", "queue", "decisions")]
    assert all(page.status_code == 200 and "Ada" not in page.text for page in pages)
    with read_run(run) as store:
        assert read_jpeg(store, 1) is None
    assert (run / "gallery.db").read_bytes() == stored


def test_places_that_a_narrower_view_has_lost_expire_too(run, tmp_path, wait):
    reid_pipeline.export(run, "case", person=1)
    assert not analyse(tmp_path, crop=[0, 0, 50, 160]).people
    wait(49)
    reid_pipeline.export(run, "csv", tmp_path / "people.csv")
    with open_store(run) as store:
        assert not lost_in(store, [1]) and not list((run / "exports").iterdir())


def test_expiry_during_a_move_to_other_weights_does_not_end_the_move(tmp_path, wait, monkeypatch):
    use_two_embedders(monkeypatch.setattr)
    write_video(tmp_path / "door/a.mp4", PAIR)
    analyse(tmp_path, TWO_DAYS)
    wait(24)
    write_video(tmp_path / "door/b.mp4", walk([(2, 0, 0.4)], 5))
    analyse(tmp_path, channel="*")
    embed_crops = reembed.embed_crops

    def export_meanwhile(*arguments):
        wait(25)
        reid_pipeline.export(tmp_path / "run", "csv")
        embed_crops(*arguments)

    monkeypatch.setattr(reembed, "embed_crops", export_meanwhile)
    moved = reid_pipeline.reembed(tmp_path / "run", write_weights(tmp_path / "wide.safetensors"))
    assert [each.id for each in moved.results.people] == [3]


def test_routine_expiry_leaves_the_case_reports_of_others(run, tmp_path, wait):
    wait(24)
    write_video(tmp_path / "door/b.mp4", walk([(2, 0, 0.4)], 5))
    analyse(tmp_path, channel="*")
    for person in (1, 3):
        reid_pipeline.export(run, "case", person=person)
    wait(25)
    reid_pipeline.link(run)
    assert [path.name for path in (run / "exports").iterdir()] == ["person-3.html"]


def test_neither_growing_nor_analysing_again_extends_it(stand_ins, tmp_path, wait):
    path = write_video(tmp_path / "door/a.ts", walk([(0, 0, 0.4), (1, 1, 7.4)], 12))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    analyse(tmp_path, TWO_DAYS)
    wait(24)
    path.write_bytes(whole)
    assert len(analyse(tmp_path).people) == 2
    wait(12)
    analyse(tmp_path, aspect=1.5)
    wait(13)
    analyse(tmp_path)
    assert stored_outfits(tmp_path / "run") == {1}
    wait(24)
    assert not analyse(tmp_path).people


@pytest.mark.parametrize("damage", [b'{"time": "2026-03', b"\0\0\xff\xfe", b"7\n", None], ids=repr)
def test_a_damaged_or_unwritable_audit_log_stops_neither_erasing_nor_expiry(run, wait, damage):
    log = run / audit.AUDIT_LOG
    log.mkdir() if damage is None else log.write_bytes(damage)
    assert reid_pipeline.erase(run, person=1).tracklets == 1
    wait(49)
    assert not reid_pipeline.link(run).results.people
    assert [each["action"] for each in audit.entries(run)] == ([] if damage is None else ["erase", "expire"])


def test_expiry_neither_waits_nor_fails_during_a_long_export_and_is_finished_after_it(run, wait, monkeypatch):
    monkeypatch.setattr(index_files, "QUIET_WAIT_S", 0)
    wait(49)
    with open_store(run, write=True) as live_run:
        live_run.commit()
        with open_store(run) as export, index_files.index_lock(run):
            assert export.fact("site")
            retention.expire(live_run)
            assert has_leftovers(live_run) and not results_of(run).people
        with open_store(run) as export:
            assert export.fact("site")
            retention.expire(live_run)
            assert has_leftovers(live_run) and not (run / "report.html").exists()
        retention.expire(live_run)
        assert not has_leftovers(live_run)
        assert not any(b"JFIF" in path.read_bytes() for path in run.glob("gallery.db*"))
