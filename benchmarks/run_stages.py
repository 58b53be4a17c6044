"""Time the parts of a run one after another, each with all cores to itself, in seconds.

Decoding and the two networks are the floor that no run can get under: the same frames decoded but not converted, and
as many images of the same sizes passed through the networks. A CASE is as for benchmarks.speed.
"""

import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import reid_pipeline
from benchmarks.arguments import add_models, add_scene_folders, new_parser, run_script
from benchmarks.footage import scene_of
from benchmarks.tables import print_table
from benchmarks.timing import seconds
from reid_pipeline.core.records import Floats, Pixels
from reid_pipeline.gallery.relinking import link_gallery
from reid_pipeline.gallery.store import open_store
from reid_pipeline.reports.export import export_store
from reid_pipeline.runtime.cpu import CpuNetwork
from reid_pipeline.runtime.environment import core_count
from reid_pipeline.video.discovery import find_recordings, load_site
from reid_pipeline.video.reader import open_reader

IMAGES_AT_ONCE = 256
STAGES = ["decode", "detect", "embed", "link", "report"]


def decoding(scene: Path) -> float:
    site = load_site(scene, None)[0]
    readers = [open_reader(each, site.analysis, threading.Event()) for each in find_recordings(site)]
    with ThreadPoolExecutor(core_count()) as pool:
        return seconds(lambda: list(pool.map(lambda reader: sum(1 for _ in reader), readers)))


def replay(network: CpuNetwork, shape: tuple[int, ...], count: int) -> None:
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    for start in range(0, count, IMAGES_AT_ONCE):
        network.run([image] * min(IMAGES_AT_ONCE, count - start))


def time_stages(scene: Path, detector: str, embedder: str, out: Path) -> dict[str, float]:
    asked: list[tuple[CpuNetwork, tuple[int, ...], bool]] = []
    run_network = CpuNetwork.run

    def counted(network: CpuNetwork, images: Sequence[Pixels]) -> list[Floats]:
        outputs = run_network(network, images)
        asked.extend((network, image.shape, each.ndim == 1) for image, each in zip(images, outputs, strict=True))
        return outputs

    with patch.object(CpuNetwork, "run", counted):
        reid_pipeline.run(scene, out=out, device="cpu", detector=detector, embedder=embedder)
    times = {"decode": decoding(scene), "detect": 0.0, "embed": 0.0}
    for (network, shape, embeds), count in Counter(asked).items():
        times["embed" if embeds else "detect"] += seconds(partial(replay, network, shape, count))
    with open_store(out, write=True) as store:
        times["link"] = seconds(lambda: link_gallery(store, afresh=True))
        times["report"] = seconds(lambda: export_store(store, "html", out / "report.html"))
    return times


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("cases", nargs="+", metavar="CASE")
    add_scene_folders(parser)
    add_models(parser)
    parser.add_argument("--decode", action="store_true", help="time nothing but decoding")
    arguments = parser.parse_args()

    def row(case: str) -> list[str | None]:
        scene = scene_of(case, arguments.scenes, arguments.work)
        with tempfile.TemporaryDirectory() as scratch:
            models = arguments.detector, arguments.embedder
            times = {"decode": decoding(scene)} if arguments.decode else time_stages(scene, *models, Path(scratch))
        return [case, *(f"{times[stage]:.2f}" if stage in times else None for stage in STAGES)]

    print_table(["case", *STAGES], map(row, arguments.cases))


if __name__ == "__main__":
    run_script(main)
