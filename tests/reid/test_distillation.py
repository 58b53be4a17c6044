import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import ModelRecord
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.checkpoints import load_model, save_model
from reid_pipeline.reid.datasets import open_dataset
from reid_pipeline.reid.datasets.samples import Sample, read_crop
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.slimming import slim
from reid_pipeline.reid.training import lessons
from reid_pipeline.reid.training.batches import Batches
from reid_pipeline.reid.training.distillation import DistillationObjective
from reid_pipeline.reid.training.mixed_people import mixed_people
from reid_pipeline.reid.training.run import train
from reid_pipeline.reid.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.mark.slow
def test_a_narrower_student_comes_to_agree_with_a_teacher_that_stays_as_it_is(recipe, market):
    torch.manual_seed(0)
    config, teacher = recipe(optimiser={"rate": 1e-3}), slim(load_model(resolve_embedder(None)))
    teacher.spec = teacher.spec.model_copy(update={"height": 64, "width": 32})
    before = {name: tensor.clone() for name, tensor in teacher.state_dict().items()}
    batches = Batches(open_dataset("market1501", market, 0).training_samples(), config, torch.device("cpu"))
    trainer = Trainer(DistillationObjective(AGW(config.model), config, teacher), batches)
    first, *_, last = (trainer.run_epoch() for _ in range(8))
    assert last["embedding"] < first["embedding"] and last["regions"] < first["regions"] / 10
    assert all(torch.equal(tensor, before[name]) for name, tensor in teacher.state_dict().items())


@pytest.mark.slow
def test_a_slim_student_is_saved_slim_and_resumes(recipe, market, tmp_path):
    start = load_model(resolve_embedder(None))
    start.spec = start.spec.model_copy(update={"height": 32, "width": 16})
    save_model(start, path := tmp_path / "teacher.safetensors")
    config = recipe(
        teacher=str(path),
        start_from=str(path),
        model={"depth": 50, "ibn": True, "stem_relu": True, "height": 32, "width": 32},
        batch={"people": 8, "samples": 4},
        schedule={"epochs": 1},
    )
    weights = train(config, market, tmp_path / "out", "cpu", quiet=True)
    trained = weights.read_bytes()
    assert len(trained) < sum(2 * each.numel() for each in AGW(config.model).parameters()) / 2
    assert load_model(weights)(torch.zeros(1, 3, 32, 32)).shape == (1, 2048)
    assert train(config, market, tmp_path / "out", "cpu", quiet=True).read_bytes() == trained


def test_a_clip_model_is_refused(recipe, market, tmp_path):
    with pytest.raises(ReidError, match="only AGW image models"):
        train(recipe(teacher="light", model={"clip_length": 2}), market, tmp_path, "cpu", quiet=True)


@pytest.mark.slow
def test_several_teachers_are_asked_once_and_the_student_learns_their_targets(recipe, market, tmp_path, monkeypatch):
    asked = []

    class Halves:
        """Embeds the mean colour of a crop's upper or lower half."""

        def __init__(self, name, device):
            self.record, self.half = ModelRecord(name, name, device, "fp32"), ["upper", "lower"].index(name)

        def embed(self, crops, infrared):
            asked.append(len(crops))
            return np.array([np.split(crop, 2)[self.half].mean((0, 1)) - 128 for crop in crops])

    monkeypatch.setattr(lessons, "Embedder", Halves)
    config = recipe(teacher=["upper", "lower"], mixed_people=0.5, augmentation={"erase": 0}, schedule={"epochs": 6})
    weights = train(config, market, tmp_path / "out", "cpu", quiet=True)
    assert asked == [48, 48] and load_model(weights).spec.embedding_width == 512
    assert train(config, market, tmp_path / "out", "cpu", quiet=True) == weights and len(asked) == 2
    curve = [each.value for each in EventAccumulator(str(tmp_path / "out/tensorboard")).Reload().Scalars("embedding")]
    assert curve[-1] < curve[0] and curve[-1] < 1  # Unrelated unit vectors would give 2.


def test_targets_lose_what_a_camera_adds_to_everyone():
    rng = np.random.default_rng(0)
    looks, casts = rng.normal(size=(1000, 16)), 3 * rng.normal(size=(2, 16))
    samples = [Sample((), person, camera) for person in range(1000) for camera in range(2)]
    outputs = np.float32([looks[each.person] + casts[each.camera] for each in samples])
    targets = lessons.joined_targets([outputs], samples, 20)
    assert targets.shape == (2000, 20) and (targets[::2] * targets[1::2]).sum(1).min() > 0.9


def test_mixed_people_are_new_repeatable_and_wear_one_outfit(market):
    samples = open_dataset("market1501", market).training_samples()
    made, again = (mixed_people(samples, 1, seed=0) for _ in range(2))
    pictures = np.array([read_crop(each.crops[0]) for each in made], float)
    assert len(made) == len(samples) and min(each.person for each in made) > max(each.person for each in samples)
    assert np.array_equal(pictures, [read_crop(each.crops[0]) for each in again])
    assert np.abs(pictures[::2] - pictures[1::2]).mean() < 15 < np.abs(pictures[2:] - pictures[:-2]).mean()
