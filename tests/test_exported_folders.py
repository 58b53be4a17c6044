"""From a recorder's folder to people, gaps and reports."""

import json
import shutil
import socket
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reid_pipeline
from reid_pipeline.config.settings import Site
from reid_pipeline.config.yaml_file import load_config
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.store import open_store
from reid_pipeline.linking.consecutive_files import carried_on
from reid_pipeline.video.discovery import find_recordings, site_from_folder
from tests.staging import walk, write_video


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Twins cross the seam between D01's first two files. Its third comes after a pause."""
    folder, twins = tmp_path_factory.mktemp("export") / "site", walk([(0, 0, 0.0), (0, 1, 0.6)], 6, crossing_s=5)
    write_video(folder / "D01_20260314093000.mp4", twins[:30])
    write_video(folder / "D01_20260314093003.mp4", twins[30:])
    write_video(folder / "D01_20260314093100.mp4", walk([(1, 0, 0.0)], 4))
    write_video(folder / "D02_20260314093030.mp4", walk([(2, 0, 0.0)], 4))
    return folder


def test_tracks_cross_seams_and_pauses_are_not_recorded(stand_ins, command, export, tmp_path):
    assert command("run", export, "--out", tmp_path)[0] == 0
    reid_pipeline.export(tmp_path, "json", tmp_path / "out.json")
    document = json.loads((tmp_path / "out.json").read_text())
    assert sorted(len(person["sightings"]) for person in document["people"]) == [1, 1, 2, 2]
    [gap] = document["gaps"]
    # No zone was given, so none is claimed.
    assert (gap["start"], gap["end"]) == ("2026-03-14T09:30:06.000", "2026-03-14T09:31:00.000")
    assert gap["kind"] == "not recorded" and document["complete"]
    assert "unknown zone" in document["recordings"][0]["clock"]
    assert "unknown zone" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("names", "people"), [(("1", "2"), 2), (("1", "3"), 4)])
def test_segments_with_no_clock_join_if_numbered_in_turn(stand_ins, export, tmp_path, names, people):
    (tmp_path / "site/a").mkdir(parents=True)
    for name, video in zip(names, sorted(export.iterdir()), strict=False):
        shutil.copy(video, tmp_path / f"site/a/part{name}.mp4")
    assert len(reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results.people) == people


def test_numbered_clips_are_not_laid_end_to_end_unless_people_carry_on(stand_ins, tmp_path):
    for number in (1, 2):
        write_video(tmp_path / f"site/a/{number}.mp4", walk([(number, 0, 0.0)], 3))
    with open_store(reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").folder) as store:
        assert carried_on(read_observations(store)) == set()


def test_local_times_are_not_compared_with_utc(stand_ins, export, tmp_path):
    shutil.copytree(export, tmp_path / "site")
    shutil.copy(export / "D02_20260314093030.mp4", tmp_path / "site/drive.20260314_083030Z.mp4")
    finished = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run")
    assert len(finished.results.people) == 4 and "not all on one known clock" in finished.report.read_text()


def test_a_broken_file_is_not_also_called_not_recorded(stand_ins, export, tmp_path):
    shutil.copytree(export, tmp_path / "site")
    (tmp_path / "site/D01_20260314093003.mp4").write_text("junk")
    results = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results
    assert [gap.kind for gap in results.gaps] == ["could not be decoded"] and not results.complete


def test_from_and_until_use_the_corrected_clock(stand_ins, command, export, tmp_path):
    cameras = [{"id": name, "source": str(export), "channel": name, "clock_offset_s": 60} for name in ("D01", "D02")]
    (tmp_path / "c.yaml").write_text(json.dumps({"timezone": "Europe/Zurich", "cameras": cameras}))
    limits = ("--from", "2026-03-14 09:31:31", "--until", "2026-03-14 09:32:02")
    for _ in range(2):
        assert command("run", "--cameras", tmp_path / "c.yaml", "--out", tmp_path / "run", *limits)[0] == 0
    results = reid_pipeline.link(tmp_path / "run").results
    seen = [f"{s.start:%M:%S%z} {s.end:%M:%S}" for person in results.people for s in person.sightings]
    assert sorted(seen) == ["31:31+0100 31:33", "32:00+0100 32:01"] and stand_ins.images_seen == 25
    assert [gap.kind for gap in results.gaps] == ["skipped on request"] * 2


@pytest.mark.parametrize(("limit", "cause"), [("2026-03-14 09:30", "no recording's clock"), ("1h", "no footage lies")])
def test_a_limit_that_cannot_apply_is_refused(command, two_cameras, tmp_path, limit, cause):
    status, _, errors = command("run", two_cameras, "--out", tmp_path / "run", "--from", limit)
    assert status == 1 and cause in errors


def test_init_writes_what_run_would_find_and_overwrites_nothing(command, export, tmp_path):
    arguments = ("init", export, "--to", tmp_path / "cams.yaml", "--timezone", "Asia/Tokyo")
    assert command(*arguments)[0] == 0
    site = load_config(tmp_path / "cams.yaml", Site)
    assert site.cameras == site_from_folder(export).cameras
    assert find_recordings(site)[0].start.isoformat() == "2026-03-14T09:30:00+09:00"
    assert "not overwritten" in command(*arguments)[2]


@given(st.text("a1 #:'\"\\~*&!-é\n{", min_size=1, max_size=6))
def test_init_keeps_any_folder_name(tmp_path_factory, name):
    folder = tmp_path_factory.mktemp("names")
    (folder / name).mkdir()
    (folder / name / "a.mp4").touch()
    site = load_config(reid_pipeline.init(folder, folder / "cams.yaml"), Site)
    assert site.cameras == site_from_folder(folder).cameras


def test_check_shows_each_camera_and_names_bad_files(stand_ins, command, export, tmp_path):
    shutil.copytree(export, tmp_path / "site")
    (tmp_path / "site/<b>.mp4").touch()
    for _ in range(2):
        status, out, _ = command("check", tmp_path / "site", "--to", tmp_path / "check.html")
    assert status == 3 and "<b>.mp4: the file is empty" in out
    assert "3 recordings, 10 s" in out and "320x160, 10 frames a second" in out
    assert "2026-03-14 09:30:30, from the file's name" in out
    page = (tmp_path / "check.html").read_text()
    assert page.count("data:image/jpeg") == 2 and "<b>" not in page
    assert "exists" in command("check", export, "--to", tmp_path / "site/<b>.mp4")[2]


def test_check_names_a_live_camera_that_is_down_and_not_its_password(stand_ins, command, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (tmp_path / "c.yaml").write_text(
            f"cameras:\n- id: a\n  source: rtsp://u:zq9@127.0.0.1:{closed.getsockname()[1]}/a"
        )
        status, out, errors = command("check", "--cameras", tmp_path / "c.yaml", "--to", tmp_path / "c.html")
    assert status == 3 and "refused" in out and "zq9" not in out + errors + (tmp_path / "c.html").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_analysed_and_exported(stand_ins, export, tmp_path):
    (tmp_path / "site").mkdir()
    shutil.copy(export / "D02_20260314093030.mp4", tmp_path / "site/caf\udce9.mp4")
    reid_pipeline.run(tmp_path / "site", out=tmp_path / "run")
    assert [
        person.cameras for person in reid_pipeline.export(tmp_path / "run", "json", tmp_path / "a.json").people
    ] == [["caf?"]]
