"""Erasing removes the files that we wrote and that show what was erased, and no others."""

import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reid_pipeline
from reid_pipeline.gallery import erasing
from reid_pipeline.gallery.replacing import replace_tracklets
from reid_pipeline.gallery.shown import Shown
from reid_pipeline.gallery.store import open_store
from reid_pipeline.reports.outputs import exporting
from tests.gallery.erasing_scenes import PAIR, analyse
from tests.gallery.made_up import MadeUp
from tests.staging import write_video


@pytest.fixture
def site(tmp_path):
    """Person 1 is seen from 09:00:00 to 09:00:04, and person 2 a minute later."""
    site = MadeUp(tmp_path / "run")
    site.see("a", "early", site.look(), 0)
    site.see("a", "late", site.look(), 60)
    site.stored = site.tracklets["a"]
    site.link()
    return site


def case_report(site, person, path=None):
    path = path or site.folder / f"exports/person-{person}.html"
    reid_pipeline.export(site.folder, "case", path, person=person)
    return path


@pytest.mark.slow
def test_erasing_nothing_removes_nothing(site):
    report = case_report(site, 1)
    assert reid_pipeline.erase(site.folder, before="2001-01-01 00:00+00:00") == erasing.Erased(0, None)
    assert report.exists()


@pytest.mark.slow
@pytest.mark.parametrize("what", [("--person", 1), ("--before", "2026-01-05 09:00:30+00:00")], ids=str)
def test_renamed_and_copied_exports_are_found_and_listed_and_the_rest_stay(site, command, tmp_path, what):
    run = site.folder
    renamed, other = case_report(site, 1).rename(run / "exports/for the police.bak"), case_report(site, 2)
    (run / "old").mkdir()
    copies = [shutil.copy(renamed, run / "old/a"), shutil.copy(run / "report.html", run / "old/b")]
    (mine := run / "exports/person-1.html").write_text("My own notes, under a name that an export once had.")
    elsewhere = case_report(site, 1, tmp_path / "handed over.html")
    status, out, _ = command("erase", run, *what)
    assert status == 0 and not any(path.exists() for path in (renamed, *copies))
    assert all(path.exists() for path in (other, mine, elsewhere, run / "report.html"))
    assert [line for line in out.splitlines() if "Removed" in line] == [f"Removed {x}" for x in (renamed, *copies)]
    assert any(line.startswith("Not removed") and line.endswith(str(elsewhere)) for line in out.splitlines())


@pytest.mark.slow
def test_a_folder_that_once_held_a_data_set_keeps_the_users_files(tmp_path):
    site = MadeUp(tmp_path / "run")
    site.crowd("ab")
    site.link()
    folder = reid_pipeline.write_dataset(site.folder, site.folder / "work").folder
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "labels.csv").write_text("mine")
    assert not reid_pipeline.erase(site.folder, camera="a").removed_files
    assert (folder / "labels.csv").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize(("found_again", "what"), [(True, {"person": 1}), (False, {"camera": "a"})])
def test_an_export_is_found_after_its_tracklets_were_replaced(site, found_again, what):
    report = case_report(site, 1)
    for _ in range(2):
        with open_store(site.folder, write=True) as store:
            replace_tracklets(store, site.results.recordings[0].id, 0, site.stored[not found_again :])
    assert reid_pipeline.erase(site.folder, **what).removed_files == (report,)


@pytest.mark.slow
def test_a_video_goes_only_if_it_shows_the_erased_time(stand_ins, tmp_path):
    write_video(tmp_path / "door/a.mp4", PAIR)
    analyse(tmp_path, start="2026-03-14 09:00:00+00:00")
    removed = []
    for before in ("00.2", "00.2", "00.3"):  # Nobody is in view yet.
        reid_pipeline.export(tmp_path / "run", "video")
        removed.append(len(reid_pipeline.erase(tmp_path / "run", before=f"2026-03-14 09:00:{before}Z").removed_files))
    assert removed == [1, 0, 1]


def test_an_export_whose_subject_is_erased_meanwhile_never_appears(site, monkeypatch):
    monkeypatch.setattr(erasing, "LONGEST_WAIT_S", 0)
    targets = {person: site.folder / f"{person}.json" for person in (1, 2)}
    with open_store(site.folder) as store, exporting(store, targets[2], "json", 2) as bystander:
        bystander.write_text("2")
        with pytest.raises(reid_pipeline.ReidError, match="erased"), exporting(store, targets[1], "json", 1) as draft:
            draft.write_text("1")
            assert reid_pipeline.erase(site.folder, person=1).still_in_log
    assert [path.exists() for path in targets.values()] == [False, True] and not list(site.folder.rglob(".partial-*"))


@pytest.mark.slow
def test_the_draft_of_a_killed_export_is_removed_by_the_next_command(site, tmp_path):
    killed = (
        "import os, sys, pathlib, reid_pipeline.reports.export as export, reid_pipeline;"
        "export.write_json = lambda _, path: (path.write_text('half'), os._exit(9));"
        "reid_pipeline.export(sys.argv[1], 'json', sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", killed, site.folder, tmp_path / "out/a.json"]).returncode == 9
    assert len(list(tmp_path.rglob(".partial-*"))) == 1
    reid_pipeline.export(site.folder, "csv")
    assert not list(tmp_path.rglob(".partial-*"))


def test_opening_a_copy_of_the_run_spares_an_export_that_the_original_is_writing(site, tmp_path):
    with open_store(site.folder) as store, exporting(store, tmp_path / "a.json", "json", 1) as draft:
        draft.write_text("1")
        reid_pipeline.export(shutil.copytree(site.folder, tmp_path / "copy"), "csv")
    assert (tmp_path / "a.json").read_text() == "1"


def test_erasing_removes_the_drafts_of_earlier_releases(site):
    for name in (".partial-ab_12345", ".partial-results"):
        (site.folder / name).mkdir()
    reid_pipeline.erase(site.folder, person=1)
    assert [path.name for path in site.folder.glob(".partial-*")] == [".partial-results"]


@given(st.sets(st.integers(1, 30)), st.sets(st.integers(1, 30)))
def test_runs_of_ids_behave_as_sets(first, second):
    one, other = Shown.of(first), Shown.of(second)
    assert one.test()(other) == bool(first & second) and (one | other).ids == sorted(first | second)
