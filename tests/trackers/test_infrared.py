import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reid_pipeline
from reid_pipeline.trackers.infrared import is_infrared
from tests.staging import BACKDROP, walk, write_video

BOX = np.array([[300, 100, 371, 259]])


def view(top, bottom, backdrop=(128, 128, 128)):
    picture = np.full((360, 640, 3), backdrop, np.uint8)
    picture[100:180, 300:372], picture[180:260, 300:372] = top, bottom
    picture[104:120, 324:348] = np.add(top, (14, 2, -8)) if len(set(top)) > 1 else top
    return picture


def test_someone_in_muted_colours_on_a_grey_background_is_in_colour():
    assert not is_infrared(view((70, 64, 62), (58, 62, 70)), BOX)


def test_someone_in_grey_and_black_in_a_colour_view_is_in_colour():
    picture = view((110, 110, 110), (15, 15, 15))
    assert is_infrared(picture, BOX)
    picture[300:] = (90, 120, 80)
    assert not is_infrared(picture, BOX)


@given(st.integers(0, 99), st.floats(0.94, 1.08), st.floats(0.94, 1.08), st.integers(-8, 8))
def test_monochrome_is_infrared_with_a_slight_tint_noise_and_a_coloured_logo(seed, red, blue, cast):
    rng = np.random.default_rng(seed)
    grey = cv2.resize(rng.uniform(20, 220, (18, 32)), (640, 360))
    picture = grey[..., None] * (red, 1, blue) + (cast, 0, cast) + rng.normal(0, 0.8, (360, 640, 3))
    picture[4:12, 4:24] = (255, 0, 0)
    assert is_infrared(picture.round().astype(np.uint8), BOX)


@pytest.mark.slow
def test_sightings_in_a_grey_view_are_infrared_only_once_its_colour_goes(tmp_path, stand_ins):
    pictures = walk([(0, 0, 0.0), (0, 1, 5.0)], 9)
    for number, picture in enumerate(pictures):
        figure = picture[..., 1] != BACKDROP
        tints = (picture[figure] - picture[figure].mean(-1, keepdims=True)) / 25
        picture[figure] = 50 + tints * (number < 45)
    write_video(tmp_path / "site/yard.mp4", pictures)
    people = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results.people
    seen = sorted((each.offset_s, each.infrared) for person in people for each in person.sightings)
    assert seen == [(0, False), (5, True)]
