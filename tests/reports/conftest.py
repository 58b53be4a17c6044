import json
import shutil

import pytest

import reid_pipeline
from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store
from tests.staging import use_stand_ins

NAMES = ["<script>alert(1)</script>", "=1+1"]
PERSON = "../x <script>Cour arrière"


@pytest.fixture(scope="package")
def finished(two_cameras, tmp_path_factory):
    """The first camera's footage spans the change to summer time. The second's clock is unknown."""
    folder = tmp_path_factory.mktemp("finished")
    cameras = [
        {"id": NAMES[0], "source": str(two_cameras / "door.mp4"), "start": "2026-03-29 01:59:58"},
        {"id": NAMES[1], "source": str(two_cameras / "hall.mp4")},
    ]
    (folder / "cams.yaml").write_text(json.dumps({"timezone": "Europe/Zurich", "cameras": cameras}))
    with pytest.MonkeyPatch.context() as patch:
        use_stand_ins(patch.setattr)
        return reid_pipeline.run(cameras=folder / "cams.yaml", out=folder / "run").folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def reviewed(run):
    """Person 1 is confirmed and named."""
    with open_store(run, decide=True) as store:
        decisions.confirm(store, *(each.tracklets[0] for each in read_results(store).people[0].sightings))
        decisions.name(store, 1, PERSON)
    return run


@pytest.fixture
def open_page():
    """Opens a file on a phone's screen, and checks that it fits, holds no script and loads nothing."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(viewport={"width": 380, "height": 800})
        requests = []
        page.on("request", lambda request: requests.append(request.url))

        def visit(path, fragment=""):
            page.goto(path.as_uri() + fragment)
            assert page.locator("script").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 380
            assert all(url.startswith(("file:", "data:")) for url in requests)
            return page

        yield visit
