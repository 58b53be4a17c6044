"""Settings that have no effect, and trainings that go on after their teachers or pictures have changed."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from rich.console import Console
from torch.nn import functional as F

from reid_pipeline.config.yaml_file import load_config
from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.checkpoints import save_model
from reid_pipeline.reid.datasets import open_dataset
from reid_pipeline.reid.datasets.samples import Sample, read_crop
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training.batches import Batches
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.lesson_objective import LessonObjective
from reid_pipeline.reid.training.run import _live_teacher, train
from reid_pipeline.reid.training.starting_weights import starting_model
from reid_pipeline.reid.training.stored_outputs import StoredOutputs
from reid_pipeline.reid.training.trainer import Trainer
from reid_pipeline.reid.training.unused_settings import unused_settings

pytestmark = pytest.mark.usefixtures("one_thread")
CPU = torch.device("cpu")


@pytest.mark.slow
@pytest.mark.parametrize("reduced_width", [8, None])
def test_a_resumed_student_meets_its_targets_again_when_their_axes_have_changed(recipe, market, reduced_width):
    torch.manual_seed(0)
    config = recipe(teacher=["any"], model={"reduced_width": reduced_width})
    samples = open_dataset("market1501", market, 0).training_samples()
    targets = F.normalize(torch.randn(len(samples), 8))
    targets = F.normalize(targets - targets.mean(0))

    def student(its_targets):
        batches = Batches(samples, config, CPU)
        objective = LessonObjective(AGW(config.model), config, its_targets.clone(), batches)
        objective.fit_head(samples, CPU)
        return objective, Trainer(objective, batches)

    state = student(targets)[1].state_dict()
    unchanged, trainer = student(targets)
    trainer.load_state_dict(state)
    assert torch.equal(unchanged.targets, targets)

    changed, trainer = student(-targets.flip(1))
    trainer.load_state_dict({name: value for name, value in state.items() if name != "targets_digest"})
    assert F.cosine_similarity(changed.targets, targets).mean() > 0.9 and changed.model.training
    torch.testing.assert_close(changed.targets @ changed.targets.T, targets @ targets.T)


@pytest.mark.parametrize("as_files", [True, False])
def test_stored_outputs_are_not_taken_for_other_pictures_of_the_same_names(figure, tmp_path, as_files):
    asked = []

    def colours(samples):
        asked.append(len(samples))
        return np.array([read_crop(each.crops[0]).mean((0, 1)) for each in samples])

    def outputs(person):
        Image.fromarray(figure(person, 0)).save(file := tmp_path / "0.jpg")
        samples = [Sample((file if as_files else partial(figure, person, 0),), 0, 0)]
        return StoredOutputs(tmp_path / "lessons", Console(quiet=True)).of(samples, colours, "key", "")

    first, again, other = outputs(1), outputs(1), outputs(2)
    assert len(asked) == 2 and np.array_equal(first, again) and not np.allclose(first, other)


def test_labels_beside_a_lone_agw_teacher_are_not_dropped(recipe, tmp_path):
    save_model(AGW(ModelSpec(depth=18)), teacher := tmp_path / "teacher.safetensors")
    assert _live_teacher(recipe(teacher=str(teacher))) is not None
    assert _live_teacher(recipe(teacher=str(teacher), loss={"beside_teachers": 0.2})) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("loss: {beside_teachers: 0.2}", "needs a 'teacher'"),
        ("model: {colours: bgr}", "trained on rgb"),
        ("teacher: ''", "teacher: should not be empty"),
        ("teacher: [light, '']", "teacher: should not be empty"),
        ("dataset: {a: b}", "dataset: should be"),
        ("model: {non_local_width: x}", "non_local_width: should be"),
    ],
)
def test_settings_that_cannot_be_followed_are_refused(tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(ReidError, match=f"line 1.*{cause}"):
        load_config(tmp_path / "recipe.yaml", TrainingConfig)


@pytest.mark.parametrize(
    ("changes", "sentence"),
    [
        ({"teacher": "light", "loss": {"kind": "prototypes"}}, "loss.kind has no effect with a teacher."),
        ({"loss": {"kind": "prototypes", "dropout": 0.5}}, "loss.dropout has no effect with loss.kind: prototypes."),
        ({"model": {"architecture": "siglip2"}}, "model.depth has no effect with siglip2."),
        ({"model": {"patch_dropout": 0.5}}, "model.patch_dropout has no effect without siglip2."),
        (
            {"schedule": {"warmup_epochs": 2, "decay": "cosine"}},
            "schedule.decay has no effect when every epoch is a warm-up.",
        ),
        ({"batch": {"sites": 1}}, "batch.sites has no effect with one data set."),
    ],
)
def test_settings_with_no_effect_are_named(recipe, changes, sentence):
    assert unused_settings(recipe(**changes), 1) == [sentence]


def test_our_recipes_have_no_settings_without_effect():
    recipes = [each for each in Path(__file__).parents[2].glob("configs/*.yaml") if not each.name.startswith("cams")]
    assert recipes and not any(unused_settings(load_config(each, TrainingConfig), 2) for each in recipes)


def test_one_outline_is_not_used_for_a_whole_tracklet(recipe, market, tmp_path):
    shutil.copytree(market / "bounding_box_train", folder := tmp_path / "bounding_box_train")
    shutil.copy(folder / "0001_c1s1_000000_00.png", folder / "0001_c1s1_000000_01.png")
    with pytest.raises(ReidError, match="holds tracklets"):
        train(recipe(dataset="tracklets", augmentation={"background": 0.5}), tmp_path, tmp_path / "out", "cpu")


def test_a_start_that_cannot_be_used_says_what_to_do(tmp_path):
    (tmp_path / "model.onnx").touch()
    with pytest.raises(ReidError, match="can only be a 'teacher'"):
        starting_model(ModelSpec(depth=18), str(tmp_path / "model.onnx"))
    save_model(AGW(ModelSpec(depth=18)), path := tmp_path / "earlier.safetensors")
    with pytest.raises(ReidError, match=r"Its own is model: \{architecture: agw, depth: 18, ibn: false"):
        starting_model(ModelSpec(depth=34), str(path))
