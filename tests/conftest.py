import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from reid_pipeline.cli import main
from reid_pipeline.runtime.environment import restrain_dependencies
from tests.staging import use_stand_ins, walk, write_video

restrain_dependencies()  # Some tests import those libraries themselves.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "scenes").is_dir():
        pytest.skip("needs the footage and models in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def yolo(shared, tmp_path_factory):
    """An Ultralytics checkpoint, as users have them."""
    folder = tmp_path_factory.mktemp("yolo")
    script = "import sys, pathlib, weights; weights.yolo11n_checkpoint(pathlib.Path(sys.argv[1]))"
    subprocess.run([sys.executable, "-B", "-c", script, folder], cwd=shared / "bench", check=True)
    return folder / "yolo11n.pt"


@pytest.fixture
def stand_ins(monkeypatch):
    """Replaces the networks with ones for the footage of `staging`, and gives the detector."""
    return use_stand_ins(monkeypatch.setattr)


@pytest.fixture(scope="session")
def two_cameras(tmp_path_factory):
    """Outfits 0 and 1 pass both cameras. Outfit 2 passes only the first."""
    folder = tmp_path_factory.mktemp("site") / "site"
    write_video(folder / "door.mp4", walk([(0, 0, 0.5), (1, 1, 1.5), (2, 0, 3.0)], 8))
    write_video(folder / "hall.mp4", walk([(1, 0, 1.0), (0, 1, 2.5)], 8))
    return folder


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process. Gives its exit status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["reid-pipeline", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        code = ended.value.code
        return (1, out, err + code) if isinstance(code, str) else (code or 0, out, err)

    return run
