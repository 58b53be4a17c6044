from types import SimpleNamespace

import numpy as np

from benchmarks.peer import JOINING_DISTANCE, Track, cluster, tracks_in


def track(camera, frames, look):
    return Track(camera, frames, [np.array([0, 0, 10, 20]), np.array([40, 0, 50, 20])], [np.eye(2)[look]])


def test_look_alikes_are_joined_unless_one_camera_saw_both_at_once():
    tracks = [track("a", [1, 5], 0), track("b", [1, 5], 0), track("a", [9, 13], 1), track("a", [13, 17], 1)]
    people = cluster(tracks, JOINING_DISTANCE)
    assert people[0] == people[1] and len(set(people)) == 3
    assert cluster(tracks[:1], JOINING_DISTANCE) == [1] and cluster([], JOINING_DISTANCE) == []


def test_skipped_frames_are_filled_in():
    assert track("a", [1, 5], 0).rows(7)[1].tolist() == [2, 7, 10, 0, 10, 20]


def test_a_track_is_embedded_up_to_three_times_a_second(tmp_path):
    boxes = SimpleNamespace(is_track=True, id=[4.0], xyxy=np.array([[-3.0, 0, 10, 20]]))
    result = SimpleNamespace(boxes=SimpleNamespace(numpy=lambda: boxes), orig_img=np.zeros((30, 30, 3)))
    tracker = SimpleNamespace(follow=lambda _: ((frame, 30, result) for frame in range(1, 61)))
    embedder = SimpleNamespace(embed=lambda crops: [crop.shape for crop in crops])
    (found,) = tracks_in(tmp_path / "door.mp4", tracker, embedder)
    assert (found.camera, len(found.frames), found.embeddings) == ("door", 60, [(20, 10, 3)] * 6)
