import threading

import numpy as np
import pytest

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.records import NOBODY, Recording
from reid_pipeline.pipeline.motion_gate import GatedDetector
from reid_pipeline.pipeline.workers import batched
from reid_pipeline.reports.boxes import LOST_S
from reid_pipeline.video.reader import open_reader
from tests.staging import FPS, BlockDetector, walk, write_video


class Fallible(BlockDetector):
    def __init__(self, blind):
        super().__init__()
        self._blind = blind

    def detect(self, images):
        first = self.images_seen
        return [NOBODY if n in self._blind else found for n, found in enumerate(super().detect(images), first)]


def gated(path, frames_at_once=4, fps=5, detector=None):
    """Each tracked frame's time with its boxes, and how many frames the detector saw."""
    gate = GatedDetector(detector := detector or BlockDetector())
    frames = open_reader(Recording("a", path, "a", 0, ""), Analysis(fps=fps), threading.Event())
    pairs = [pair for batch in batched(frames, frames_at_once) for pair in gate.detect(batch)] + gate.finish()
    return {round(frame.offset_s, 1): found.boxes.tolist() for frame, found in pairs}, detector.images_seen


def with_clock(pictures):
    for number, picture in enumerate(pictures):
        picture[4:12, 4:12] = 255 * (number // FPS % 2)
    return pictures


def test_a_clock_is_seldom_looked_at_and_hides_nobody(tmp_path):
    boxes, looks = gated(write_video(tmp_path / "a.mp4", with_clock(walk([(0, 1, 51.0)], 60))))
    assert [time_s for time_s in boxes if boxes[time_s]] == pytest.approx(np.arange(51, 55, 0.2))
    assert looks < 20 + 6 * 5 + 5, "fewer than one for each tick, and then the crossing"


def test_someone_who_stands_still_is_repeated_to_the_end_and_not_detected_again(tmp_path):
    boxes, looks = gated(write_video(tmp_path / "a.mp4", walk([(0, 0, 0.0)], 30, crossing_s=1e6)))
    assert all(boxes.values()) and max(boxes) == 29.8 and np.diff(list(boxes)).max() < 1
    assert looks < 20


def test_someone_who_came_and_went_while_another_was_watched_is_not_repeated(tmp_path):
    pictures = walk([(0, 0, 0.0)], 10, crossing_s=1e6)
    for picture in pictures[15:21]:
        picture[90:150, 200:224] = 250
    boxes, _ = gated(write_video(tmp_path / "a.mp4", pictures))
    assert {time_s for time_s in boxes if len(boxes[time_s]) == 2} == {1.6, 1.8, 2.0}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_batching_changes_nothing(tmp_path, seed):
    starts = np.random.default_rng(seed).uniform(0, 26, 3)
    path = write_video(tmp_path / "a.mp4", with_clock(walk([(n, n % 2, s) for n, s in enumerate(starts)], 30)))
    assert gated(path, 1)[0] == gated(path, 7)[0]


@pytest.mark.parametrize("fps", [1.5, 2, 3, 5])
def test_someone_who_stands_still_never_counts_as_lost(tmp_path, fps):
    path = write_video(tmp_path / "a.mp4", walk([(0, 0, 0.0)], 10, crossing_s=1e6))
    assert np.diff(list(gated(path, fps=fps)[0])).max() < LOST_S


def test_someone_who_leaves_too_faintly_to_notice_is_not_repeated_for_ever(tmp_path):
    path = write_video(tmp_path / "a.mp4", walk([(0, 0, 0.0)], 30, crossing_s=1e6))
    boxes, _ = gated(path, 1, detector=Fallible(blind=range(12, 1000)))
    assert max(time_s for time_s in boxes if boxes[time_s]) < 10


@pytest.mark.parametrize("look", [11, 12])
def test_one_missed_detection_does_not_lose_someone_who_stands_still(tmp_path, look):
    path = write_video(tmp_path / "a.mp4", walk([(0, 0, 0.0)], 30, crossing_s=1e6))
    boxes, _ = gated(path, 1, detector=Fallible(blind=[look]))
    assert sum(not each for each in boxes.values()) == 1
