import json
import shutil
from contextlib import ExitStack

import httpx
import pytest

import reid_pipeline
from reid_pipeline.review.served_run import ServedRun
from reid_pipeline.review.server import serving
from reid_pipeline.search import models
from tests.review.sites import CAMERAS
from tests.staging import BlockDetector, ColourEmbedder


@pytest.fixture
def run(stand_ins, two_cameras, tmp_path, monkeypatch):
    """Persons 1 and 2 pass both cameras, and person 3 only the first."""
    monkeypatch.setattr(models, "load_detector", lambda *_: BlockDetector())
    monkeypatch.setattr(models, "Embedder", lambda *_: ColourEmbedder())
    footage = shutil.copytree(two_cameras, tmp_path / "footage")
    cameras = [
        {"id": CAMERAS[0], "source": str(footage / "door.mp4"), "start": "2026-01-05 09:00:00"},
        {"id": CAMERAS[1], "source": str(footage / "hall.mp4"), "start": "2026-01-05 09:00:20"},
    ]
    (tmp_path / "cams.yaml").write_text(json.dumps({"timezone": "Europe/Zurich", "cameras": cameras}))
    return reid_pipeline.run(cameras=tmp_path / "cams.yaml", out=tmp_path / "run").folder


@pytest.fixture
def serve():
    """Serves a run for the length of the test, and gives a client for it."""
    with ExitStack() as stack:

        def start(folder):
            address = stack.enter_context(serving(ServedRun(folder)))
            return stack.enter_context(httpx.Client(base_url=address, trust_env=False, timeout=120))

        yield start


@pytest.fixture
def client(serve, run):
    return serve(run)
