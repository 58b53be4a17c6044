"""Labels with a class column."""

import numpy as np
import pytest

from reid_pipeline import ReidError
from reid_pipeline.scoring.labels import read_all_labels, read_labels
from reid_pipeline.scoring.metrics import score_labels

FRAMES = 20


def people_in(folder, *endings):
    """The ids that count, of one row for each ending."""
    (folder / "a.txt").write_text("".join(f"1,{id},3,4,5,6,{ending}\n" for id, ending in enumerate(endings)))
    return read_labels(folder, ["a"])["a"][:, 1].tolist()


def by_trackeval(folder):
    trackeval = pytest.importorskip("trackeval")
    options = {"GT_FOLDER": str(folder), "TRACKERS_FOLDER": str(folder), "TRACKERS_TO_EVAL": ["found"]}
    options |= {"TRACKER_SUB_FOLDER": "", "SKIP_SPLIT_FOL": True, "SEQ_INFO": {"a": FRAMES}, "PRINT_CONFIG": False}
    dataset = trackeval.datasets.MotChallenge2DBox(options)
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("found", "a"), "pedestrian")
    idf1 = trackeval.metrics.Identity({"PRINT_CONFIG": False}).eval_sequence(data)["IDF1"]
    hota = trackeval.metrics.HOTA().eval_sequence(data)["HOTA"].mean()
    return round(100 * idf1, 1), round(100 * hota, 1), data["num_gt_ids"], data["num_tracker_ids"]


@pytest.mark.parametrize("seed", range(5))
def test_every_class_and_mark_is_scored_as_by_trackeval(tmp_path, seed):
    rng = np.random.default_rng(seed)
    kinds = [(1, 1)] * 6 + [(0, 1), (0, 7), *((rng.integers(2), kind) for kind in range(2, 14))]
    truth = np.array(
        [
            [frame, id, x + speed * frame, 0, 10, 20, *kind, rng.random()]
            for id, (kind, (x, speed)) in enumerate(zip(kinds, rng.uniform((0, -1), (80, 1), (20, 2)), strict=True))
            for frame in range(1, FRAMES + 1)
        ]
    ).round(2)
    truth[:, 3:6] += rng.normal(0, 0.5, (len(truth), 3)).round(2)  # Equal boxes would tie.
    found = truth[rng.random(len(truth)) < 0.7, :6]
    found[:, 2:] += rng.normal(0, 1, (len(found), 4)).round(2)
    for path, rows in {"a/gt/gt.txt": truth, "found/a.txt": np.c_[found, np.ones(len(found))]}.items():
        (tmp_path / path).parent.mkdir(parents=True)
        np.savetxt(tmp_path / path, rows, "%g", ",")
    ours = score_labels(read_all_labels(tmp_path, ["a"]), {"a": found}, 0.5)
    assert (ours.idf1, ours.hota, ours.people_true, ours.people_found) == by_trackeval(tmp_path)


def test_finding_a_static_person_is_no_mistake_and_missing_a_bird_is_none(tmp_path):
    (tmp_path / "a.txt").write_text("1,1,0,0,9,9,1,1,1\n1,2,20,0,9,9,0,7,1\n1,-1,40,0,9,9,1,3,1\n1,-1,60,0,9,9,1,3,1")
    found = np.array([[1, 5, 0, 0, 9, 9], [1, 6, 20, 0, 9, 9]], float)
    assert score_labels(read_all_labels(tmp_path, ["a"]), {"a": found}, 0.3).idf1 == 100


@pytest.mark.parametrize(
    "endings",
    [
        ("1,-1,-1,-1", "1,-1,-1,-1"),
        ("1,-4.1554,-7.3591,0", "1,7.25,0.5,0"),
        ("1,7,1,0", "1,2,0,0"),
        ("1,7,12", "1,2,30"),
        ("1,0,0,0", "1,0,0,0"),
        ("1,0,1", "1,0,1"),
        ("0.8,walker", "0.9"),
    ],
)
def test_other_things_in_those_columns_are_no_classes(tmp_path, endings):
    assert people_in(tmp_path, *endings) == [0, 1]


@pytest.mark.parametrize(
    ("names", "people"), [("person\nsign\nbird\n", [0]), ("\ufeffsign\r\nPerson\r\nbird\r\n", [1]), ("worker", [0])]
)
def test_cvats_list_says_which_class_is_people(tmp_path, names, people):
    (tmp_path / "labels.txt").write_text(names, "utf-8")
    assert people_in(tmp_path, "1,1,1.0", "1,2,1.0", "1,3,1.0") == people


def test_classes_that_could_mean_anything_are_refused(tmp_path):
    with pytest.raises(ReidError, match="class 0"):
        people_in(tmp_path, "1,0,1", "1,2,1")
    (tmp_path / "labels.txt").write_text("van\nworker\n")
    with pytest.raises(ReidError, match="no class named 'person'"):
        people_in(tmp_path, "1,1,1", "1,2,1")
