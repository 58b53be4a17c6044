"""The tutorial's own commands, on blocks of colour, with a tiny network in place of the bundled one."""

import re
import shlex
import threading
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml

import reid_pipeline
from reid_pipeline.pipeline import run
from reid_pipeline.reid import catalog
from reid_pipeline.reid.checkpoints import save_model
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.review import server
from tests import staging

ROOT = Path(__file__).parents[2]
TINY = {"depth": 18, "height": 32, "width": 16}
COLOURS = [staging.RED, staging.GREEN, staging.BLUE, staging.YELLOW, (230, 20, 230), (20, 230, 230)]


class CtrlC:
    def wait(self):
        raise KeyboardInterrupt


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """30 people pass three cameras, of which the last is dim."""
    outfits = np.array(list(permutations(COLOURS, 2)))
    for camera, light in (("door", 1), ("hall", 1), ("yard", 0.45)):
        monkeypatch.setattr(staging, "OUTFITS", outfits * light)
        order = np.random.default_rng(list(camera.encode())).permutation(len(outfits))
        crossings = [(outfit, turn % 2, 1.0 * turn) for turn, outfit in enumerate(order)]
        staging.write_video(tmp_path / f"recordings/{camera}.mp4", staging.walk(crossings, 33, crossing_s=3))
    torch.manual_seed(0)
    save_model(AGW(ModelSpec(**TINY)), tmp_path / "tiny.safetensors")
    monkeypatch.setattr(catalog, "BUNDLED_WEIGHTS", tmp_path / "tiny.safetensors")
    monkeypatch.setattr(run, "load_detector", lambda *_: staging.BlockDetector())
    monkeypatch.setattr(server, "threading", SimpleNamespace(Thread=threading.Thread, Event=CtrlC))
    monkeypatch.setenv("REID_PIPELINE_CACHE", str(tmp_path / "cache"))
    recipe = yaml.safe_load((ROOT / "configs/site.yaml").read_text())
    (tmp_path / "configs").mkdir()
    small = {"model": TINY, "augmentation": {"shift_px": 1}, "schedule": {"epochs": 1, "warmup_epochs": 0}}
    (tmp_path / "configs/site.yaml").write_text(yaml.safe_dump(recipe | small))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_every_command_works_and_the_dim_camera_gets_linked(clone, command):
    lines = re.findall(r"^reid-pipeline (.*)", (ROOT / "docs/guides/tutorial.md").read_text(), re.MULTILINE)
    found = []
    for line in lines:
        status, out, err = command(*shlex.split(line))
        assert status == 0, f"{line}\n{out}{err}"
        found += map(int, re.findall(r"^People: (\d+), of whom", out, re.MULTILINE))
    assert found[0] > found[1] == found[2] >= 30
    assert "yard" in reid_pipeline.Embedder("site.safetensors").spec.cameras

    weights = (clone / "site.safetensors").read_bytes()
    status, _, err = command("adapt", "runs/site", "--to", "site.safetensors", "--overwrite")
    assert status == 1 and "the run's own weights" in err
    assert (clone / "site.safetensors").read_bytes() == weights
