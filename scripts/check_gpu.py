#!/usr/bin/env python
"""Test the GPU code, compare it with the CPU's results, and measure how many 1080p30 cameras it keeps up with.

Exits with 1 if a test fails or the results disagree. See docs/guides/gpu.md.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import av
import cv2
import numpy as np
import torch

import reid_pipeline
from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.geometry import ious, unit
from reid_pipeline.core.records import SURE_SCORE, Pixels, Recording
from reid_pipeline.detectors.catalog import DEFAULT, load_detector
from reid_pipeline.pipeline.demo import stage_site
from reid_pipeline.pipeline.observe import observe
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.reports.tables import mot_tables
from reid_pipeline.runtime.blueprint import Blueprint
from reid_pipeline.runtime.devices import choose_device, gpus_in_use
from reid_pipeline.runtime.environment import core_count
from reid_pipeline.runtime.gpu import RECORD_AT_USES, GpuNetwork
from reid_pipeline.scoring.metrics import score_tracks
from reid_pipeline.video import nvdec
from reid_pipeline.video.container import is_video
from reid_pipeline.video.frame import Frame
from reid_pipeline.video.reader import open_reader

TESTS = ("tests/runtime", "tests/detectors", "tests/video/test_nvdec.py", "tests/reid/test_cuda.py")
WIDTH, HEIGHT, FPS, BITS_PER_S = 1920, 1080, 30, 4_000_000
LEAST_IOU, LEAST_MATCHED, LEAST_COSINE = 0.9, 0.98, 0.999
FRAMES_COMPARED = 50


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path, help="your footage; by default the demo's")
    parser.add_argument("--detector", default=DEFAULT, help="a YOLO name or file")
    parser.add_argument("--cameras", type=positive, default=200, help="how many to analyse")
    parser.add_argument("--seconds", type=positive, default=20, help="of footage for each camera")
    parser.add_argument("--skip-tests", action="store_true")
    parser.add_argument("--rehearse", action="store_true", help="check this script on PyTorch's CPU device")
    options = parser.parse_args()
    for video in options.videos:
        if not is_video(video):
            parser.error(f"{video} is not a video")
    device = choose_device("cpu" if options.rehearse else "cuda")
    cv2.setNumThreads(1)  # As in a run.
    passed = options.skip_tests or run_tests(options.detector)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        videos = options.videos or [Path(camera.source) for camera in stage_site(folder / "demo").cameras]
        clips = [folder / "site" / f"camera{number}.mp4" for number in range(min(len(videos), options.cameras))]
        for video, clip in zip(videos, clips, strict=False):
            film_as_camera(video, clip, options.seconds)
        reference = load_detector(options.detector, "cpu", "fp32"), Embedder(None, "cpu", "fp32")
        with rehearsal(options.rehearse):
            models = load_detector(options.detector, device), Embedder(None, device)
        names = ", ".join(map(torch.cuda.get_device_name, gpus_in_use)) or "NO GPU: these are not GPU figures"
        print(f"{names}; {core_count()} cores; PyTorch {torch.__version__}; PyAV {av.__version__}")
        frames = [frame for clip in clips for frame in first_frames(clip, FRAMES_COMPARED // len(clips) + 1)]
        passed &= compare_networks(frames, reference, models)
        compare_runs(folder, options, device)
        measure_networks(frames[0].image, *models)
        recordings = [recording(clip, f"camera{n}") for n, clip in zip(range(options.cameras), itertools.cycle(clips))]
        for switch in ("never", "auto"):
            with patch.dict(os.environ, {nvdec.SWITCH: switch}):
                passed &= measure_cameras(f"{nvdec.SWITCH}={switch}", recordings, *models)
    print("Passed." if passed else "FAILED.")
    return 0 if passed else 1


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def run_tests(detector: str) -> bool:
    named = {"REID_PIPELINE_TEST_YOLO": str(Path(detector).absolute()) if Path(detector).exists() else detector}
    command = [sys.executable, "-m", "pytest", "-q", "-rfs", *TESTS]
    return subprocess.run(command, cwd=Path(__file__).parents[1], env=os.environ | named).returncode == 0


def rehearsal(wanted: bool) -> AbstractContextManager[Any]:
    """Networks that are loaded for the CPU get the GPU's code."""

    def load(blueprint: Blueprint, _: str) -> GpuNetwork:
        return GpuNetwork(replace(blueprint, gpu_batch=2), blueprint.source(), ["cpu"], "fp32")

    return patch("reid_pipeline.runtime.cpu.CpuNetwork", load) if wanted else nullcontext()


