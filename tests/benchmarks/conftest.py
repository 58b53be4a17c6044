import sys
from importlib import import_module

import numpy as np
import pytest
from PIL import Image

import reid_pipeline
from benchmarks import stage_network
from benchmarks.timing import COMMAND, Cost
from reid_pipeline.reid.datasets.image import GALLERY, QUERY, TRAIN, market_name
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.search import models
from tests.staging import BACKDROP, OUTFITS, ColourEmbedder, use_stand_ins


class StandInEmbedder(ColourEmbedder):
    spec = ModelSpec()

    def __init__(self, *_, **__):
        pass


@pytest.fixture(scope="session")
def block_crops(tmp_path_factory):
    """A data set in Market-1501's layout. People 1 to 4 are for testing and 5 to 8 for training, in three cameras."""
    root = tmp_path_factory.mktemp("crops")
    for shot, (part, first) in enumerate(((QUERY, 1), (GALLERY, 1), (TRAIN, 5))):
        (root / part).mkdir()
        for person, outfit in enumerate(OUTFITS, first):
            pixels = np.full((160, 72, 3), BACKDROP, np.uint8)
            pixels[:, 8:-8] = np.repeat(outfit, 80, 0)[:, None]
            for camera in (1, 2, 3):
                Image.fromarray(pixels).save(root / part / market_name(person, camera, shot, 0), quality=95)
    return root


@pytest.fixture(scope="session")
def staged(block_crops, tmp_path_factory):
    """A scene of those test people, with its run beside it under the name `run`."""
    scene = tmp_path_factory.mktemp("scenes") / "blocks"
    with pytest.MonkeyPatch.context() as patch:
        use_stand_ins(patch.setattr)
        patch.setattr(sys, "argv", ["stage_network", str(block_crops), str(scene), "--people", "4"])
        stage_network.main()
        reid_pipeline.run(scene, out=scene.with_name("run"))
    return scene


@pytest.fixture
def script(stand_ins, command, monkeypatch, capsys):
    """Runs a benchmark in this process with stand-in networks, as it does the commands that it would time."""
    printed = []

    def measure(words, **_):
        assert words[: len(COMMAND)] == COMMAND
        printed.append(capsys.readouterr().out)
        status, _, errors = command(*words[len(COMMAND) :])
        assert status == 0, errors
        return Cost(1, 1, 1)

    def run(name, *arguments):
        module = import_module(f"benchmarks.{name}")
        for owner in (reid_pipeline, models, module):
            monkeypatch.setattr(owner, "Embedder", StandInEmbedder, raising=False)
        monkeypatch.setattr(module, "measure", measure, raising=False)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        printed.clear()
        module.main()
        return "".join(printed) + capsys.readouterr().out

    return run
