"""Make other footage from labelled scenes, and label it in turn. Needs the ffmpeg command."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks.scenes import frames_and_rate, labels_of, made_once, videos, write_labels

H264 = ["-c:v", "libx264", "-preset", "veryfast", "-bf", "0", "-g", "60", "-crf", "23", "-pix_fmt", "yuv420p"]
"""As cameras encode: with no B-frames, so that no frame can be skipped."""
H265 = ["-c:v", "libx265", "-preset", "ultrafast", "-crf", "24", "-x265-params", "log-level=error:bframes=0:keyint=60"]
EMPTY_S, DISTANT_S = 10, 30
BUSY_EVERY_S = 360
CLOCK = r"drawtext=text='2026-01-05 09\:%{pts\:gmtime\:0\:%M\\\:%S}':fontsize=h/24:fontcolor=white:x=20:y=20"
DIM_AND_YELLOW = "colorchannelmixer=rr=0.75:gg=0.6:bb=0.45"
BLUE_AND_SOFT = "colorchannelmixer=rr=0.8:gg=0.95:bb=1.2,gblur=sigma=1.2"
DARK_AND_PALE = "eq=gamma=0.7:saturation=0.6"
SHRINK = 0.6


@dataclass(frozen=True)
class View:
    """A labelled video, and what to do to it."""

    video: Path
    look: str = "null"
    """An ffmpeg filter."""
    zoom: float = 1.0
    part: tuple[float, float] = (0.0, 1.0)
    """Shares of the video's length."""
    skip_s: float = 0.0
    id_offset: int = 0


def scene_of(case: str, scenes: Path, work: Path) -> Path:
    """A scene in `scenes`, or one that is made from those and kept in `work`."""
    terrace, street, pets = scenes / "terrace", scenes / "street1080", scenes / "pets"

    def empty(folder: Path, minutes: int) -> None:
        mostly_empty(made_once(work / "parts", partial(empty_and_busy, videos(street)[0])), folder, minutes)

    recipes: dict[str, Callable[[Path], None]] = {
        "h265": partial(recode, street, encoding=H265),
        "distant-1080p": partial(enlarge_view, pets, size=(1920, 1080)),
        "distant-4k": partial(enlarge_view, pets, size=(3840, 2160)),
        "1-camera": partial(cut_into_cameras, terrace, cameras=1, length_s=10),
        "32-cameras": partial(cut_into_cameras, terrace, cameras=32, length_s=10),
        "terrace-x10": partial(repeat, terrace, times=10),
        "empty-6min": partial(empty, minutes=6),
        "empty-60min": partial(empty, minutes=60),
    }
    return made_once(work / case, recipes[case]) if case in recipes else scenes / case


def scene_of_views(folder: Path, views: list[View]) -> Path:
    def fill(draft: Path) -> None:
        for number, view in enumerate(views):
            _write_view(view, draft / f"c{number}.mp4")

    return made_once(folder, fill)


