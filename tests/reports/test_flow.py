import csv
import xml.etree.ElementTree as ET

import polars as pl
import pytest

import reid_pipeline
from reid_pipeline.core.gaps import GapKind
from reid_pipeline.gallery.results import Unseen
from reid_pipeline.reports.flow import measure_flow
from tests.gallery.made_up import MadeUp
from tests.reports.conftest import NAMES, PERSON


def crowd(folder, cameras="abc", **options):
    """Twelve people are 4 s in each view, and enter the next about 15 s after the last."""
    site = MadeUp(folder, **options)
    site.crowd(cameras)
    return site


def test_the_tables_of_a_known_crowd(tmp_path):
    tables = measure_flow(crowd(tmp_path).link()).tables
    assert tables["origin_destination"].rows() == [("a", "b", 0, 12), ("a", "c", 12, 0), ("b", "c", 0, 12)]
    assert tables["shared_visitors"].rows() == [("a", "b", 12), ("a", "c", 12), ("b", "c", 12)]
    assert tables["travel_times"]["median_s"].is_between(10.7, 11.7).to_list() == [True, True]
    assert tables["dwell"].rows() == [(camera, 12, 12, 3.8, 3.8, 3.8) for camera in "abc"]
    assert tables["hourly_visitors"].select("camera", "visitors").rows() == [(each, 12) for each in (None, *"abc")]


def test_hours_are_local_and_tell_nobody_from_no_footage(tmp_path):
    site = crowd(tmp_path, "ab")
    look = site.look()
    site.see("a", "late", look, 1798)
    site.see("a", "later", site.look(), 3 * 3600)
    results = site.link()
    results.settings["timezone"] = "Asia/Kolkata"
    results.gaps.append(Unseen("a", "1.mp4", 5400, 3600, None, None, GapKind.NOT_RECORDED, "not recorded"))
    hours = measure_flow(results).tables["hourly_visitors"]
    own = hours.filter(pl.col("camera") == "a")
    assert own["hour"].to_list() == [f"2026-01-05T{hour}:00:00+05:30" for hour in (14, 15, 17)]
    assert own["visitors"].to_list() == [13, 1, 1] and own["analysed_s"].to_list()[:2] == [1800, 3600]
    assert hours.filter(pl.col("camera") == "b")["visitors"].to_list() == [12, 0, 0, 0]


def test_unknown_clocks_give_no_order_and_no_hours(tmp_path):
    flow = measure_flow(crowd(tmp_path, clocks=False).link())
    assert [name for name, table in flow.tables.items() if table.height] == ["shared_visitors", "dwell"]
    assert (flow.untimed_visits, flow.untimed_cameras) == (36, list("abc"))


@pytest.mark.slow
def test_an_anonymous_study_leaves_no_ids_behind(reviewed, open_page):
    folder = reviewed / "exports/flow"
    reid_pipeline.export(reviewed, "flow")
    assert pl.read_parquet(folder / "visits.parquet")["person"].to_list() == [1, 1, 2, 2, 3]
    reid_pipeline.export(reviewed, "flow", anonymous=True)
    tables = {path.stem: pl.read_parquet(path) for path in folder.glob("*.parquet")}
    assert len(tables) == 5 and not any("person" in table.columns for table in tables.values())
    assert not list(folder.glob("visits.*")) and tables["dwell"]["camera"].to_list() == NAMES
    assert not any(text in path.read_bytes() for path in folder.iterdir() for text in (b"jpeg", PERSON[:4].encode()))
    assert [row[0] for row in csv.reader((folder / "dwell.csv").read_text().splitlines())][1:] == [NAMES[0], "'=1+1"]
    assert "2 of 5 visits lack a common clock" in open_page(folder / "flow.html").locator("main").inner_text()


@pytest.mark.slow
def test_names_stay_text_in_plots(tmp_path):
    cameras = ["$\\x$ <script>", "Cour arrière", "../x\x07门"]
    crowd(tmp_path, cameras).link()
    reid_pipeline.export(tmp_path, "flow")
    texts = {element.text for element in ET.parse(tmp_path / "exports/flow/dwell.svg").iter()}
    assert {*cameras[:2], "../x 门"} <= texts
