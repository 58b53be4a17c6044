#!/usr/bin/env python3
"""Make harder scenes out of labelled ones: other light, other clocks, other halves, unrelated cameras.

A scene is a folder of <camera>.mp4 with <camera>.gt.txt in MOTChallenge format. Needs the ffmpeg command.
"""

import argparse
import subprocess
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

LOOKS = (
    "colorchannelmixer=rr=0.75:gg=0.6:bb=0.45",  # Dim and yellow.
    "colorchannelmixer=rr=0.8:gg=0.95:bb=1.2,gblur=sigma=1.2",  # Blue and soft.
    "eq=gamma=0.7:saturation=0.6",  # Dark and pale.
)
SHRINK = 0.6
CLOCK_SHIFT_S = 7.3


@dataclass(frozen=True)
class View:
    video: Path
    look: str = "null"
    zoom: float = 1.0
    part: tuple[float, float] = (0.0, 1.0)
    """Shares of the video's length."""
    skip_s: float = 0.0
    id_offset: int = 0


def write(folder: Path, views: list[View]) -> None:
    if folder.exists():
        return
    folder.mkdir(parents=True)
    for number, view in enumerate(views):
        with av.open(str(view.video)) as container:
            frames, fps = container.streams.video[0].frames, float(container.streams.video[0].average_rate or 25)
        first, last = round(view.part[0] * frames + view.skip_s * fps), round(view.part[1] * frames)
        target = folder / f"c{number}.mp4"
        if view == View(view.video, id_offset=view.id_offset):
            target.symlink_to(view.video.resolve())
        else:
            size = f"scale=trunc(iw*{view.zoom}/2)*2:trunc(ih*{view.zoom}/2)*2"
            filters = f"trim=start_frame={first}:end_frame={last},setpts=PTS-STARTPTS,{view.look},{size},setsar=1"
            encoding = ["-crf", "20", "-preset", "veryfast", "-pix_fmt", "yuv420p"]
            subprocess.run(["ffmpeg", "-v", "error", "-i", view.video, "-vf", filters, *encoding, target], check=True)
        labels = np.loadtxt(view.video.with_suffix(".gt.txt"), delimiter=",", usecols=range(6), ndmin=2)
        labels = labels[(labels[:, 0] > first) & (labels[:, 0] <= last)]
        labels = (labels + np.array([-first, view.id_offset, 0, 0, 0, 0])) * [1, 1, *[view.zoom] * 4]
        np.savetxt(target.with_suffix(".gt.txt"), labels, fmt="%d,%d,%.1f,%.1f,%.1f,%.1f,1,-1,-1,-1")


def tinted(network: Path) -> list[View]:
    """Every other camera gets a look of its own."""
    cameras = enumerate(sorted(network.glob("*.mp4")))
    return [View(video) if n % 2 else View(video, LOOKS[n // 2 % 3], SHRINK if n == 0 else 1) for n, video in cameras]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--overlapping", type=Path, required=True, help="a scene of two synchronised cameras")
    parser.add_argument("--network", type=Path, required=True, help="a scene of cameras with separate views")
    parser.add_argument("--unrelated", type=Path, nargs="+", required=True, help="videos that share nobody")
    arguments = parser.parse_args()
    out, name = arguments.out, arguments.overlapping.name
    first, second = sorted(arguments.overlapping.glob("*.mp4"))
    write(out / f"{name}-dim", [View(first), View(second, LOOKS[0], SHRINK)])
    write(out / f"{name}-soft", [View(first, LOOKS[1], SHRINK), View(second)])
    write(out / f"{name}-shifted", [View(first), View(second, skip_s=CLOCK_SHIFT_S)])
    write(out / f"{name}-halves", [View(first, part=(0, 0.5)), View(second, part=(0.5, 1))])
    write(out / f"{name}-other-halves", [View(first, part=(0.5, 1)), View(second, part=(0, 0.5))])
    write(out / f"{arguments.network.name}-tinted", tinted(arguments.network))
    write(out / "unrelated", [View(video, id_offset=10_000 * n) for n, video in enumerate(arguments.unrelated)])


if __name__ == "__main__":
    main()
