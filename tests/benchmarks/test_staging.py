import random
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.market_crops import read_crops
from benchmarks.scenes import people_in
from benchmarks.stage_network import CROSSING_FRAMES, FOLLOWING_FRAMES, FPS, Traffic, choose_routes, plan_passages
from reid_pipeline.core.errors import ReidError

CROPS = {person: {camera: [Path(f"{person}_c{camera}")] for camera in range(2 + person % 3)} for person in range(1, 41)}


@given(st.integers(), st.integers(1, 40), st.floats(0, 1), st.integers(1, 1000))
def test_nobody_is_in_two_places_or_on_top_of_another(seed, people, share, per_minute):
    rng, traffic = random.Random(seed), Traffic(people, share, per_minute)
    routes = choose_routes(CROPS, traffic, rng)
    passages = sorted(plan_passages(CROPS, routes, traffic, rng), key=lambda each: each.first_frame)
    assert len(routes) == people and sum(len(route) == 1 for route in routes.values()) == round(share * people)
    for person, route in routes.items():
        own = [each for each in passages if each.person == person]
        assert [each.poses for each in own] == [tuple(CROPS[person][camera]) for camera in route]
        assert all(b.first_frame - a.first_frame >= CROSSING_FRAMES + 3 * FPS for a, b in pairwise(own))
    for lane in {(each.camera, each.lane) for each in passages}:
        starts = [each.first_frame for each in passages if (each.camera, each.lane) == lane]
        assert all(b - a >= FOLLOWING_FRAMES for a, b in pairwise(starts))


def test_too_few_people_are_named_as_the_cause():
    with pytest.raises(ReidError, match=r"needs 120 people.* show 40"):
        choose_routes(CROPS, Traffic(), random.Random(0))


def test_training_people_junk_and_distractors_are_never_staged(block_crops, tmp_path):
    assert set(read_crops(block_crops)) == {1, 2, 3, 4}
    for name in ("-1_c1s1_1.jpg", "0000_c1s1_1.jpg", "0007_c12_f1.png", "Thumbs.db"):
        (tmp_path / name).touch()
    assert read_crops(tmp_path) == {7: {12: [tmp_path / "0007_c12_f1.png"]}}


@pytest.mark.slow
def test_a_second_scene_can_have_other_people(script, block_crops, tmp_path):
    few = ["--people", 2, "--one-camera-share", 1]
    script("stage_network", block_crops, tmp_path / "a", *few)
    script("stage_network", block_crops, tmp_path / "b", *few, "--not-in", tmp_path / "a")
    assert people_in(tmp_path / "a") | people_in(tmp_path / "b") == {1, 2, 3, 4}


def test_each_set_gets_its_people_and_cameras(script, tmp_path):
    sources = {
        "CUHK01/campus": ["0001002.png", "0001003.png"],
        "detected/train": ["0000_04.jpg", "0000_05.jpg"],
        "detected/val": ["0000_00.jpg"],
        "PRID/archive": ["0001_a.png", "0001_b.png", "1201_b.png"],
        "CAVIAR4REID/archive": ["0003_010.jpg", "0003_011.jpg"],
        "3DPeS/archive": ["100_3_FRAME_1_RGB.bmp", "9_23_FRAME_1_RGB.bmp", "9_7_FRAME_1_RGB.bmp", "9_B_1_FRAME.bmp"],
    }
    for folder, names in sources.items():
        (tmp_path / folder).mkdir(parents=True)
        for name in names:
            Image.new("RGB", (4, 8)).save(tmp_path / folder / name)
    script("unpack_sets", tmp_path / "out", "--cuhk", tmp_path, "--peta", tmp_path)
    found = {
        folder.name: {person: list(cameras) for person, cameras in read_crops(folder).items()}
        for folder in (tmp_path / "out").iterdir()
    }
    assert found == {
        "cuhk01": {1: [1, 2]},
        "cuhk03": {1: [1, 2], 2: [1]},
        "prid": {1: [1, 2], 2: [2]},
        "caviar": {1: [1, 2]},
        "3dpes": {1: [1, 2], 2: [1]},
    }
