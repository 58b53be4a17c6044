import csv
import hashlib
import json
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reid_pipeline
from reid_pipeline.core.file_names import file_stem
from reid_pipeline.gallery import audit
from reid_pipeline.reports import html
from reid_pipeline.reports.export import Format
from tests.reports.conftest import NAMES, PERSON
from tests.staging import walk, write_video


def test_json(run, command):
    assert command("export", run, "--format", "json", "--to", run / "out.json")[0] == 0
    document = json.loads((run / "out.json").read_text())
    door, hall = document["people"][0]["sightings"]
    assert (door["camera"], door["recording"], door["offset_s"], door["duration_s"]) == (NAMES[0], "door.mp4", 0.6, 3.8)
    assert (door["start"], door["end"]) == ("2026-03-29T01:59:58.600+01:00", "2026-03-29T03:00:02.400+02:00")
    assert hall["start"] is hall["end"] is None
    assert sorted(link["people"] for link in document["links"]) == [[1, 1], [2, 2]]
    assert all(0 < link["score"] <= 1 for link in document["links"])
    assert document["models"]["detector"]["name"] == "blocks" and document["settings"]["analysis"]["fps"] == 5


def test_mot_has_every_source_frame(run):
    reid_pipeline.export(run, "mot", run / "mot")
    rows = np.loadtxt(run / "mot" / f"{file_stem(NAMES[0])}.txt", delimiter=",")
    first = rows[rows[:, 1] == 1]
    assert first[:, 0].tolist() == list(range(7, 46))
    assert first[:, 2] == pytest.approx(60 + 180 * ((first[:, 0] - 1) / 10 - 0.5) / 4, abs=2)
    assert len(list((run / "mot").iterdir())) == 2


def test_csv_holds_no_formula(run):
    reid_pipeline.export(run, "csv", run / "out.csv")
    rows = list(csv.DictReader((run / "out.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == 5 and {row["camera"] for row in rows} == {NAMES[0], "'=1+1"}


def test_names_and_decisions_reach_the_tables(reviewed):
    reid_pipeline.export(reviewed, "csv")
    rows = list(csv.DictReader((reviewed / "exports/people.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["name"], row["confirmed_group"]) for row in rows] == [(PERSON, "1")] * 2 + [("", "")] * 3
    reid_pipeline.export(reviewed, "json", person=PERSON)
    document = json.loads((reviewed / "exports/person-1.json").read_text())
    assert [person["name"] for person in document["people"]] == [PERSON]
    assert [(link["people"], link["decided"]) for link in document["links"]] == [([1, 1], True)]


@pytest.mark.slow
@pytest.mark.parametrize("large", [False, True])
def test_the_report_keeps_confirmed_apart_and_names_as_text(reviewed, open_page, monkeypatch, large):
    monkeypatch.setattr(html, "LARGE_SIGHTINGS", 0 if large else 100)
    reid_pipeline.export(reviewed, "html")
    page = open_page(reviewed / "exports/people.html", "#person-2")
    assert page.locator("article").count() == 3 and page.locator(".fold").count() == 2 * large
    assert page.locator("#person-1 .confirmed figure").count() == page.locator(".confirmed figure").count() == 2
    assert (
        NAMES[0] in page.locator("#person-1").text_content() and PERSON in page.locator("#person-1 h3").text_content()
    )
    expect = pytest.importorskip("playwright.sync_api").expect
    expect(page.locator("#person-2")).to_be_visible()
    expect(page.locator("#person-2 img").first).not_to_have_js_property("naturalWidth", 0)


@pytest.mark.parametrize(
    ("format", "name"),
    [
        ("json", "gallery.db"),
        ("json", "notes.json"),
        ("csv", "staff.csv"),
        ("html", "index.html"),
        ("case", "report.html"),
        ("case", "exports/people.html"),
        ("journey", "footage.mp4"),
        ("video", "out/=1+1.mp4"),
        ("mot", "out/=1+1.txt"),
        ("flow", "out/dwell.csv"),
    ],
)
def test_an_export_replaces_only_its_own_kind(run, two_cameras, format, name):
    reid_pipeline.export(run, "html")
    if not (path := run / name).exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes((two_cameras / "door.mp4").read_bytes() if name.endswith("mp4") else b"mine")
    before, person = path.read_bytes(), 1 if format in ("case", "journey") else None
    with pytest.raises(reid_pipeline.ReidError, match="overwrit"):
        reid_pipeline.export(run, format, path.parent if name.startswith("out/") else path, person=person)
    assert path.read_bytes() == before


@pytest.mark.slow
def test_every_export_can_be_repeated_is_logged_and_is_erased(run):
    for format in 2 * get_args(Format):
        reid_pipeline.export(run, format, person=1 if format in ("case", "journey") else None)
    files = [path for path in (run / "exports").rglob("*") if path.is_file()]
    logged = {run / entry["in_run"]: entry["sha256"] for entry in audit.entries(run)}
    assert logged == {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    assert {entry["format"] for entry in audit.entries(run)} == set(get_args(Format))
    removed = reid_pipeline.erase(run, person=1).removed_files
    counts = [path for path in files if path.parent.name == "flow" and path.stem != "visits"]
    assert [path for path in files if path.exists()] == counts and set(removed) == set(files) - set(counts)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("case", "give --person"),
        ("journey --person 99", "no person 99"),
        ("video --person 1", "of everyone"),
        ("video --camera roof", "camera 'roof'"),
        ("csv --camera door", "only with the video"),
        ("html --anonymous", "only flow"),
    ],
)
def test_bad_options_get_one_line(run, command, options, cause):
    status, _, error = command("export", run, "--format", *options.split())
    assert status == 1 and cause in error and "\n" not in error and not (run / "exports").exists()


@given(st.text("a./\\%2F:", min_size=1, max_size=5), st.text("a./\\%2F:", min_size=1, max_size=5))
def test_file_names_are_harmless_and_distinct(first, second):
    assert not set("/\\:") & set(file_stem(first)) and not file_stem(first).startswith(".")
    assert (file_stem(first) == file_stem(second)) == (first == second)


def test_a_run_with_nobody_and_a_broken_file(stand_ins, tmp_path):
    write_video(tmp_path / "site/yard.mp4", walk([], 1))
    (tmp_path / "site/roof.mp4").write_bytes(b"broken")
    run = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").folder
    for format in ("video", "flow", "mot", "mot", "csv", "csv"):
        reid_pipeline.export(run, format)
    assert [path.name for path in (run / "exports/video").iterdir()] == ["yard.mp4"]
    assert "Some footage could not be analysed" in (run / "exports/flow/flow.html").read_text()
    assert (run / "exports/flow/dwell.csv").read_text("utf-8-sig").split() == [
        "camera,visits,people,p10_s,median_s,p90_s"
    ]