def tinted(scene: Path) -> list[View]:
    """Every other camera gets a look of its own, and the first is shrunk too."""
    looks = DIM_AND_YELLOW, BLUE_AND_SOFT, DARK_AND_PALE
    cameras = enumerate(videos(scene))
    return [View(video) if n % 2 else View(video, looks[n // 2 % 3], SHRINK if n == 0 else 1) for n, video in cameras]


def recode(scene: Path, folder: Path, encoding: Sequence[str]) -> None:
    for video in videos(scene):
        _ffmpeg("-i", video, *encoding, folder / video.name)
        write_labels(labels_of(video), folder / video.name)


def enlarge_view(scene: Path, folder: Path, size: tuple[int, int]) -> None:
    """The same people with the same pixels, in a corner of a larger picture: small and distant, by comparison."""
    video = videos(scene)[0]
    _ffmpeg("-i", video, "-vf", f"pad={size[0]}:{size[1]}:color=gray", "-t", DISTANT_S, *H264, folder / video.name)
    write_labels(_labels_between(video, 0, frames_and_rate(folder / video.name)[0]), folder / video.name)


def cut_into_cameras(scene: Path, folder: Path, cameras: int, length_s: int) -> None:
    """Different stretches of the scene's videos, each as a camera."""
    sources = videos(scene)
    for number in range(cameras):
        video, target = sources[number % len(sources)], folder / f"c{number:02d}.mp4"
        frames, fps = frames_and_rate(video)
        count = round(length_s * fps)
        first = (frames - count) * number // max(cameras - 1, 1) if cameras > 1 else (frames - count) // 2
        _ffmpeg("-ss", first / fps, "-i", video, "-frames:v", count, *H264, target)
        write_labels(_labels_between(video, first, first + count), target)


def repeat(scene: Path, folder: Path, times: int) -> None:
    for video in videos(scene):
        _join([video] * times, folder / video.name)


def empty_and_busy(video: Path, folder: Path) -> None:
    """The video, and its view without the people: with sensor noise, and both with a running clock burnt in."""
    with av.open(video) as container:
        frames = [frame.to_ndarray(format="rgb24") for n, frame in enumerate(container.decode(video=0)) if n % 20 == 0]
    Image.fromarray(np.median(frames, 0).astype(np.uint8)).save(folder / "view.png")
    still = f"format=yuv420p,loop=-1:1,noise=alls=6:allf=t,{CLOCK}"
    fps = frames_and_rate(video)[1]
    _ffmpeg("-r", fps, "-i", folder / "view.png", "-vf", still, "-t", EMPTY_S, *H264, folder / "empty.mp4")
    _ffmpeg("-i", video, "-vf", CLOCK, *H264, folder / "busy.mp4")
    write_labels(labels_of(video), folder / "busy.mp4")
    write_labels(np.zeros((0, 6)), folder / "empty.mp4")


def mostly_empty(parts: Path, folder: Path, minutes: int) -> None:
    """One busy stretch in every six minutes."""
    frames, fps = frames_and_rate(parts / "busy.mp4")
    cycle = [parts / "busy.mp4"] + [parts / "empty.mp4"] * round((BUSY_EVERY_S - frames / fps) / EMPTY_S)
    _join(cycle * (60 * minutes // BUSY_EVERY_S), folder / "c0.mp4")


def _write_view(view: View, target: Path) -> None:
    frames, fps = frames_and_rate(view.video)
    first, last = round(view.part[0] * frames + view.skip_s * fps), round(view.part[1] * frames)
    if view == View(view.video, id_offset=view.id_offset):
        target.symlink_to(view.video.resolve())
    else:
        size = f"scale=trunc(iw*{view.zoom}/2)*2:trunc(ih*{view.zoom}/2)*2"
        filters = f"trim=start_frame={first}:end_frame={last},setpts=PTS-STARTPTS,{view.look},{size},setsar=1"
        _ffmpeg("-i", view.video, "-vf", filters, "-crf", 20, "-preset", "veryfast", "-pix_fmt", "yuv420p", target)
    labels = _labels_between(view.video, first, last)
    labels[:, 1] += view.id_offset
    labels[:, 2:] *= view.zoom
    write_labels(labels, target)


def _labels_between(video: Path, first: int, last: int) -> np.ndarray:
    """Of the frames after `first`, up to `last`, counted anew from 1."""
    labels = labels_of(video)
    return labels[(labels[:, 0] > first) & (labels[:, 0] <= last)] - [first, 0, 0, 0, 0, 0]


def _join(parts: list[Path], target: Path) -> None:
    listing = target.with_suffix(".list")
    listing.write_text("".join("file '{}'\n".format(str(part.resolve()).replace("'", r"'\''")) for part in parts))
    _ffmpeg("-f", "concat", "-safe", "0", "-i", listing, "-c", "copy", target)
    listing.unlink()
    starts = np.cumsum([0] + [frames_and_rate(part)[0] for part in parts[:-1]])
    shifted = (labels_of(part) + np.array([start, 0, 0, 0, 0, 0]) for part, start in zip(parts, starts, strict=True))
    write_labels(np.concatenate(list(shifted)), target)


def _ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)], check=True)
