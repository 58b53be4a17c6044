import json
import subprocess
import sys

import numpy as np
import pytest

import reid_pipeline
from reid_pipeline.scoring.labels import read_labels
from reid_pipeline.scoring.metrics import score_tracks


def track(person, frames, x):
    return np.array([[frame, person, x, 0, 10, 20] for frame in frames], float)


def test_a_worked_example():
    truth = {camera: np.vstack([track(1, [1, 2], 0), track(2, [1, 2], 50)]) for camera in "ab"}
    found = {
        "a": np.vstack([track(7, [1, 2], 0), track(8, [1, 2], 50)]),
        "b": np.vstack([track(7, [1, 2], 0), track(9, [1], 50)]),
    }
    scores = score_tracks(truth, found, 0.5)
    assert (scores.idf1, scores.link_precision, scores.link_recall, scores.people_found) == (80.0, 100.0, 50.0, 3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_scores_agree_with_trackeval(shared, tmp_path, seed):
    pytest.importorskip("trackeval")
    rng, truth, found = np.random.default_rng(seed), {}, {}
    for camera in "ab":
        truth[camera] = np.vstack([track(person, range(1, 30), 7 * person) for person in range(5)])
        mine = truth[camera] + np.column_stack([np.zeros((145, 2)), rng.normal(0, 1.5, (145, 4))]).round(1)
        mine[mine[:, 0] > rng.integers(30), 1] += rng.integers(1, 3)
        found[camera] = mine[rng.random(145) > 0.1]
        np.savetxt(tmp_path / f"{camera}.gt.txt", truth[camera], "%.1f", ",")
        np.savetxt(tmp_path / f"{camera}.txt", found[camera], "%.1f", ",")
    theirs = json.loads(subprocess.check_output([sys.executable, shared / "bench/score.py", tmp_path, tmp_path]))
    assert vars(score_tracks(truth, found, 0.3)) == theirs


def test_a_run_agrees_with_its_own_export(stand_ins, two_cameras, command, tmp_path):
    reid_pipeline.run(two_cameras, out=tmp_path / "run")
    reid_pipeline.export(tmp_path / "run", "mot", tmp_path / "truth")
    status, out, _ = command("score", tmp_path / "run", "--truth", tmp_path / "truth", "--json")
    assert status == 0 and set(json.loads(out).values()) == {100.0, 3}


def test_labels_as_saved_on_windows(tmp_path):
    (tmp_path / "a.gt.txt").write_bytes(b"\xef\xbb\xbf1, 2, 3, 4, 5, 6, 1\r\n\r\n2,2,3,4,5,6,0\r\n")
    assert read_labels(tmp_path, ["a", "b"])["a"].tolist() == [[1, 2, 3, 4, 5, 6]]


@pytest.mark.parametrize("line", ["0,1,3,4,5,6", "1,1,3,4,5,6", "2,1,3,4", "2,1,x,4,5,6", "2,1,nan,4,5,6"])
def test_a_bad_label_names_its_line(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"1,1,3,4,5,6\n{line}\n")
    with pytest.raises(reid_pipeline.ReidError, match="line 2"):
        read_labels(tmp_path, ["a"])
