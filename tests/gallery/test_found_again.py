"""Someone whom a new analysis does not find keeps id, name and decisions until they are found again, or erased."""

import pytest

import reid_pipeline
from reid_pipeline import decisions
from tests.gallery.erasing_scenes import PAIR, analyse
from tests.staging import write_video

pytestmark = pytest.mark.slow
LOWER_LANE = [0, 80, 320, 160]


def people_in(results):
    return [(each.id, each.name, [seen.id for seen in each.sightings]) for each in results.people]


@pytest.fixture
def run(stand_ins, tmp_path):
    write_video(tmp_path / "door/a.mp4", PAIR)
    analyse(tmp_path)
    return tmp_path / "run"


@pytest.mark.parametrize("name", ["Ann Quux", None])
def test_id_and_name_come_back_with_the_setting(run, tmp_path, name):
    if name:
        decisions.name(run, 1, name)
    for crop in (LOWER_LANE, [8, 80, 320, 160]):
        assert people_in(analyse(tmp_path, crop=crop)) == [(2, None, ["2.1"])]
    assert people_in(analyse(tmp_path)) == [(1, name, ["1.1"]), (2, None, ["2.1"])]


@pytest.mark.parametrize("what", [{"person": "Ann Quux"}, {"camera": "door"}])
def test_erasing_them_meanwhile_takes_the_name_for_good(run, tmp_path, what):
    decisions.name(run, 1, "Ann Quux")
    analyse(tmp_path, crop=LOWER_LANE)
    reid_pipeline.erase(run, **what)
    assert decisions.history(run) == [] and not any(b"Quux" in each.read_bytes() for each in run.glob("gallery.db*"))
    assert people_in(analyse(tmp_path)) == [(2, None, ["2.1"])] * ("person" in what)
