import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from filelock import FileLock
from safetensors.torch import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torchvision.models import resnet18

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.checkpoints import load_model, save_model
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training import starting_weights
from reid_pipeline.reid.training.batches import Batches
from reid_pipeline.reid.training.objective import AGWObjective
from reid_pipeline.reid.training.run import train
from reid_pipeline.reid.training.starting_weights import starting_model
from reid_pipeline.reid.training.trainer import Trainer

CPU = torch.device("cpu")
pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def samples(figure):
    def make(frames=1, infrared=False):
        def crop(person, shot):
            pixels = figure(person, shot)
            return (pixels.mean(2, keepdims=True).repeat(3, 2).astype(np.uint8) if infrared else pixels).copy

        return [
            Sample(tuple(crop(person, 10 * shot + frame) for frame in range(frames)), 10 * person, 0, infrared)
            for person, shot in np.ndindex(4, 4)
        ]

    return make


def as_yaml(config, path):
    path.write_text(yaml.safe_dump(config.model_dump(mode="json")))
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {"compute": {"precision": "fp32"}},
        {"model": {"clip_length": 2, "reduced_width": 64, "frame_pooling": "gem"}, "loss": {"dropout": 0.2}},
        {"model": {"two_stream": True}, "loss": {"centre_weight": 0}, "optimiser": {"head_rate_factor": 10}},
        {"augmentation": {"partial": 1}, "model": {"ibn": True}},
    ],
    ids=["image", "video", "infrared", "partial"],
)
def test_each_task_learns(recipe, samples, changes):
    config = recipe(**changes)
    data = samples(frames=2 * config.model.clip_length - 1) + samples(infrared=True) * config.model.two_stream
    torch.manual_seed(0)
    batches = Batches(data, config, CPU)
    trainer = Trainer(AGWObjective(AGW(config.model), config, batches.sites), batches)
    epochs = [trainer.run_epoch() for _ in range(12 // len(batches.plan(0).labels))]
    assert epochs[-1]["loss"] < 0.8 * epochs[0]["loss"]
    assert epochs[-1]["accuracy"] > 0.6


def test_batches_are_the_same_from_memory_and_from_disk(recipe, samples):
    data = samples(frames=5)
    cached, streamed = (Batches(data, recipe(model={"clip_length": 2}, compute={"cache_gb": gb}), CPU) for gb in (1, 0))
    epoch = cached.plan(3)
    torch.testing.assert_close(list(cached.load(epoch)), list(streamed.load(streamed.plan(3))))
    assert np.array_equal(epoch.crops // 20, epoch.labels.repeat(2, axis=1))


def test_processes_get_equal_shares_that_cover_the_epoch(recipe, samples):
    batches = Batches(samples(), recipe(), CPU)
    shares = [batches.plan(0, rank, 3).crops for rank in range(3)]
    assert [len(share) for share in shares] == [1, 1, 1]
    assert set(np.ravel(shares)) == set(range(16))


@pytest.mark.slow
def test_a_killed_run_resumes_exactly(recipe, market, tmp_path, monkeypatch):
    config = recipe(optimiser={"weight_averaging": 0.9}, loss={"dropout": 0.1}, compute={"checkpoint_every_s": 0})
    unbroken = train(config, market, tmp_path / "unbroken", "cpu")

    def die_in_second_epoch(trainer, on_step, run_epoch=Trainer.run_epoch):
        return run_epoch(trainer, lambda *_: sys.exit()) if trainer.epochs_done else run_epoch(trainer)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Trainer, "run_epoch", die_in_second_epoch)
        train(config, market, tmp_path / "killed", "cpu")
    assert not (tmp_path / "killed/model.safetensors").exists()
    assert train(config, market, tmp_path / "killed", "cpu").read_bytes() == unbroken.read_bytes()

    curves = EventAccumulator(str(tmp_path / "killed/tensorboard")).Reload()
    assert [point.step for point in curves.Scalars("triplet")] == [1, 2]


@pytest.mark.slow
def test_nothing_in_the_output_folder_is_lost(recipe, market, tmp_path, command):
    config, out = recipe(schedule={"epochs": 1}), tmp_path / "out"
    arguments = "train", "--config", as_yaml(config, tmp_path / "recipe.yaml"), "--out", out, "--device", "cpu"
    status, printed, progress = command(*arguments, "--data", market)
    assert (status, printed.strip()) == (0, str(out / "model.safetensors"))
    assert "Epoch 1/1" in progress
    weights = (out / "model.safetensors").read_bytes()

    with pytest.raises(ReidError, match="different 'seed'"):
        train(config.model_copy(update={"seed": 1}), market, out, "cpu")
    next(shutil.copytree(market, tmp_path / "other").glob("bounding_box_train/*")).unlink()
    assert "other data" in command(*arguments, "--data", tmp_path / "other")[2]
    with FileLock(out / ".lock"), pytest.raises(ReidError, match="another process"):
        train(config, market, out, "cpu")
    (out / "checkpoint.pt").write_bytes(b"cut short")
    assert "cannot resume" in command(*arguments, "--data", market)[2]
    (out / "checkpoint.pt").unlink()
    assert "already exists" in command(*arguments, "--data", market)[2]
    assert (out / "model.safetensors").read_bytes() == weights


def test_a_run_that_cannot_start_writes_nothing(recipe, market, tmp_path):
    with pytest.raises(ReidError, match="only 8 people"):
        train(recipe(batch={"people": 9}), market, tmp_path / "out", "cpu")
    with pytest.raises(ReidError, match="no device 'tpu'"):
        train(recipe(), market, tmp_path / "out", "tpu")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_diverged_run_saves_no_weights_and_can_be_retried(recipe, market, tmp_path):
    with pytest.raises(ReidError, match="the loss became"):
        train(recipe(optimiser={"rate": 1e20}), market, tmp_path, "cpu")
    assert not (tmp_path / "model.safetensors").exists()
    assert train(recipe(schedule={"epochs": 1}), market, tmp_path, "cpu").exists()


@pytest.mark.slow
def test_torchrun_shares_the_epoch_between_processes(recipe, market, tmp_path):
    config = recipe(schedule={"epochs": 1})
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    options = ["--config", as_yaml(config, tmp_path / "recipe.yaml"), "--data", market, "--out", tmp_path / "out"]
    arguments = [*launcher, "--nproc-per-node=2", "-m", "reid_pipeline", "train", *options, "--device", "cpu"]
    subprocess.run(arguments, check=True, timeout=300, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert load_model(tmp_path / "out/model.safetensors").bottleneck.num_batches_tracked == 2


def test_imagenet_weights_fill_both_stems_and_both_halves_of_ibn(tmp_path, monkeypatch):
    imagenet = {name: torch.rand(tensor.shape) for name, tensor in resnet18().state_dict().items()}
    save_file(imagenet, tmp_path / "imagenet.safetensors")
    monkeypatch.setattr(starting_weights, "hub_file", lambda repo, name: tmp_path / "imagenet.safetensors")
    model = starting_model(ModelSpec(depth=18, ibn=True, two_stream=True), "imagenet")
    assert torch.equal(model.infrared_stem.conv1.weight, imagenet["conv1.weight"])
    norm = model.layer2[1].bn1
    assert torch.equal(torch.cat((norm.IN.bias, norm.BN.bias)), imagenet["layer2.1.bn1.bias"])


def test_fine_tuning_needs_the_same_trunk(tmp_path):
    earlier = AGW(ModelSpec(depth=18))
    save_model(earlier, path := tmp_path / "earlier.safetensors", half=False)
    model = starting_model(ModelSpec(depth=18, height=64), str(path))
    torch.testing.assert_close(model.state_dict(), earlier.state_dict())
    with pytest.raises(ReidError, match=r"has no layer1\.2"):
        starting_model(ModelSpec(depth=34), str(path))
