"""Footage with a few frames a second or fewer, where a walker's boxes no longer overlap."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import reid_pipeline
from reid_pipeline.core.records import NOBODY
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.store import open_store
from reid_pipeline.linking.continuity import continuations
from reid_pipeline.linking.timelines import Timelines
from reid_pipeline.linking.timing import speed_ups
from reid_pipeline.trackers.tracker import Tracker
from tests.gallery.made_up import MadeUp
from tests.staging import FPS, walk, write_video
from tests.trackers.test_tracker import GREY, people, tracks


@pytest.mark.parametrize("fps", [0.5, 1, 2, 3])
def test_a_walker_keeps_their_track_past_a_missed_detection(fps):
    tracker = Tracker()
    found = [NOBODY if n == 3 else people((10 + 60 * n / fps, 100)) for n in range(6)]
    assert [tracks(tracker, n / fps, each) for n, each in enumerate(found)] == [[0], [0], [0], [], [0], [0]]


def test_a_hole_in_footage_of_a_low_rate_ends_its_tracks():
    tracker = Tracker()
    assert [tracks(tracker, time_s, people((100, 100))) for time_s in (0, 2, 4, 30)] == [[0], [0], [0], [1]]


@pytest.mark.parametrize("tint", [0, 15])
def test_people_who_change_places_are_told_apart_by_tint_or_doubted(tint):
    def shown(left, right):
        picture = GREY.copy()
        picture[:, :150], picture[:, 150:] = left, right
        return picture

    warm, cold = (100 + tint, 100, 100 - tint), (100 - tint, 100, 100 + tint)
    tracker = Tracker()
    tracker.update(0, people((100, 100), (160, 100)), shown(warm, cold))
    steps = tracker.update(1, people((105, 100), (155, 100)), shown(cold, warm))
    if tint:
        assert [(each.track, each.detection) for each in steps] == [(0, 1), (1, 0)]
    assert all((each.doubt < 0.05) == bool(tint) for each in steps)


@pytest.mark.slow
@pytest.mark.parametrize("fps", [0.5, 1, 2])
def test_everyone_is_found_once(tmp_path, stand_ins, fps):
    pictures = walk([(0, 0, 0.0), (1, 1, 1.0), (2, 0, 5.0), (3, 1, 7.0)], 12)[:: round(FPS / fps)]
    write_video(tmp_path / "site/door.mp4", pictures, 2, [n / fps for n in range(len(pictures))])
    results = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results
    assert [len(person.sightings) for person in results.people] == [1] * 4 and not results.glimpses


def test_a_time_lapse_is_linked_by_motion_as_if_at_its_real_speed(tmp_path):
    site = MadeUp(tmp_path / "run")
    for start_s, x in ((0, 60), (3, 210), (40, 310)):  # The last starts where the second ended, but long after.
        site.see(
            "door",
            "",
            site.look(),
            start_s,
            2,
            lambda t, x=x: (x + 50 * (t - t[0]), 300 + 0 * t),
        )
    site.link()
    with open_store(site.folder) as store:
        seen = read_observations(store)
    steps = seen.steps.copy()
    steps["offset_s"] /= 25
    quick = replace(seen, steps=steps)
    assert speed_ups(seen) == pytest.approx(1) and speed_ups(quick) == pytest.approx(25, rel=0.01)
    real, lapsed = (np.array(continuations(each, Timelines(each))) for each in (seen, quick))
    assert real[:2].tolist() == [[0], [1]] and lapsed == pytest.approx(real, rel=0.01)


@pytest.mark.slow
def test_real_footage_at_one_frame_a_second_gives_its_people(shared, yolo, tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    (tmp_path / "site").mkdir()
    clip = ["-i", shared / "scenes/pets/c0.mp4", "-t", "20", "-vf", "fps=1", "-preset", "ultrafast"]
    subprocess.run(["ffmpeg", "-v", "error", *clip, tmp_path / "site/c0.mp4"], check=True)
    labels = np.loadtxt(shared / "scenes/pets/c0.gt.txt", delimiter=",")
    results = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run", detector=yolo).results
    assert len(results.people) == pytest.approx(len(set(labels[labels[:, 0] <= 140, 1])), abs=1)