def film_as_camera(video: Path, clip: Path, seconds: int) -> None:
    """Loops it into H.264 with no B-frames, as cameras send it, so that every frame has to be decoded."""
    clip.parent.mkdir(exist_ok=True)
    settings = {"preset": "veryfast", "bf": "0", "g": str(2 * FPS), "b": str(BITS_PER_S)}
    with av.open(str(clip), "w") as container:
        stream = container.add_stream("libx264", rate=FPS, options=settings, width=WIDTH, height=HEIGHT)
        for picture in itertools.islice(looped(video), seconds * FPS):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def looped(video: Path) -> Iterator[Pixels]:
    while True:
        shown = 0
        for frame in open_reader(recording(video), Analysis(fps=FPS), threading.Event()):
            picture = cv2.resize(frame.full, (WIDTH, HEIGHT))
            while shown <= frame.offset_s * FPS:
                shown += 1
                yield picture
        if not shown:
            raise reid_pipeline.ReidError(f"no frame of {video} is readable")


def recording(path: Path, camera: str = "camera") -> Recording:
    return Recording(camera, path, camera, path.stat().st_size, "")


def first_frames(clip: Path, count: int) -> list[Frame]:
    return list(itertools.islice(open_reader(recording(clip), Analysis(), threading.Event()), count))


def compare_networks(frames: list[Frame], reference: tuple[Any, Embedder], models: tuple[Any, Embedder]) -> bool:
    """Each sure box on either side needs its like on the other."""
    matched, crops = [], []
    for frame in frames:
        exact, found = (detector.detect([frame.image])[0] for detector, _ in (reference, models))
        for one, other in ((exact, found), (found, exact)):
            sure = one.boxes[one.scores >= SURE_SCORE]
            matched.extend(ious(sure, other.boxes).max(1, initial=0) >= LEAST_IOU)
        crops += [frame.cut(box / frame.scaler.detector_zoom, 0) for box in exact.boxes[:2]]
    if not (matched and crops):
        print("Nobody is in the first seconds of this footage, so there is nothing to compare.")
        return False
    cosine = (unit(reference[1].embed(crops)) * unit(models[1].embed(crops))).sum(1).min()
    print(f"Boxes that agree with the CPU's: {np.mean(matched):.1%} of {len(matched)} (wanted: {LEAST_MATCHED:.0%})")
    print(f"Least cosine with the CPU's embedding: {cosine:.5f} over {len(crops)} crops (wanted: {LEAST_COSINE})")
    return bool(np.mean(matched) >= LEAST_MATCHED and cosine >= LEAST_COSINE)


def compare_runs(folder: Path, options: argparse.Namespace, device: str) -> None:
    """Only reported: in a crowd, a difference in rounding can change who is linked."""
    site, detector = folder / "site", options.detector
    exact = reid_pipeline.run(site, out=folder / "cpu", detector=detector, device="cpu", precision="fp32").results
    with rehearsal(options.rehearse):
        found = reid_pipeline.run(site, out=folder / "gpu", detector=detector, device=device).results
    print(f"People in a whole run: {len(found.people)}, and {len(exact.people)} on the CPU")
    if exact.people and found.people:
        print(f"IDF1 against the CPU's run: {score_tracks(mot_tables(exact), mot_tables(found), 0.5).idf1:.1f}")


def measure_networks(image: Pixels, detector: Any, embedder: Embedder) -> None:
    """This also records the graphs, so that the cameras are measured warm."""
    count = 128 * len(gpus_in_use) or 2

    def rate(call: Callable[[list[Pixels]], object], pixels: Pixels) -> float:
        for _ in range(RECORD_AT_USES[0] + 1):
            started = time.perf_counter()
            call([pixels] * count)
        return count / (time.perf_counter() - started)

    print(f"The detector alone: {rate(detector.detect, image):,.0f} frames a second")
    print(f"The embedder alone: {rate(embedder.embed, image[:192, :72].copy()):,.0f} crops a second")


def measure_cameras(label: str, recordings: list[Recording], detector: Any, embedder: Embedder) -> bool:
    """Decoding, detection, tracking and embedding, at default settings. Not storing or linking."""
    footage_s, crops, gaps = 0.0, 0, 0
    started, started_cpu = time.perf_counter(), time.process_time()
    for news in observe(recordings, [], detector, embedder, Analysis(), threading.Event()):
        crops += sum(len(tracklet.crops) for tracklet in news.tracklets)
        if news.coverage:
            footage_s, gaps = footage_s + news.coverage.duration_s, gaps + len(news.coverage.gaps)
    wall_s, cpu_s = time.perf_counter() - started, time.process_time() - started_cpu
    print(
        f"{label}: {footage_s / wall_s:.1f} cameras in real time ({footage_s:,.0f} s of footage in {wall_s:.1f} s; "
        f"{crops:,} crops; {gaps} gaps; {cpu_s / wall_s:.1f} cores busy)"
    )
    return not gaps


if __name__ == "__main__":
    try:
        sys.exit(main())
    except reid_pipeline.ReidError as error:
        sys.exit(f"error: {error}")
