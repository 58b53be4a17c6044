"""Time embedders in one process and in turns, from decoded crops to embeddings. CROPS is a folder of pictures."""

import statistics
from functools import partial
from pathlib import Path

import reid_pipeline
from benchmarks.arguments import count, new_parser, run_script
from benchmarks.tables import print_table
from benchmarks.timing import seconds
from reid_pipeline.reid.datasets.samples import images_in, read_crop

MOST_CROPS = 200


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("crops", type=Path, metavar="CROPS")
    parser.add_argument("embedders", nargs="*", metavar="EMBEDDER", default=["default", "light"])
    parser.add_argument("--repeats", type=count, default=6)
    arguments = parser.parse_args()
    crops = list(map(read_crop, images_in(arguments.crops)[:MOST_CROPS]))
    embedders = [reid_pipeline.Embedder(name) for name in arguments.embedders]
    turns = [[seconds(partial(each.embed, crops)) for each in embedders] for _ in range(1 + arguments.repeats)]
    # The first turn warms up.
    times = [f"{1000 * statistics.median(own[1:]) / len(crops):.2f}" for own in zip(*turns, strict=True)]
    print_table(["embedder", "ms for a crop"], zip(arguments.embedders, times, strict=True))


if __name__ == "__main__":
    run_script(main)
