"""The whole product, with real networks."""

import json
import subprocess
import sys

import pytest

import reid_pipeline
from reid_pipeline.detectors import catalog
from reid_pipeline.runtime.weights import DownloadError, hub_file


@pytest.mark.slow
def test_the_demo_falls_back_to_detr_and_says_so_once(command, monkeypatch, tmp_path):
    try:
        hub_file(catalog.FALLBACK, "config.json")
    except DownloadError:
        pytest.skip("needs the Hugging Face hub")

    def refuse(url, _):
        raise DownloadError(f"cannot download {url}")

    monkeypatch.setattr(catalog, "download", refuse)
    status, out, errors = command("demo", "--out", tmp_path / "demo")
    assert status == 0 and "staged" in out and errors.count("could not be downloaded") == 1
    results = reid_pipeline.export(tmp_path / "demo", "json", tmp_path / "demo.json")
    assert [person.cameras for person in results.people] == [
        ["entrance", "hall", "exit"],
        ["entrance", "hall"],
        ["entrance"],
    ]
    assert results.models["detector"]["name"] == catalog.FALLBACK
    assert "staged" in (tmp_path / "demo/report.html").read_text()


@pytest.mark.slow
def test_terrace_is_accurate_repeatable_and_needs_no_pytorch_when_warm(shared, yolo, tmp_path):
    pytest.importorskip("trackeval")
    scene = shared / "scenes/terrace"
    reid_pipeline.run(scene, out=tmp_path / "first", detector=yolo, device="cpu")
    script = (
        "import sys, reid_pipeline;"
        "reid_pipeline.run(sys.argv[1], out=sys.argv[2], detector=sys.argv[3], device='cpu');"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, scene, tmp_path / "second", yolo], check=True)
    for name in ("first", "second"):
        reid_pipeline.export(tmp_path / name, "mot", tmp_path / name / "mot")
    for camera in ("c0.txt", "c1.txt"):
        assert (tmp_path / "first/mot" / camera).read_bytes() == (tmp_path / "second/mot" / camera).read_bytes()
    scores = json.loads(
        subprocess.check_output([sys.executable, shared / "bench/score.py", scene, tmp_path / "first/mot"])
    )
    assert scores["idf1"] >= 88 and scores["link_precision"] >= 95 and 6 <= scores["people_found"] <= 8
