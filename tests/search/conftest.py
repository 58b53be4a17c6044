import shutil

import numpy as np
import pytest
from PIL import Image

import reid_pipeline
from reid_pipeline.search import models
from reid_pipeline.search.searcher import Searcher
from tests.search.site import Site
from tests.staging import OUTFITS, BlockDetector, ColourEmbedder, use_stand_ins


@pytest.fixture(scope="session")
def _block_run(two_cameras, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_stand_ins(patch.setattr)
        return reid_pipeline.run(two_cameras, out=tmp_path_factory.mktemp("search") / "run").folder


@pytest.fixture
def block_run(_block_run, tmp_path, monkeypatch):
    """A run of `two_cameras`, in which the person with outfit n has the id n + 1."""
    monkeypatch.setattr(models, "Embedder", lambda *_: ColourEmbedder())
    monkeypatch.setattr(models, "load_detector", lambda *_: BlockDetector())
    return shutil.copytree(_block_run, tmp_path / "run")


@pytest.fixture
def crop_of(tmp_path):
    def write(outfit):
        path = tmp_path / f"outfit{outfit}.png"
        Image.fromarray(np.array(OUTFITS[outfit], np.uint8)[:, None].repeat(32, 0).repeat(24, 1)).save(path)
        return path

    return write


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path / "run", bias=0.08)
    monkeypatch.setattr(models, "Embedder", lambda *_: site)
    site.crowd(["a", "b"])
    site.ann = site.look()
    site.see("a", "ann", site.ann, 100)
    site.link()
    site.searcher = Searcher(site.folder)
    return site
