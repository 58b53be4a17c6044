import csv
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reid_pipeline
from reid_pipeline.reports.tables import file_stem

NAMES = ["<script>alert(1)</script>", "=1+1"]


@pytest.fixture
def run(stand_ins, two_cameras, tmp_path):
    """The first camera's footage spans the change to summer time. The second's clock is unknown."""
    cameras = [
        {"id": NAMES[0], "source": str(two_cameras / "door.mp4"), "start": "2026-03-29 01:59:58"},
        {"id": NAMES[1], "source": str(two_cameras / "hall.mp4")},
    ]
    (tmp_path / "cams.yaml").write_text(json.dumps({"timezone": "Europe/Zurich", "cameras": cameras}))
    return reid_pipeline.run(cameras=tmp_path / "cams.yaml", out=tmp_path / "run").folder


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


def test_the_report_opens_offline_and_names_stay_text(run):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 380, "height": 800})
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((run / "report.html").as_uri())
        page.locator("#person-1").scroll_into_view_if_needed()
        playwright.expect(page.locator("#person-1 img").first).not_to_have_js_property("naturalWidth", 0)
        assert NAMES[0] in page.locator("#person-1").text_content() and page.locator("script").count() == 0
        assert page.locator("article").count() == 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert all(url.startswith(("file:", "data:")) for url in requests)


@pytest.mark.parametrize("name", ["gallery.db", "video.mp4"])
def test_an_export_replaces_only_an_export(run, name):
    (run / "video.mp4").touch()
    with pytest.raises(reid_pipeline.ReidError, match="overwrit"):
        reid_pipeline.export(run, "json", run / name)


@given(st.text("a./\\%2F:", min_size=1, max_size=5), st.text("a./\\%2F:", min_size=1, max_size=5))
def test_file_names_are_harmless_and_distinct(first, second):
    assert not set("/\\:") & set(file_stem(first)) and not file_stem(first).startswith(".")
    assert (file_stem(first) == file_stem(second)) == (first == second)
