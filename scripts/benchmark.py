#!/usr/bin/env python3
"""Time whole `reid-pipeline run` processes beside a peer, with accuracy next to each time.

A scene is a folder of <camera>.mp4 with <camera>.gt.txt. The peer is a script called as
`PEER SCENE OUT --tuned [--embedder FILE.onnx]` that writes OUT/<camera>.txt in MOTChallenge format.
The scorer is a script called as `SCORER SCENE OUT` that prints one JSON object.
Each side runs once unmeasured, to fill its caches. Then the sides take turns, and medians are printed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

COMMAND = [sys.executable, "-m", "reid_pipeline"]
COLUMNS = ("idf1", "hota", "link_precision", "link_recall", "people_found", "people_true")


def measure(command: list[str | Path]) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def option(name: str, value: object) -> list[str]:
    return [name, str(value)] if value else []


def compare(scene: Path, arguments: argparse.Namespace, scratch: Path) -> list[str]:
    models = option("--detector", arguments.detector) + option("--embedder", arguments.embedder)
    sides: dict[str, Callable[[Path], list[str | Path]]] = {
        "reid-pipeline": lambda out: [*COMMAND, "run", scene, "--out", out, *models]
    }
    if arguments.peer:
        peer = [*option("--embedder", arguments.peer_embedder), "--tuned"]
        sides["tuned peer"] = lambda out: [sys.executable, "-B", arguments.peer, scene, out, *peer]
    turns = [
        {side: measure(command(scratch / f"{side}-{turn}")) for side, command in sides.items()}
        for turn in range(arguments.repeats + 1)
    ]
    ours = scratch / "reid-pipeline-1"
    measure([*COMMAND, "export", ours, "--format", "mot", "--to", ours])
    rows = []
    for side in sides:
        seconds, megabytes = (statistics.median(turn[side][part] for turn in turns[1:]) for part in (0, 1))
        scores = json.loads(subprocess.check_output([sys.executable, arguments.scorer, scene, scratch / f"{side}-1"]))
        cells = [scene.name, side, f"{seconds:.1f}", f"{megabytes:.0f}", *(scores.get(name, "") for name in COLUMNS)]
        rows.append(f"| {' | '.join(map(str, cells))} |")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--detector")
    parser.add_argument("--embedder")
    parser.add_argument("--scorer", type=Path, required=True)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--peer-embedder", type=Path, help="the same weights as ours, from `models export`")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    headings = ["scene", "side", "seconds", "MB", *COLUMNS]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for scene in arguments.scenes:
        with tempfile.TemporaryDirectory() as scratch:
            print(*compare(scene, arguments, Path(scratch)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
