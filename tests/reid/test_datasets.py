"""Each reader, on a miniature tree in the published layout."""

import json
import random
import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets import DATASETS, open_dataset
from reid_pipeline.reid.datasets.samples import listed_images, read_crop


def write(root, *names, text=""):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def labels(samples):
    return [(sample.person, sample.camera) for sample in samples]


def all_exist(*parts):
    return all(crop.is_file() for samples in parts for sample in samples for crop in sample.crops)


def test_market_drops_junk_keeps_distractors_and_needs_no_training_folder(tmp_path):
    root = tmp_path / "Market-1501-v15.09.15"
    write(root / "query", "0001_c1s1_001051_00.jpg", "Thumbs.db", "._0001_c1s1_001051_00.jpg")
    write(root / "bounding_box_test", "-1_c1s1_0_03.jpg", "0000_c2s1_0_01.jpg", "0001_c12s1_0_01.jpg.jpg")
    (trial,) = open_dataset("market1501", tmp_path).trials()
    assert (labels(trial.queries), labels(trial.gallery)) == ([(1, 1)], [(0, 2), (1, 12)])
    with pytest.raises(ReidError, match="has no bounding_box_train"):
        open_dataset("market1501", tmp_path).training_samples()


def test_a_stray_name_is_an_error(tmp_path):
    write(tmp_path, "bounding_box_train/holiday.jpg")
    with pytest.raises(ReidError, match=r"holiday\.jpg"):
        open_dataset("market1501", tmp_path).training_samples()


def test_two_data_sets_in_one_folder_are_not_guessed_between(tmp_path):
    write(tmp_path, "a/query/1_c1.jpg", "b/query/1_c1.jpg")
    with pytest.raises(ReidError, match="holds both"):
        open_dataset("market1501", tmp_path).trials()


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("mask_train_v2", "mask_test_v2")])
def test_msmt17(tmp_path, train, test):
    for part, folder, camera in (("train", train, 1), ("val", train, 2), ("query", test, 3), ("gallery", test, 15)):
        name = f"0007/0007_000_{camera:02d}_0303morning_0015_0.jpg"
        write(tmp_path / "MSMT17" / folder, name)
        write(tmp_path / "MSMT17", f"list_{part}.txt", text=f"{name} 7\r\n")
    dataset = open_dataset("msmt17", tmp_path)
    (trial,) = dataset.trials()
    assert labels(dataset.training_samples()) == [(7, 1), (7, 2)]
    assert labels([*trial.queries, *trial.gallery]) == [(7, 3), (7, 15)]
    assert all_exist(dataset.training_samples(), trial.queries, trial.gallery)


@pytest.mark.parametrize(("name", "boxes"), [("cuhk03-np", "detected"), ("cuhk03-np-labelled", "labeled")])
def test_cuhk03(tmp_path, name, boxes):
    pictures = np.random.default_rng(0).integers(0, 255, (2, 10, 8, 4, 3), np.uint8)
    (tmp_path / "cuhk03_release").mkdir()
    with h5py.File(tmp_path / "cuhk03_release/cuhk-03.mat", "w") as file:
        cells = file.create_dataset("pair", (10, 2), h5py.ref_dtype)
        for person, shot in np.ndindex(2, 10):
            cells[shot, person] = file.create_dataset(f"{person}-{shot}", data=pictures[person, shot].T).ref
        file.create_dataset(boxes, (1, 1), h5py.ref_dtype)[0, 0] = cells.ref
    names = np.array([["1_001_1_01.png"], ["1_002_1_03.png"], ["1_002_2_07.png"]], object)
    protocol = {"filelist": names, "labels": [1, 2, 2], "train_idx": [1], "query_idx": [2], "gallery_idx": [3]}
    savemat(tmp_path / f"cuhk03_new_protocol_config_{boxes}.mat", protocol)

    dataset = open_dataset(name, tmp_path)
    (trial,) = dataset.trials()
    assert labels([*dataset.training_samples(), *trial.queries, *trial.gallery]) == [(1, 1), (2, 1), (2, 2)]
    assert np.array_equal(read_crop(trial.gallery[0].crops[0]), pictures[1, 6])


