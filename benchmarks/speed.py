#!/usr/bin/env python3
"""Time whole reid-pipeline processes beside a peer, with accuracy next to each time, each stage's share and the floor.

A scene is a folder of <camera>.mp4 with <camera>.gt.txt. --scenes holds terrace, street1080 and pets, from which the
other footage is made. The peer is a script called as `PEER SCENE OUT --embedder FILE.onnx [--tuned]` that writes
OUT/<camera>.txt in MOTChallenge format. The scorer is called as `SCORER SCENE OUT`, and prints one JSON object.
After filling their caches the sides take turns, and medians are printed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

COMMAND = [sys.executable, "-m", "reid_pipeline"]
OURS, TUNED, STOCK = "reid-pipeline", "tuned peer", "stock peer"
IMAGES_EMBEDDED = 200


@dataclass(frozen=True)
class Case:
    scene: Callable[[], Path]
    peers: tuple[str, ...] = (TUNED,)
    long: bool = False
    """Then only decoding is timed apart."""


def measure(command: list[str | Path], **environment: str) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def run_cases(arguments: argparse.Namespace) -> dict[str, Case]:
    from benchmarks import footage

    terrace, street, pets = (arguments.scenes / name for name in ("terrace", "street1080", "pets"))

    def made(name: str, make: Callable[[Path], None], peers: tuple[str, ...] = (TUNED,), long: bool = False) -> Case:
        return Case(partial(footage.made, arguments.work / name, make), peers, long)

    def empty(minutes: int) -> Case:
        parts = made("parts", partial(footage.empty_and_busy, street / "c0.mp4")).scene
        return made(f"empty-{minutes}min", lambda to: footage.mostly_empty(parts(), to, minutes), (), minutes > 10)

    return {
        "terrace": Case(lambda: terrace, (TUNED, STOCK)),
        "street1080": Case(lambda: street, (TUNED, STOCK)),
        **({"staged": Case(lambda: arguments.staged, (TUNED, STOCK))} if arguments.staged else {}),
        "pets": Case(lambda: pets),
        "h265": made("h265", partial(footage.recode, street, encoding=footage.H265)),
        "distant-1080p": made("distant-1080p", partial(footage.enlarge_view, pets / "c0.mp4", size=(1920, 1080))),
        "distant-4k": made("distant-4k", partial(footage.enlarge_view, pets / "c0.mp4", size=(3840, 2160))),
        "1-camera": made("1-camera", partial(footage.cut_into_cameras, terrace, cameras=1, length_s=10)),
        "32-cameras": made("32-cameras", partial(footage.cut_into_cameras, terrace, cameras=32, length_s=10)),
        "terrace-x10": made("terrace-x10", partial(footage.repeat, terrace, times=10), (), long=True),
        "empty-6min": empty(6),
        "empty-60min": empty(60),
    }


def run_command(side: str, scene: Path, out: Path, arguments: argparse.Namespace) -> list[str | Path]:
    if side == OURS:
        return [*COMMAND, "run", scene, "--out", out, *models(arguments)]
    embedder = arguments.work / "embedder.onnx"
    if not embedder.exists():
        measure([*COMMAND, "models", "export", arguments.embedder, "--to", embedder])
    return [sys.executable, "-B", arguments.peer, scene, out, "--embedder", embedder, *["--tuned"] * (side == TUNED)]


def models(arguments: argparse.Namespace) -> list[str]:
    return ["--detector", arguments.detector, "--embedder", arguments.embedder]


def compare(name: str, case: Case, arguments: argparse.Namespace, scratch: Path) -> None:
    from benchmarks import footage

    scene = case.scene()
    peers = [peer for peer in case.peers if arguments.peer and peer.split()[0] in arguments.peers]
    first_second = footage.made(scratch / "first", partial(footage.cut_into_cameras, scene, cameras=1, length_s=1))
    for side in (OURS, *peers):
        # The peer fails when it finds under two tracks, but by then its caches are filled.
        subprocess.run(run_command(side, first_second, scratch / f"{side} first", arguments), capture_output=True)
    turns: dict[str, list[tuple[float, float]]] = defaultdict(list)
    stage_turns = []
    stage_script = [sys.executable, "-m", "benchmarks.run_stages", scene, *models(arguments)]
    for _ in range(arguments.repeats):
        for side in (OURS, *peers):
            if sum(seconds for seconds, _ in turns[side]) < arguments.enough_s:
                shutil.rmtree(scratch / side, ignore_errors=True)
                turns[side].append(measure(run_command(side, scene, scratch / side, arguments)))
                if side == OURS:
                    stage_turns.append(json.loads(subprocess.check_output(stage_script + ["--decode"] * case.long)))
    measure([*COMMAND, "export", scratch / OURS, "--format", "mot", "--to", scratch / OURS])

    print(f"\n{name}: {len(footage.videos(scene))} cameras, {footage.footage_s(scene):.0f} s of footage")
    ours_s = statistics.median(seconds for seconds, _ in turns[OURS])
    for side, own in turns.items():
        seconds, megabytes = map(statistics.median, zip(*own, strict=True))
        scores = subprocess.check_output([sys.executable, arguments.scorer, scene, scratch / side], text=True).strip()
        print(f"  {side:14}{seconds:7.2f} s {seconds / ours_s:5.1f}x {megabytes:5.0f} MB  {len(own)} runs  {scores}")
    stages = {stage: statistics.median(turn[stage] for turn in stage_turns) for stage in stage_turns[0]}
    stages["the rest"] = ours_s - sum(stages.values())
    print("  " + ", ".join(f"{stage} {seconds:.2f} s ({seconds / ours_s:.0%})" for stage, seconds in stages.items()))
    print(f"  {ours_s / stages['decode']:.2f}x decoding", end="\n" if case.long else ", ", flush=True)
    if not case.long:
        floor_s = stages["decode"] + stages["detect"] + stages["embed"]
        print(f"{ours_s / floor_s:.2f}x the floor of {floor_s:.2f} s", flush=True)


def time_commands(name: str, arguments: argparse.Namespace, scratch: Path) -> None:
    from reid_pipeline.reid.datasets.samples import images_in, locate

    def show(label: str, command: list[str | Path], repeats: int = arguments.repeats, **environment: str) -> None:
        turns = [measure(command, **environment) for _ in range(repeats)]
        seconds, megabytes = map(statistics.median, zip(*turns, strict=True))
        print(f"  {label:24}{seconds:7.2f} s {megabytes:5.0f} MB", flush=True)

    print(f"\n{name}")
    run, embedder = scratch / "run", ["--embedder", arguments.embedder]
    terrace = run_command(OURS, arguments.scenes / "terrace", run, arguments)
    if name == "cold":
        show(f"{OURS}, terrace", terrace, 1, REID_PIPELINE_CACHE=str(scratch / "cache"))
        if arguments.peer:
            peer = run_command(TUNED, arguments.scenes / "terrace", scratch / "peer", arguments)
            show(f"{TUNED}, terrace", peer, 1, TMPDIR=str(scratch))
    elif name == "commands":
        measure(terrace)
        show("--help", [*COMMAND, "--help"])
        show("link", [*COMMAND, "link", run])
        show("search --person", [*COMMAND, "search", run, "--person", "1"])
        for kind in ("html", "json", "csv", "mot", "flow", "video"):
            show(f"export --format {kind}", [*COMMAND, "export", run, "--format", kind], 1)
        if arguments.market:
            images = images_in(locate(arguments.market, "query"))[:IMAGES_EMBEDDED]
            show("search --image", [*COMMAND, "search", run, "--image", images[0]])
            for some in (images[:1], images):
                to = ["--to", scratch / "vectors.npy", "--overwrite"]
                show(f"embed {len(some)}", [*COMMAND, "embed", *some, *to, *embedder])
    elif not arguments.market:
        print("  needs --market")
    elif name == "embedders":
        time_embedders(arguments)
    else:
        show("Market-1501", [*COMMAND, "evaluate", arguments.market, *embedder], 1)


def time_embedders(arguments: argparse.Namespace) -> None:
    """Within one process, from decoded crops to embeddings."""
    from reid_pipeline import Embedder
    from reid_pipeline.reid.datasets.samples import images_in, locate, read_crop

    crops = list(map(read_crop, images_in(locate(arguments.market, "query"))[:IMAGES_EMBEDDED]))
    embedders = {name: Embedder(name) for name in ("default", "light")}
    turns: dict[str, list[float]] = defaultdict(list)
    for _ in range(1 + 2 * arguments.repeats):
        for name, embedder in embedders.items():
            turns[name].append(timeit.timeit(partial(embedder.embed, crops), number=1))
    for name, seconds in turns.items():
        print(f"  {name:24}{1000 * statistics.median(seconds[1:]) / len(crops):7.2f} ms a crop")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help="default: all. An unknown name lists them")
    parser.add_argument("--scenes", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="keeps the footage that is made: about 1.2 GB")
    parser.add_argument("--scorer", type=Path, required=True)
    parser.add_argument("--staged", type=Path, help="a scene of cameras with separate views")
    parser.add_argument("--market", type=Path, help="Market-1501, for embed, search --image and evaluate")
    parser.add_argument("--detector", default="yolo11n")
    parser.add_argument("--embedder", default="default", help="the peer gets the same weights, as ONNX")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--peers", nargs="+", choices=["tuned", "stock"], default=["tuned", "stock"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--enough-s", type=float, default=15, help="a side that has taken this long is not repeated")
    arguments = parser.parse_args()
    cases = run_cases(arguments)
    known = [*cases, "cold", "commands", "embedders", "evaluate"]
    if unknown := set(arguments.cases) - set(known):
        parser.error(f"no case {min(unknown)}: choose from {', '.join(known)}")
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.cases or known:
        with tempfile.TemporaryDirectory() as scratch:
            if name in cases:
                compare(name, cases[name], arguments, Path(scratch))
            else:
                time_commands(name, arguments, Path(scratch))


if __name__ == "__main__":
    main()
