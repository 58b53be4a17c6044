import pytest
import torch

from reid_pipeline.reid.datasets import open_dataset
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.training.batches import Batches
from reid_pipeline.reid.training.objective import AGWObjective
from reid_pipeline.reid.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def deterministic_kernels():
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        yield


def trainer_for(config, market, device="cuda"):
    torch.manual_seed(0)
    batches = Batches(open_dataset("market1501", market).training_samples(), config, torch.device(device))
    return Trainer(AGWObjective(AGW(config.model), config, batches.sites), batches)


@pytest.mark.parametrize("kind", ["adam", "sgd"])
def test_a_graph_trains_as_eager_steps_do(recipe, market, kind):
    losses = []
    for cuda_graph in (False, True):
        config = recipe(
            optimiser={"kind": kind},
            schedule={"warmup_epochs": 3},
            augmentation={"colour": 0.5, "blur": 0.5, "occlude": 0.5},
            compute={"cuda_graph": cuda_graph, "precision": "fp32"},
        )
        trainer = trainer_for(config, market)
        losses.append([trainer.run_epoch()["loss"] for _ in range(3)])
    assert losses[1] == pytest.approx(losses[0], rel=0.02)


@pytest.mark.parametrize(("first", "second"), [("cuda", "cuda"), ("cpu", "cuda"), ("cuda", "cpu")])
def test_a_run_resumes_on_any_device(recipe, market, first, second):
    config = recipe(optimiser={"weight_averaging": 0.9})
    stopped, resumed = trainer_for(config, market, first), trainer_for(config, market, second)
    first_loss = stopped.run_epoch()["loss"]
    resumed.load_state_dict(stopped.state_dict())
    losses = [resumed.run_epoch()["loss"] for _ in range(3)]
    assert resumed.epochs_done == 4
    assert losses[-1] < first_loss
