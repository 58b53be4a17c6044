"""Telling hung jobs from slow ones, on a made-up clock."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from reid_pipeline.config.settings import Analysis
from reid_pipeline.pipeline.cluster import stalls
from reid_pipeline.pipeline.cluster.stalls import BUSY_PATIENCE, STALL_S, StallWatch, WatchedStop
from reid_pipeline.video.discovery import find_recordings, load_site
from reid_pipeline.video.reader import open_reader


@pytest.fixture
def given_up_after(monkeypatch):
    """The seconds until job 0 is, if that happens within a day."""
    clock = SimpleNamespace(now_s=0.0, cpu_s=0.0)
    monkeypatch.setattr(stalls, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    monkeypatch.setattr(stalls, "cpu_seconds", lambda: clock.cpu_s)

    def run(cores, progress_every_s=10**9, asked_every_s=1):
        watch = StallWatch()
        for second in range(0, 86_400, asked_every_s):
            clock.now_s += asked_every_s
            clock.cpu_s += cores * asked_every_s
            if second % progress_every_s == 0:
                watch.note_progress(0)
            if watch.stalled() == [0]:
                return second
        return None

    return run


def test_a_job_without_progress_is_given_up_and_later_if_it_spins(given_up_after):
    assert given_up_after(cores=0.02) == pytest.approx(STALL_S, abs=2)
    assert given_up_after(cores=1) == pytest.approx(STALL_S * BUSY_PATIENCE, abs=2)


def test_a_slow_job_is_kept(given_up_after):
    assert given_up_after(cores=0, progress_every_s=100) is None
    assert given_up_after(cores=0.5, progress_every_s=900) is None


def test_waiting_for_the_driver_is_no_stall(given_up_after):
    assert given_up_after(cores=0, asked_every_s=3600) is None


def test_passing_over_unwanted_footage_shows_progress(two_cameras):
    recording, stop = find_recordings(load_site(two_cameras, None)[0])[0], WatchedStop()
    frames = iter(open_reader(replace(recording, from_s=2.0), Analysis(), stop))
    assert next(frames).offset_s >= 2 and stop.asked
