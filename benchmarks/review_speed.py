"""Time the review server's answers on a made-up gallery, over loopback. benchmarks.decisions times deciding."""

import statistics
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

import reid_pipeline
from benchmarks.arguments import count, new_parser, run_script
from benchmarks.made_up_gallery import make_gallery
from benchmarks.tables import print_table
from reid_pipeline.gallery.store import open_store
from reid_pipeline.reports.pictures import jpeg_of
from reid_pipeline.review.served_run import ServedRun
from reid_pipeline.review.server import serving

PAGES = (
    "",
    "?order=latest&skip=480",
    "?camera=c7",
    "?only=several",
    "people/5",
    "timeline",
    "timeline?from_s=1000&until_s=1160",
    "queue",
    "decisions",
    "search?person=5",
)


def a_crop_to_search_for(folder: Path) -> bytes:
    """The gallery is told that the bundled embedder made it. What is found means nothing, and takes as long."""
    with open_store(folder, write=True) as store:
        record = reid_pipeline.Embedder(None, "cpu").record
        store.set_fact("models", store.fact("models") | {"embedder": asdict(record)})
    return jpeg_of(Image.fromarray(np.random.default_rng(0).integers(256, size=(256, 128, 3), dtype=np.uint8)))


def time_pages(folder: Path, repeats: int) -> None:
    crop = a_crop_to_search_for(folder)
    started = time.perf_counter()
    with serving(ServedRun(folder)) as address, httpx.Client(base_url=address, trust_env=False, timeout=None) as client:
        print(f"Opening the run took {time.perf_counter() - started:.1f} s.\n")
        photo = client.post("api/photos", content=crop).raise_for_status().json()["photo"]

        def row(page: str) -> list[str]:
            first, *rest = (client.get(page).raise_for_status().elapsed.total_seconds() for _ in range(1 + repeats))
            return [f"/{page.removesuffix(photo)}", f"{1000 * first:.0f}", f"{1000 * statistics.median(rest):.0f}"]

        print_table(["page", "first, ms", "median, ms"], map(row, (*PAGES, f"search?photo={photo}")))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--tracklets", type=count, default=100_000)
    parser.add_argument("--gallery", type=Path, help="use this made-up gallery, which is written to")
    parser.add_argument("--repeats", type=count, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not arguments.gallery:
            make_gallery(Path(scratch), arguments.tracklets)
            reid_pipeline.link(scratch)
        time_pages(arguments.gallery or Path(scratch), arguments.repeats)


if __name__ == "__main__":
    run_script(main)
