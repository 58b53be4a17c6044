import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reid_pipeline.core.records import Detections
from reid_pipeline.trackers.crops import box_qualities
from reid_pipeline.trackers.tracker import Tracker

GREY = np.full((400, 800, 3), 128, np.uint8)


def people(*places, score=0.9):
    boxes = np.array([[x, y, x + 40, y + 100] for x, y in places], np.float32).reshape(-1, 4)
    return Detections(boxes, np.full(len(boxes), score, np.float32))


def tracks(tracker, time_s, found):
    return [each.track for each in sorted(tracker.update(time_s, found, GREY), key=lambda each: each.detection)]


def test_people_who_cross_keep_their_tracks():
    tracker = Tracker()
    seen = {tuple(tracks(tracker, i / 5, people((100 + 18 * i, 100), (400 - 18 * i, 104)))) for i in range(16)}
    assert seen == {(0, 1)}


def test_a_runner_is_followed_though_the_boxes_never_overlap():
    tracker = Tracker()
    assert {tracks(tracker, i / 5, people((45 * i, 100)))[0] for i in range(12)} == {0}


def test_tracks_age_in_seconds():
    tracker = Tracker()
    assert [tracks(tracker, time_s, people((100, 100))) for time_s in (0, 0.2, 1.2, 9)] == [[0], [0], [0], [1]]


def test_a_weak_detection_continues_a_track_but_starts_none():
    tracker = Tracker()
    tracks(tracker, 0, people((100, 100)))
    assert tracks(tracker, 0.2, people((102, 100), (500, 100), score=0.2)) == [0]


def test_doubt_is_high_only_when_people_could_have_swapped():
    def doubt(distance):
        tracker = Tracker()
        tracks(tracker, 0, people((100, 100), (100 + distance, 100)))
        return max(each.doubt for each in tracker.update(0.4, people((112, 100), (88 + distance, 100)), GREY))

    assert doubt(400) < 0.01 and doubt(30) > 0.2


@given(st.lists(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 60)), max_size=6), max_size=12))
def test_no_track_or_detection_is_used_twice(frames):
    tracker = Tracker()
    for index, places in enumerate(frames):
        found = tracker.update(index / 5, people(*places), GREY)
        assert len({each.track for each in found}) == len({each.detection for each in found}) == len(found)
        assert all(0 <= each.doubt <= 1 for each in found)


def test_hidden_and_cut_off_people_make_poor_crops():
    clear, front, hidden, cut_off = box_qualities(people((100, 100), (300, 120), (310, 100), (0, 100)), (800, 400))
    assert clear > front > 3 * hidden and clear > 2 * cut_off
