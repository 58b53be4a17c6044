"""The benchmark's other footage, made from labelled scenes and labelled in turn. Needs the ffmpeg command."""

import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import numpy as np
from PIL import Image

from reid_pipeline.runtime.weights import appearing_whole

H264 = ["-c:v", "libx264", "-preset", "veryfast", "-bf", "0", "-g", "60", "-crf", "23", "-pix_fmt", "yuv420p"]
"""As cameras encode: with no B-frames, so that no frame can be skipped."""
H265 = ["-c:v", "libx265", "-preset", "ultrafast", "-crf", "24", "-x265-params", "log-level=error:bframes=0:keyint=60"]
EMPTY_S, DISTANT_S = 10, 30
BUSY_EVERY_S = 360
CLOCK = r"drawtext=text='2026-01-05 09\:%{pts\:gmtime\:0\:%M\\\:%S}':fontsize=h/24:fontcolor=white:x=20:y=20"


def made(folder: Path, make: Callable[[Path], None]) -> Path:
    if not folder.exists():
        with appearing_whole(folder) as draft:
            draft.mkdir()
            make(draft)
    return folder


def recode(scene: Path, folder: Path, encoding: Sequence[str]) -> None:
    for video in videos(scene):
        _ffmpeg("-i", video, *encoding, folder / video.name)
        _write_labels(_labels(video), folder / video.name)


def enlarge_view(video: Path, folder: Path, size: tuple[int, int]) -> None:
    """The same people with the same pixels, in a corner of a larger picture: small and distant, by comparison."""
    _ffmpeg("-i", video, "-vf", f"pad={size[0]}:{size[1]}:color=gray", "-t", DISTANT_S, *H264, folder / video.name)
    labels = _labels(video)
    _write_labels(labels[labels[:, 0] <= _length(folder / video.name)[0]], folder / video.name)


def cut_into_cameras(scene: Path, folder: Path, cameras: int, length_s: int) -> None:
    """Different stretches of the scene's videos, each as a camera."""
    sources = videos(scene)
    for number in range(cameras):
        video, target = sources[number % len(sources)], folder / f"c{number:02d}.mp4"
        frames, fps = _length(video)
        count = round(length_s * fps)
        first = (frames - count) * number // max(cameras - 1, 1) if cameras > 1 else (frames - count) // 2
        _ffmpeg("-ss", first / fps, "-i", video, "-frames:v", count, *H264, target)
        labels = _labels(video) - [first, 0, 0, 0, 0, 0]
        _write_labels(labels[(labels[:, 0] > 0) & (labels[:, 0] <= count)], target)


def repeat(scene: Path, folder: Path, times: int) -> None:
    for video in videos(scene):
        _join([video] * times, folder / video.name)


def empty_and_busy(video: Path, folder: Path) -> None:
    """The video, and its view without the people: with sensor noise, and both with a running clock burnt in."""
    with av.open(video) as container:
        frames = [frame.to_ndarray(format="rgb24") for n, frame in enumerate(container.decode(video=0)) if n % 20 == 0]
    Image.fromarray(np.median(frames, 0).astype(np.uint8)).save(folder / "view.png")
    still = f"format=yuv420p,loop=-1:1,noise=alls=6:allf=t,{CLOCK}"
    _ffmpeg(
        "-r", _length(video)[1], "-i", folder / "view.png", "-vf", still, "-t", EMPTY_S, *H264, folder / "empty.mp4"
    )
    _ffmpeg("-i", video, "-vf", CLOCK, *H264, folder / "busy.mp4")
    _write_labels(_labels(video), folder / "busy.mp4")
    _write_labels(np.zeros((0, 6)), folder / "empty.mp4")


def mostly_empty(parts: Path, folder: Path, minutes: int) -> None:
    """One busy stretch in every six minutes."""
    frames, fps = _length(parts / "busy.mp4")
    cycle = [parts / "busy.mp4"] + [parts / "empty.mp4"] * round((BUSY_EVERY_S - frames / fps) / EMPTY_S)
    _join(cycle * (60 * minutes // BUSY_EVERY_S), folder / "c0.mp4")


def videos(scene: Path) -> list[Path]:
    return sorted(scene.glob("*.mp4"))


def footage_s(scene: Path) -> float:
    return sum(frames / fps for frames, fps in map(_length, videos(scene)))


def _join(parts: list[Path], target: Path) -> None:
    listing = target.with_suffix(".list")
    listing.write_text("".join("file '{}'\n".format(str(part.resolve()).replace("'", r"'\''")) for part in parts))
    _ffmpeg("-f", "concat", "-safe", "0", "-i", listing, "-c", "copy", target)
    listing.unlink()
    starts = np.cumsum([0] + [_length(part)[0] for part in parts[:-1]])
    shifted = (_labels(part) + np.array([start, 0, 0, 0, 0, 0]) for part, start in zip(parts, starts, strict=True))
    _write_labels(np.concatenate(list(shifted)), target)


def _length(video: Path) -> tuple[int, float]:
    with av.open(video) as container:
        return container.streams.video[0].frames, float(container.streams.video[0].average_rate or 25)


def _labels(video: Path) -> np.ndarray:
    rows = video.with_suffix(".gt.txt").read_text().split()
    return np.array([row.split(",")[:6] for row in rows], float).reshape(-1, 6)


def _write_labels(labels: np.ndarray, video: Path) -> None:
    np.savetxt(video.with_suffix(".gt.txt"), labels, fmt="%d,%d,%.1f,%.1f,%.1f,%.1f,1,-1,-1,-1")


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)], check=True)