@pytest.mark.parametrize("root", [".", "cuhk03-np", "cuhk03-np/labeled"])
def test_the_cuhk03_np_download(tmp_path, root):
    for boxes, person in (("detected", 1), ("labeled", 2)):
        parts = ("bounding_box_train", "query", "bounding_box_test")
        write(tmp_path / "cuhk03-np" / boxes, *(f"{part}/000{person}_c{1 + (part == 'query')}_1.png" for part in parts))
    dataset = open_dataset("cuhk03-np-labelled", tmp_path / root)
    (trial,) = dataset.trials()
    assert labels([*dataset.training_samples(), *trial.queries, *trial.gallery]) == [(2, 1), (2, 2), (2, 1)]
    with pytest.raises(ReidError, match="has the labeled boxes"):
        open_dataset("cuhk03-np", tmp_path / "cuhk03-np/labeled").trials()


def test_person_folders(tmp_path):
    write(tmp_path / "plain", "ann/1.jpg", "ann/2.PNG", "bob/1.jpg")
    (trial,) = open_dataset("folders", tmp_path / "plain").trials()
    assert labels(trial.queries) == labels(trial.gallery) == [(0, 0), (0, 1), (1, 2)]

    shutil.copytree(tmp_path / "plain", tmp_path / "divided/train")
    assert len(open_dataset("folders", tmp_path / "divided").training_samples()) == 3
    with pytest.raises(ReidError, match="has no test"):
        open_dataset("folders", tmp_path / "divided").trials()


@pytest.mark.parametrize(("name", "gallery"), [("mars", [(2, 3)]), ("mars-official", [(2, 1), (2, 3)])])
def test_mars(tmp_path, name, gallery):
    names = ["00-1C1T0001F001.jpg", "0002C1T0001F001.jpg", "0002C1T0001F002.jpg", "0002C3T0001F001.jpg"]
    for part in ("train", "test"):
        write(tmp_path / f"bbox_{part}", *(f"{each[:4]}/{each}" for each in names))
        write(tmp_path, f"info/{part}_name.txt", text="\n".join(names))
        rows = np.array([[1, 1, -1, 1], [2, 3, 2, 1], [4, 4, 2, 3]])
        savemat(tmp_path / f"info/tracks_{part}_info.mat", {f"track_{part}_info": rows})
    savemat(tmp_path / "info/query_IDX.mat", {"query_IDX": np.array([[2]], np.uint16)})

    dataset = open_dataset(name, tmp_path)
    (trial,) = dataset.trials()
    assert [crop.name for crop in trial.queries[0].crops] == names[1:3]
    assert labels(trial.gallery) == gallery
    assert labels(dataset.training_samples()) == [(2, 1), (2, 3)]
    assert all_exist(dataset.training_samples(), trial.gallery)

    write(tmp_path, "info/query_IDX.mat", text="not MATLAB")
    with pytest.raises(ReidError, match="query_IDX"):
        dataset.trials()


def people_of(samples):
    return [sample.crops[0].parent.name for sample in samples]


def test_prid2011(tmp_path):
    for camera in "ab":
        write(tmp_path / f"prid_2011/multi_shot/cam_{camera}", "p1/0002.png", "p1/0001.png", "p2/0001.png")
    splits = [{"train": ["p1"], "test": ["p2"]}, {"train": ["p2"], "test": ["p1"]}]
    write(tmp_path, "splits_prid2011.json", text=json.dumps(splits))
    dataset = open_dataset("prid2011", tmp_path, split=1)
    (trial,) = dataset.trials()
    assert people_of(dataset.training_samples()) == ["p2", "p2"]
    assert [crop.parts[-3:] for crop in trial.queries[0].crops] == [("cam_a", "p1", f"000{i}.png") for i in (1, 2)]
    assert labels([*trial.queries, *trial.gallery]) == [(0, 0), (0, 1)]


def test_ilids_vid(tmp_path):
    for camera in (1, 2):
        write(tmp_path / f"i-LIDS-VID/sequences/cam{camera}", *(f"person{n:03d}/1.png" for n in (1, 2, 5, 9)))
    (tmp_path / "train-test people splits").mkdir()
    savemat(tmp_path / "train-test people splits/train_test_splits_ilidsvid.mat", {"ls_set": [[4, 1, 3, 2]]})
    dataset = open_dataset("ilids-vid", tmp_path)
    assert people_of(dataset.trials()[0].gallery) == ["person001", "person009"]
    assert people_of(dataset.training_samples()) == ["person002", "person005"] * 2


