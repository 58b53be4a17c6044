import numpy as np
import pytest

from reid_pipeline.reid.colour import Correction, fit_corrections


def people(seed, count=150):
    """Crops with a top and a bottom of random colours."""
    rng = np.random.default_rng(seed)
    colours = rng.uniform(50, 170, (count, 2, 1, 1)) + rng.normal(0, 15, (count, 2, 1, 3))
    return list(colours.repeat(24, 1).repeat(24, 2).clip(0, 255).astype(np.uint8))


def error(first, second):
    return np.abs(np.array(first, float) - second).mean()


@pytest.mark.parametrize(
    "look",
    [Correction(gains=(0.75, 0.6, 0.45)), Correction(gains=(0.8, 0.95, 1.2)), Correction(gamma=1.5, saturation=0.6)],
)
def test_most_of_a_cameras_look_is_undone_from_other_people(look):
    true = people(0)
    seen = list(map(look.apply, true))
    found = fit_corrections({"odd": seen, "a": people(1), "b": people(2)})
    assert error(list(map(found["odd"].apply, seen)), true) < 0.5 * error(seen, true)


@pytest.mark.parametrize("seed", range(5))
def test_cameras_that_differ_only_in_who_walked_by_hardly_change(seed):
    cameras = {name: people([seed, name], 40) for name in range(4)}
    for name, correction in fit_corrections(cameras).items():
        assert error(list(map(correction.apply, cameras[name])), cameras[name]) < 6


def test_a_camera_that_saw_few_people_is_left_alone():
    dark = [crop // 2 for crop in people(0, 5)]
    assert "dark" not in fit_corrections({"dark": dark, "a": people(1), "b": people(2)})


def test_no_correction_changes_nothing():
    crop = np.random.default_rng(0).integers(256, size=(9, 7, 3), dtype=np.uint8)
    assert np.array_equal(Correction().apply(crop[:, ::2]), crop[:, ::2])
