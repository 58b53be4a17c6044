import pytest
import torch

from reid_pipeline.errors import ReidError
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.checkpoints import load_model, save_model
from reid_pipeline.reid.datasets import open_dataset
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.slimming import slim
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training.batches import Batches
from reid_pipeline.reid.training.distillation import DistillationObjective
from reid_pipeline.reid.training.run import train
from reid_pipeline.reid.training.trainer import Trainer

pytestmark = pytest.mark.usefixtures("one_thread")


def test_a_narrower_student_comes_to_agree_with_a_teacher_that_stays_as_it_is(recipe, market):
    torch.manual_seed(0)
    config, teacher = recipe(optimiser={"rate": 1e-3}), slim(load_model(resolve_embedder(None)))
    teacher.spec = teacher.spec.model_copy(update={"height": 64, "width": 32})
    before = {name: tensor.clone() for name, tensor in teacher.state_dict().items()}
    batches = Batches(open_dataset("market1501", market, 0).training_samples(), config, torch.device("cpu"))
    trainer = Trainer(DistillationObjective(AGW(config.model), config, teacher), batches)
    first, last = trainer.run_epoch(), trainer.run_epoch()
    assert last["embedding"] < first["embedding"] and last["regions"] < first["regions"]
    assert all(torch.equal(tensor, before[name]) for name, tensor in teacher.state_dict().items())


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
    assert len(trained) < path.stat().st_size / 2
    assert load_model(weights)(torch.zeros(1, 3, 32, 32)).shape == (1, 2048)
    assert train(config, market, tmp_path / "out", "cpu", quiet=True).read_bytes() == trained


def test_a_clip_model_is_refused(recipe):
    config = recipe(model={"clip_length": 2})
    with pytest.raises(ReidError, match="only image models"):
        DistillationObjective(AGW(config.model), config, AGW(ModelSpec(depth=18)))