@pytest.mark.parametrize(("name", "cameras"), [("sysu-mm01", (1, 2, 4, 5)), ("sysu-mm01-indoor", (1, 2))])
def test_sysu_draws_the_published_galleries(tmp_path, name, cameras):
    shots = [f"{shot:04d}.jpg" for shot in range(1, 6)]
    for camera, person in np.ndindex(6, 4):
        write(tmp_path / f"cam{camera + 1}/{person + 1:04d}", *shots)
    for part, people in (("train", "1"), ("val", "2"), ("test", "4,3\n")):
        write(tmp_path, f"exp/{part}_id.txt", text=people)
    dataset = open_dataset(name, tmp_path)
    assert {sample.person for sample in dataset.training_samples()} == {1, 2}

    trials = dataset.trials()
    assert len(trials) == 10
    assert {(query.camera, query.infrared) for query in trials[0].queries} == {(3, True), (6, True)}
    assert trials[0].rank_people and trials[0].ignored_camera == {3: 2}
    random.seed(7)
    drawn = [tmp_path / f"cam{camera}/{person:04d}" / random.choice(shots) for person in (3, 4) for camera in cameras]
    assert [sample.crops[0] for sample in trials[7].gallery] == drawn


@pytest.mark.parametrize(("name", "infrared_queries"), [("regdb", False), ("regdb-thermal", True)])
def test_regdb(tmp_path, name, infrared_queries):
    for modality in ("visible", "thermal"):
        for part, person in (("train", 0), ("test", 1)):
            write(tmp_path, f"{modality}/{person}/a b.bmp")
            write(tmp_path, f"idx/{part}_{modality}_3.txt", text=f"{modality}/{person}/a b.bmp {person}\n")
    dataset = open_dataset(name, tmp_path, split=2)
    (trial,) = dataset.trials()
    assert [sample.infrared for sample in dataset.training_samples()] == [False, True]
    assert (trial.queries[0].infrared, trial.gallery[0].infrared) == (infrared_queries, not infrared_queries)
    assert trial.queries[0].camera != trial.gallery[0].camera
    assert all_exist(trial.queries, trial.gallery)


@pytest.mark.parametrize(
    ("name", "folders", "expected"),
    [
        ("partial-reid", ("partial_body_images", "whole_body_images"), [(3, 2), (3, 2)]),
        ("partial-ilids", ("query", "gallery"), [(3, 0), (3, 1)]),
    ],
)
def test_partial(tmp_path, name, folders, expected):
    write(tmp_path, *(f"{folder}/003_002.jpg" for folder in folders))
    (trial,) = open_dataset(name, tmp_path).trials()
    assert labels([*trial.queries, *trial.gallery]) == expected
    with pytest.raises(ReidError, match="testing only"):
        open_dataset(name, tmp_path).training_samples()


@pytest.mark.parametrize("name", DATASETS)
def test_an_empty_folder_or_a_missing_split_is_named(tmp_path, name):
    with pytest.raises(ReidError, match=tmp_path.name):
        open_dataset(name, tmp_path).trials()
    with pytest.raises(ReidError, match="no split 10"):
        open_dataset(name, tmp_path, split=10)


@given(st.binary(max_size=30) | st.text("a/ 1\n", max_size=12).map(str.encode))
def test_any_list_file_is_parsed_or_blamed(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "list.txt"
    path.write_bytes(content)
    try:
        rows = listed_images(path, path.parent)
    except ReidError as error:
        assert "list.txt" in str(error)
    else:
        assert len(rows) == sum(bool(line.strip()) for line in content.decode().splitlines())


@pytest.mark.parametrize(("mode", "value"), [("L", 100), ("RGBA", (100, 100, 100, 255)), ("I;16", 100 * 256)])
def test_any_kind_of_image_becomes_rgb(tmp_path, mode, value):
    Image.new(mode, (4, 8), value).save(tmp_path / "crop.png")
    assert np.array_equal(read_crop(tmp_path / "crop.png"), np.full((8, 4, 3), 100))
