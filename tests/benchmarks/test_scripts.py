"""Each benchmark at its smallest, so that a change to the product cannot break one unnoticed."""

import shutil
import sys
from pathlib import Path

import pytest

import benchmarks
import reid_pipeline
from benchmarks import footage, made_up_gallery
from benchmarks.peer_runs import score_peer
from benchmarks.scenes import footage_s, frames_and_rate, labels_of, videos
from benchmarks.timing import measure
from reid_pipeline.learning.adaptation.run import Declined
from reid_pipeline.reid.datasets import open_dataset

pytestmark = pytest.mark.slow
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg command")
FOLDER = Path(benchmarks.__file__).parent
SCRIPTS = sorted(path.stem for path in FOLDER.glob("*.py") if "\ndef main(" in path.read_text())


def row(output, name):
    """The other cells of the first table row that starts with this name."""
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines())
    return next(cells[1:] for cells in rows if cells[:1] == [name])


def test_every_script_explains_itself_and_is_listed(script, capsys):
    for name in SCRIPTS:
        with pytest.raises(SystemExit, match="0"):
            script(name, "--help")
        assert "usage:" in capsys.readouterr().out
        assert f"`{name}`" in (FOLDER / "README.md").read_text()


def test_a_process_is_charged_its_own_memory_and_a_failure_is_reported():
    small, large = (measure([sys.executable, "-S", "-c", f"b'x' * {size}"]).peak_mb for size in (1, 200_000_000))
    assert small < 50 < 190 < large
    with pytest.raises(SystemExit, match="failed"):
        measure([sys.executable, "-S", "-c", "exit(2)"])


@needs_ffmpeg
def test_speed(script, staged, tmp_path):
    folders = ["--scenes", staged.parent, "--work", tmp_path]
    cells = row(script("speed", "blocks", *folders, "--repeats", 1, "--peers"), "blocks")
    assert float(cells[7]) == reid_pipeline.score(staged.with_name("run"), staged).idf1 > 90
    assert float(row(script("run_stages", "blocks", *folders), "blocks")[0]) > 0


def test_the_peer_is_scored_as_a_run_is(staged, tmp_path):
    reid_pipeline.export(staged.with_name("run"), "mot", tmp_path / "mot")
    assert score_peer(tmp_path / "mot", staged) == reid_pipeline.score(staged.with_name("run"), staged)


def test_command_and_embedder_speed(script, staged, block_crops):
    output = script("command_speed", staged, "--repeats", 1, "--exports", "json")
    assert row(output, "link") and row(output, "dataset")
    assert float(row(script("embedder_speed", block_crops / "query", "--repeats", 1), "light")[0]) > 0


def test_link_accuracy(script, staged, tmp_path):
    shutil.copytree(staged.with_name("run"), tmp_path / "blocks")
    output = script("link_accuracy", tmp_path, staged, "--cues")
    assert row(output, "blocks")[4:6] == ["4", "4"] and row(output, "IDF1 without")


def test_link_and_review_speed(script, monkeypatch):
    assert float(row(script("link_speed", 100), "100")[-1].rstrip("%")) > 90
    for name in ("WIDTH", "RANK"):  # Those of the stand-in embedder, which embeds the photo.
        monkeypatch.setattr(made_up_gallery, name, 8)
    assert row(script("review_speed", "--tracklets", 100, "--repeats", 1), "/search?photo=")


def test_decisions(script, monkeypatch):
    monkeypatch.setattr("benchmarks.decisions.REPEATS", 1)
    assert len(row(script("decisions", "--tracklets", 100, "--in-force", 3), "merge")) == 4


@pytest.mark.parametrize("from_files", [True, False])
def test_search_accuracy(script, staged, block_crops, from_files):
    output = script("search_accuracy", staged.with_name("run"), staged, *["--crops", block_crops] * from_files)
    right, searches = row(output, "present: right person first")
    assert right == searches != "0"


def test_search_speed_in_a_large_gallery(script, staged, block_crops, tmp_path):
    script("large_gallery", staged.with_name("run"), tmp_path / "large", "--tracklets", 200)
    output = script("search_speed", tmp_path / "large", block_crops / "query", "--searches", 2, "--repeats", 1)
    assert "person: median" in output and "person: 20 of 20 best ten" in output


def test_annotation(script, staged):
    output = script("annotation", staged.with_name("run"), staged, "--seeds", 1)
    assert float(row(output, "ceiling")[1]) >= float(row(output, "no answers")[1]) > 0


def test_adaptation_and_retrieval(script, staged, tmp_path, monkeypatch):
    def decline(*_, **__):
        raise Declined("stand-ins cannot learn")

    monkeypatch.setattr(reid_pipeline, "adapt", decline, raising=False)
    output = script("adaptation", "same", staged, "--work", tmp_path)
    assert "Declined" in output and "'people_true': 4" in output
    assert '"rank1": 100.0' in script("scene_retrieval", staged)


def test_the_variants_stand_ins_can_be_read(script, block_crops, tmp_path):
    script("derive_from_market", block_crops, tmp_path)
    for reader, folder in (("mars", "mars"), ("partial-reid", "partial")):
        assert {each.person for each in open_dataset(reader, tmp_path / folder).trials()[0].queries} == {1, 2, 3, 4}


@needs_ffmpeg
def test_labels_follow_the_footage_that_is_made(script, staged, tmp_path):
    pair, twice = tmp_path / "pair", tmp_path / "twice"
    pair.mkdir(), twice.mkdir()
    footage.cut_into_cameras(staged, pair, cameras=2, length_s=8)
    footage.repeat(pair, twice, times=2)
    assert footage_s(twice) == 2 * footage_s(pair) == 32
    assert len(labels_of(videos(twice)[0])) == 2 * len(labels_of(videos(pair)[0])) > 0
    script("harder_scenes", tmp_path / "harder", "--overlapping", pair)
    for video in (tmp_path / "harder").glob("*/*.mp4"):
        assert labels_of(video)[:, 0].max(initial=0) <= frames_and_rate(video)[0]
    assert labels_of(tmp_path / "harder/pair-dim/c1.mp4")[0, 5] == 160 * footage.SHRINK
