"""Start the peer, and score what it wrote."""

import sys
from pathlib import Path

from benchmarks.scenes import LEAST_IOU, videos
from benchmarks.timing import COMMAND, measure
from reid_pipeline.scoring.labels import read_all_labels, read_labels
from reid_pipeline.scoring.metrics import Scores, score_labels

PEERS = {"tuned": [], "stock": ["--stock"]}


def export_embedder(embedder: str, folder: Path) -> Path:
    if embedder.endswith(".onnx"):
        return Path(embedder)
    measure([*COMMAND, "models", "export", embedder, "--to", folder / "embedder.onnx"])
    return folder / "embedder.onnx"


def peer_command(peer: str, scene: Path, out: Path, detector: str, onnx: Path) -> list[object]:
    models = ["--detector", detector, "--embedder", onnx]
    return [sys.executable, "-m", "benchmarks.peer", scene, out, *models, *PEERS[peer]]


def score_peer(out: Path, scene: Path) -> Scores:
    """With the code of `reid-pipeline score`."""
    cameras = [video.stem for video in videos(scene)]
    return score_labels(read_all_labels(scene, cameras), read_labels(out, cameras), LEAST_IOU)
