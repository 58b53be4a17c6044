from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from rich.console import Console

from reid_pipeline.reid.checkpoints import load_model
from reid_pipeline.reid.datasets.samples import Sample, read_crop
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training import outlines, run
from reid_pipeline.reid.training.augmentation import augment
from reid_pipeline.reid.training.config import AugmentationConfig, BatchConfig
from reid_pipeline.reid.training.redressed_people import redressed_people
from reid_pipeline.reid.training.sampling import plan_epoch
from reid_pipeline.reid.training.stored_outputs import StoredOutputs
from reid_pipeline.runtime.weights import DownloadError

pytestmark = pytest.mark.usefixtures("one_thread")

OUTLINE = np.pad(np.full((96, 24), 255, np.uint8), ((0, 0), (12, 12)))


def on_ground(person, shot, left=12):
    """A figure 24 pixels wide, in two plain colours, on grainy ground."""
    picture = np.random.default_rng([person, shot]).integers(90, 150, (96, 48, 1), np.uint8).repeat(3, 2)
    picture[:, left : left + 24] = np.random.default_rng(person).integers(0, 255, (2, 1, 3)).repeat(48, 0)
    return picture


def outlined(people):
    return [
        Sample((partial(on_ground, person, shot),), person, shot, outline=OUTLINE)
        for person in range(people)
        for shot in range(2)
    ]


@pytest.mark.parametrize(("treatment", "changes_person"), [("background", False), ("relight", True)])
def test_a_treatment_changes_only_its_side_of_the_outline(treatment, changes_person):
    torch.manual_seed(0)
    pixels = torch.from_numpy(np.stack([np.dstack([on_ground(person, 0), OUTLINE]) for person in range(16)]))
    config = AugmentationConfig(flip=0, shift_px=0, erase=0, **{treatment: 1})
    images = augment(pixels, config, ModelSpec(mean=(0, 0, 0), std=(1, 1, 1)))
    changes = (images.permute(0, 2, 3, 1) - pixels[..., :3] / 255).abs()
    changed = torch.from_numpy((OUTLINE > 0) == changes_person)
    assert changes[:, changed].mean() > 0.03 and changes[:, ~changed].max() < 1e-3


def test_redressed_people_are_new_repeatable_and_wear_one_outfit_on_their_own_ground():
    samples = outlined(20)
    made, again = (redressed_people(samples, 100, 1, seed=0) for _ in range(2))
    pictures = np.array([read_crop(each.crops[0]) for each in made], float)
    assert [each.person for each in made] == np.repeat(range(100, 120), 2).tolist()
    assert np.array_equal(pictures, [read_crop(each.crops[0]) for each in again])

    real = np.array([read_crop(each.crops[0]) for each in samples], float)
    ground, chest = np.s_[..., :10, :], np.s_[..., 24:40, 16:32, :]
    sources = real[[np.abs(real[ground] - each[ground]).mean((1, 2, 3)).argmin() for each in pictures]]
    assert np.abs(pictures - sources)[ground].max() <= 2 and np.abs(pictures - sources)[chest].mean() > 30
    assert np.abs(pictures[::2] - pictures[1::2])[chest].mean() < 2


def test_a_picture_with_nobody_outlined_is_left_as_it_is():
    sample = replace(outlined(1)[0], outline=np.zeros_like(OUTLINE))
    made = redressed_people([sample], 1, 2, seed=0)
    assert np.abs(read_crop(made[0].crops[0]).astype(int) - read_crop(sample.crops[0])).max() <= 2


def test_made_up_people_do_not_crowd_out_those_with_many_pictures():
    counts = [20] * 10 + [2] * 100
    samples = [
        Sample((), person, 0, site=site) for site in (0, 1) for person, count in enumerate(counts) for _ in range(count)
    ]
    plan = plan_epoch(samples, ModelSpec(), BatchConfig(people=8, samples=2), np.random.default_rng(0), 100, True)
    assert np.mean([samples[each].person < 10 for each in plan.flat]) == pytest.approx(0.5, abs=0.03)


@pytest.mark.slow
def test_outlines_follow_a_figure_that_is_off_centre_and_are_stored(tmp_path, monkeypatch):
    lefts = [12] * 28 + [2, 22] * 2
    samples = [Sample((partial(on_ground, person, 0, left),), person, 0) for person, left in enumerate(lefts)]
    stored = StoredOutputs(tmp_path, Console(quiet=True))
    try:
        found = outlines.with_outlines(samples, stored, torch.device("cpu"))
    except DownloadError:
        pytest.skip("the model hub cannot be reached")
    for sample, left in zip(found[-4:], lefts[-4:], strict=True):
        figure = np.roll(OUTLINE, left - 12, 1) > 0
        assert sample.outline[figure].mean() > sample.outline[~figure].mean() + 80

    monkeypatch.setattr(outlines, "_load_network", None)
    assert np.array_equal(outlines.with_outlines(samples, stored, torch.device("cpu"))[0].outline, found[0].outline)


@pytest.mark.slow
def test_with_labels_beside_the_teachers_the_student_keeps_its_width_and_resumes(recipe, market, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "with_outlines", lambda samples, *_: [replace(each, outline=OUTLINE) for each in samples])
    monkeypatch.setattr(
        run,
        "teacher_outputs",
        lambda _, samples, *__: np.float32([read_crop(s.crops[0]).mean((0, 1)) for s in samples]),
    )
    config = recipe(
        teacher=["colour"],
        mixed_people=0.25,
        redressed_people=0.5,
        model={"depth": 50},
        augmentation={"background": 0.5, "relight": 0.5},
        loss={"beside_teachers": 0.2},
        schedule={"epochs": 1},
    )
    weights = run.train(config, market, tmp_path, "cpu", quiet=True)
    trained = weights.read_bytes()
    assert load_model(weights).spec.embedding_width == 2048
    assert run.train(config, market, tmp_path, "cpu", quiet=True).read_bytes() == trained
    assert torch.load(tmp_path / "checkpoint.pt")["objective"]["prototypes"].any(1).sum() > 8
