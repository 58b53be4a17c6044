"""Time whole `reid-pipeline run` processes beside the peer, and score both as `reid-pipeline score` does.

A CASE is the name of a scene in --scenes, or one of these, which are made from terrace, street1080 and pets there:

  h265                       street1080 in H.265
  distant-1080p, distant-4k  30 s of pets in the corner of a larger picture
  1-camera, 32-cameras       10 s of terrace for each camera
  terrace-x10                terrace ten times over
  empty-6min, empty-60min    street1080's view with nobody in it, where the crowd passes every six minutes

Both sides get the same weights. They fill their caches on one second of footage and then take turns. Medians are shown.
"""

import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import astuple
from functools import partial
from pathlib import Path

import reid_pipeline
from benchmarks import footage
from benchmarks.arguments import add_models, add_scene_folders, count, new_parser, run_script
from benchmarks.peer_runs import PEERS, export_embedder, peer_command, score_peer
from benchmarks.scenes import SCORE_HEADINGS, footage_s, made_once, videos
from benchmarks.tables import print_table
from benchmarks.timing import COMMAND, COST_HEADINGS, Cost, measure, median_cost

OURS = "reid-pipeline"


def compare(case: str, arguments: Namespace, onnx: Path, scratch: Path) -> Iterator[list[object]]:
    def run(side: str, scene: Path) -> Cost:
        shutil.rmtree(out := scratch / side, ignore_errors=True)
        if side != OURS:
            return measure(peer_command(side, scene, out, arguments.detector, onnx))
        models = ["--detector", arguments.detector, "--embedder", arguments.embedder]
        return measure([*COMMAND, "run", scene, "--out", out, *models])

    scene = footage.scene_of(case, arguments.scenes, arguments.work)
    first_second = made_once(scratch / "first", partial(footage.cut_into_cameras, scene, cameras=1, length_s=1))
    turns: dict[str, list[Cost]] = {side: [] for side in (OURS, *arguments.peers)}
    for side in turns:
        run(side, first_second)
    for _ in range(arguments.repeats):
        for side, costs in turns.items():
            if sum(cost.seconds for cost in costs) < arguments.enough_s:
                costs.append(run(side, scene))
    for side, costs in turns.items():
        scores = (reid_pipeline.score if side == OURS else score_peer)(scratch / side, scene)
        size = [len(videos(scene)), round(footage_s(scene))]
        yield [case, *size, side, len(costs), *median_cost(costs).cells(), *astuple(scores)]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("cases", nargs="+", metavar="CASE")
    add_scene_folders(parser)
    add_models(parser)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["tuned"], help="they need --detector as a file")
    parser.add_argument("--repeats", type=count, default=3)
    parser.add_argument("--enough-s", type=count, default=15, help="a side that has taken this long is not repeated")
    arguments = parser.parse_args()
    if arguments.peers and not Path(arguments.detector).is_file():
        parser.error("the peer needs --detector as a file, such as yolo11n.pt. To leave it out, give --peers alone")

    def rows(onnx: Path) -> Iterator[list[object]]:
        for case in arguments.cases:
            with tempfile.TemporaryDirectory() as scratch:
                yield from compare(case, arguments, onnx, Path(scratch))

    with tempfile.TemporaryDirectory() as models:
        onnx = export_embedder(arguments.embedder, Path(models)) if arguments.peers else Path()
        print_table(["case", "cameras", "footage, s", "side", "runs", *COST_HEADINGS, *SCORE_HEADINGS], rows(onnx))


if __name__ == "__main__":
    run_script(main)
