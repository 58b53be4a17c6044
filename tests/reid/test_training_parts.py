"""Losses, schedules, sampling and augmentation, against their published definitions."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reid_pipeline.config.yaml_file import load_config
from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.clips import dense_clips, random_clip
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training.augmentation import augment
from reid_pipeline.reid.training.config import AugmentationConfig, BatchConfig, ScheduleConfig, TrainingConfig
from reid_pipeline.reid.training.losses import weighted_triplet_loss
from reid_pipeline.reid.training.objective import AGWObjective
from reid_pipeline.reid.training.sampling import plan_epoch

CONFIGS = Path(__file__).parents[2] / "configs"
RAW = ModelSpec(mean=(0, 0, 0), std=(1, 1, 1))
BATCH = BatchConfig(people=3, samples=4)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("as_released", [False, True])
def test_the_triplet_loss_of_four_points(as_released):
    points = torch.tensor([[0.0, 0], [1, 0], [0, 2], [3, 0]], requires_grad=True)
    loss = weighted_triplet_loss(points, torch.tensor([0, 0, 1, 1]), as_released)
    loss.backward()
    assert loss.item() == pytest.approx(0.8852, abs=1e-4)
    assert points.grad.isfinite().all()


@pytest.mark.parametrize("spread", [6, 16, 19, 32])
def test_the_released_triplet_loss_has_an_epsilon_in_its_softmax(spread):
    features, labels = torch.randn(64, 2048, dtype=torch.float64) * spread / 64, torch.arange(64) // 4
    distances, same = torch.cdist(features, features), labels[:, None] == labels
    far, near = distances.exp() * same, (-distances).exp() * ~same
    for as_released, epsilon in ((True, 1e-6), (False, 0)):
        margins = (far * distances).sum(1) / far.sum(1) - (near * distances).sum(1) / (near.sum(1) + epsilon)
        torch.testing.assert_close(weighted_triplet_loss(features, labels, as_released), margins.exp().log1p().mean())


def test_centres_follow_the_unweighted_loss(recipe):
    config = recipe()
    objective = AGWObjective(AGW(config.model), config, torch.zeros(3))
    images, labels = torch.randn(2, 3, 32, 16), torch.tensor([0, 1])
    before, features = objective.centre_loss.centres.detach().clone(), objective.features(images)
    objective(images, labels)["loss"].backward()
    objective.constant_optimisers()[0].step()
    # The gradient is 2 (centre - feature) / 2 and the rate 0.5, so each centre moves half way.
    torch.testing.assert_close(objective.centre_loss.centres, torch.cat(((before[:2] + features) / 2, before[2:])))


def test_schedules():
    published = [ScheduleConfig().rate_factor(epoch - 1) for epoch in (1, 10, 40, 41, 70, 71, 120)]
    assert published == pytest.approx([0.1, 1, 1, 0.1, 0.1, 0.01, 0.01])
    cosine = ScheduleConfig(epochs=12, warmup_epochs=2, decay="cosine")
    assert [cosine.rate_factor(epoch) for epoch in (0, 2, 7)] == pytest.approx([0.5, 1, 0.5])


def test_the_published_recipe_is_the_default():
    assert load_config(CONFIGS / "agw.yaml", TrainingConfig) == TrainingConfig()


@pytest.mark.parametrize(
    "path",
    sorted(path for path in CONFIGS.glob("*.yaml") if not path.stem.startswith("cams") and path.stem != "agw"),
    ids=lambda path: path.stem,
)
def test_the_variants_recipes_load(path):
    assert load_config(path, TrainingConfig) != TrainingConfig()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dataset: duke", "unknown data set"),
        ("model: {depth: 51}", "depth"),
        ("batch: {people: 1}", "people"),
        ("augmentation: {erase: 2}", "erase"),
        ("augmentation: {shift_px: 500}", "out of view"),
        ("optimizer: {rate: 1}", "did you mean 'optimiser'"),
    ],
)
def test_a_bad_recipe_is_refused_by_line(tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(f"seed: 1\n{text}\n")
    with pytest.raises(ReidError, match=f"line 2.*{cause}"):
        load_config(tmp_path / "recipe.yaml", TrainingConfig)


def samples_of(counts, infrared=False):
    return [Sample((), person, 0, infrared) for person, count in enumerate(counts) for _ in range(count)]


def people_in(plan, samples):
    return np.array([sample.person for sample in samples])[plan]


@given(st.lists(st.integers(1, 14), min_size=3, max_size=9), st.sampled_from([1, 4]))
def test_batches_hold_distinct_people_and_repeat_only_scarce_images(counts, clip_length):
    samples = samples_of(counts)
    plan = plan_epoch(samples, ModelSpec(clip_length=clip_length), BATCH, np.random.default_rng(0))
    for batch in people_in(plan, samples):
        assert list(Counter(batch).values()) == [4, 4, 4]
    assert all(uses == 1 or counts[samples[number].person] < 4 for number, uses in Counter(plan.flat).items())
    if clip_length > 1:
        assert len(set(people_in(plan, samples).flat)) == len(counts) // 3 * 3 == len(plan) * 3


def test_two_stream_batches_show_the_same_people_in_both_halves():
    samples = samples_of([5, 6, 7, 8, 9]) + samples_of([2, 2, 2, 2], infrared=True)
    plan = plan_epoch(samples, ModelSpec(two_stream=True), BATCH, np.random.default_rng(0))
    assert np.array_equal(people_in(plan[:, :12], samples), people_in(plan[:, 12:], samples))
    assert all([samples[number].infrared for number in batch] == [False] * 12 + [True] * 12 for batch in plan)
    with pytest.raises(ReidError, match="only 0 people with both"):
        plan_epoch(samples_of([5, 6, 7]), ModelSpec(two_stream=True), BATCH, np.random.default_rng(0))


def test_dense_clips_are_interleaved():
    assert dense_clips(14, 6).tolist() == [[0, 3, 6, 9, 12, 13], [1, 4, 7, 10, 13, 13], [2, 5, 8, 11, 13, 13]]
    assert dense_clips(2, 4).tolist() == [[0, 1, 1, 1]]
    assert len(dense_clips(900, 4)) == 50


@given(st.integers(1, 200), st.integers(1, 8), st.integers(0, 99))
def test_a_random_clip_takes_one_frame_from_each_stretch(frames, length, seed):
    clip, dense = random_clip(frames, length, np.random.default_rng(seed)), dense_clips(frames, length)
    assert (dense[0] <= clip).all() and (clip < np.minimum(dense[0] + np.ceil(frames / length), frames)).all()


def augmented(pixels, spec=RAW, **settings):
    config = AugmentationConfig(**{"flip": 0, "shift_px": 0, "erase": 0} | settings)
    return augment(pixels, config, spec).permute(0, 2, 3, 1)


def test_flips_and_shifts_move_whole_pixels():
    image = torch.randint(1, 256, (32, 16, 3), dtype=torch.uint8)
    padded = [torch.nn.functional.pad(each / 255, (0, 0, 1, 1, 1, 1)) for each in (image, image.flip(1))]
    allowed = torch.stack([each[y : y + 32, x : x + 16] for each in padded for y, x in np.ndindex(3, 3)])
    results = augmented(image.expand(200, -1, -1, -1), flip=0.5, shift_px=1)
    error, chosen = (results[:, None] - allowed).abs().amax((2, 3, 4)).min(1)
    assert error.max() < 1e-4
    assert len(chosen.unique()) == 18


def test_erasing_fills_a_rectangle_in_half_of_the_images():
    results = augmented(torch.zeros(400, 64, 32, 3, dtype=torch.uint8), ModelSpec(), erase=0.5)
    masks = (results == torch.tensor(ModelSpec().mean)).all(3)
    assert torch.equal(masks, masks.any(1, keepdim=True) & masks.any(2, keepdim=True))
    shares = masks.float().mean((1, 2))
    assert 160 < (shares > 0).sum() < 240
    assert shares[shares > 0].min() > 0.015 and 0.35 < shares.max() < 0.42


@pytest.mark.parametrize("treatment", ["partial", "zoom", "occlude", "blur", "colour"])
def test_each_treatment_changes_its_share_of_images_and_stays_in_range(treatment):
    pixels = torch.randint(0, 256, (200, 128, 16, 3), dtype=torch.uint8)
    results = augmented(pixels, **{treatment: 0.3})
    assert 35 < ((results - pixels / 255).abs().amax((1, 2, 3)) > 1e-3).sum() < 85
    assert results.min() >= 0 and results.max() <= 1 + 1e-5
