"""Time whole `reid-pipeline link` processes, report included, on made-up galleries of growing size."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.arguments import count, new_parser, run_script
from benchmarks.made_up_gallery import make_gallery
from benchmarks.tables import print_table
from benchmarks.timing import COMMAND, COST_HEADINGS, measure
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store


def time_linking(tracklets: int) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        truth = make_gallery(Path(scratch), tracklets)
        cost = measure([*COMMAND, "link", scratch])
        with open_store(Path(scratch)) as store:
            results = read_results(store)
    pairs = [(link.first, link.second) for link in results.links if link.confident]
    people = [[truth.get((each.camera, round(each.offset_s, 3))) for each in pair] for pair in pairs]
    right = np.mean([first is not None and first == second for first, second in people])
    return [tracklets, *cost.cells(), len(results.people), max(truth.values()), f"{right:.1%}"]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("sizes", type=count, nargs="*", metavar="TRACKLETS", default=[10_000, 100_000])
    headings = ["tracklets", *COST_HEADINGS, "people found", "people true", "links right"]
    print_table(headings, map(time_linking, parser.parse_args().sizes))


if __name__ == "__main__":
    run_script(main)
