"""Make harder scenes in OUT from labelled ones: other light, other clocks, other halves and unrelated cameras."""

from pathlib import Path

from benchmarks.arguments import new_parser, run_script
from benchmarks.footage import BLUE_AND_SOFT, DIM_AND_YELLOW, SHRINK, View, scene_of_views, tinted
from benchmarks.scenes import videos
from reid_pipeline.core.errors import ReidError

CLOCK_SHIFT_S = 7.3
IDS_PER_VIDEO = 10_000


def spoiled_pairs(scene: Path) -> dict[str, list[View]]:
    if len(cameras := videos(scene)) != 2:
        raise ReidError(f"{scene} should have two cameras, not {len(cameras)}")
    first, second = cameras
    return {
        f"{scene.name}-dim": [View(first), View(second, DIM_AND_YELLOW, SHRINK)],
        f"{scene.name}-soft": [View(first, BLUE_AND_SOFT, SHRINK), View(second)],
        f"{scene.name}-shifted": [View(first), View(second, skip_s=CLOCK_SHIFT_S)],
        f"{scene.name}-halves": [View(first, part=(0, 0.5)), View(second, part=(0.5, 1))],
        f"{scene.name}-other-halves": [View(first, part=(0.5, 1)), View(second, part=(0, 0.5))],
    }


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--overlapping", type=Path, help="a scene of two synchronised cameras")
    parser.add_argument("--network", type=Path, help="a scene of cameras with separate views")
    parser.add_argument("--unrelated", type=Path, nargs="+", help="labelled videos that share nobody")
    arguments = parser.parse_args()
    scenes = spoiled_pairs(arguments.overlapping) if arguments.overlapping else {}
    if arguments.network:
        scenes[f"{arguments.network.name}-tinted"] = tinted(arguments.network)
    if arguments.unrelated:
        scenes["unrelated"] = [View(video, id_offset=IDS_PER_VIDEO * n) for n, video in enumerate(arguments.unrelated)]
    if not scenes:
        parser.error("give --overlapping, --network or --unrelated")
    for name, views in scenes.items():
        print(scene_of_views(arguments.out / name, views), flush=True)


if __name__ == "__main__":
    run_script(main)
