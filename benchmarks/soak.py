"""Watch looping RTSP cameras for a long time, killing and stalling their server on the way.

It needs mediamtx and ffmpeg. Everything stays on loopback.
"""

import json
import os
import signal
import subprocess
import time
import urllib.request
from pathlib import Path
from urllib.parse import quote

from prometheus_client.parser import text_string_to_metric_families

import reid_pipeline
from benchmarks.arguments import add_models, new_parser, run_script
from benchmarks.timing import COMMAND
from tests.live.rtsp_server import PASSWORD, USER, RtspServer, free_port

# At these shares of the time.
FAULTS = {0.25: "kill", 0.45: "stall", 0.65: "kill", 0.85: "stall"}
FAULT_S = 20
WARM_UP_SHARE = 1 / 6


def read_metrics(port: int) -> dict[str, float]:
    """Summed over cameras. Histogram buckets are named after their bounds."""
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=10) as response:
        families = list(text_string_to_metric_families(response.read().decode()))
    totals: dict[str, float] = {}
    for sample in (sample for family in families for sample in family.samples):
        name = sample.name + sample.labels.get("le", "")
        totals[name] = totals.get(name, 0) + sample.value
    return totals


def soak(server: RtspServer, port: int, seconds: float) -> tuple[list[float], list[float]]:
    """Gives the memory in MB every 10 s after warm-up, and the middle of each outage."""
    started, faults, memory, outages = time.time(), dict(FAULTS), [], []
    while (share := (time.time() - started) / seconds) < 1:
        time.sleep(10)
        if share >= WARM_UP_SHARE:
            memory.append(read_metrics(port)["process_resident_memory_bytes"] / 1e6)
        if faults and share >= min(faults):
            outages.append(time.time() + FAULT_S / 2)
            if faults.pop(min(faults)) == "stall":
                server.stall(FAULT_S)
            else:
                server.kill()
                time.sleep(FAULT_S)
                server.start()
    return memory, outages


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("videos", type=Path, nargs="+", help="one for each camera, with frequent key frames")
    parser.add_argument("--minutes", type=float, default=30)
    add_models(parser)
    arguments = parser.parse_args()
    if missing := [video for video in arguments.videos if not video.is_file()]:
        parser.error(f"{missing[0]} is not a file")
    out, port = arguments.out.resolve(), free_port()
    (out / "server").mkdir(parents=True)
    videos = {f"camera{number}": video.resolve() for number, video in enumerate(arguments.videos, 1)}
    with RtspServer(out / "server", videos) as server, (out / "log").open("w") as log:
        cameras = [
            {"id": name, "source": server.url(name), "username": USER, "password_env": "SECRET"} for name in videos
        ]
        (out / "cams.yaml").write_text(json.dumps({"cameras": cameras}))
        options = ["--out", out / "run", "--events", out / "events.jsonl", "--metrics-port", str(port)]
        models = ["--detector", arguments.detector, "--embedder", arguments.embedder]
        command = [*COMMAND, "run", "--cameras", out / "cams.yaml", *options, *models]
        with subprocess.Popen(command, env=os.environ | {"SECRET": PASSWORD}, stdout=log, stderr=log) as process:
            try:
                memory, outages = soak(server, port, 60 * arguments.minutes)
                metrics = read_metrics(port)
            finally:
                process.send_signal(signal.SIGTERM)
    results = reid_pipeline.export(out / "run", "json", out / "results.json")
    spans = [(gap.camera, gap.start.timestamp(), gap.end.timestamp()) for gap in results.gaps if gap.start and gap.end]
    reported = {(camera, moment) for camera, start, end in spans for moment in outages if start < moment < end}
    buckets = {name.removeprefix("reid_lag_seconds_bucket"): n for name, n in metrics.items() if "_bucket" in name}
    secrets = PASSWORD.encode(), quote(PASSWORD, safe="").encode()
    figures = {
        "exit status": process.returncode,
        "lag under (s): share of reports": {bound: round(n / buckets["+Inf"], 5) for bound, n in buckets.items()},
        "mean lag (s)": round(metrics["reid_lag_seconds_sum"] / metrics["reid_lag_seconds_count"], 2),
        "memory after warm-up (MB), first, least, most, last": [
            round(m) for m in (memory[0], min(memory), max(memory), memory[-1])
        ],
        "outages reported": f"{len(reported)} of {len(outages) * len(videos)}",
        "frames received, dropped": [metrics["reid_frames_total"], metrics["reid_frames_dropped_total"]],
        "tracklets": metrics["reid_tracklets_total"],
        "files with the password": [
            str(path)
            for path in out.rglob("*")
            if path.is_file() and any(each in path.read_bytes() for each in secrets)
        ],
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    run_script(main)
