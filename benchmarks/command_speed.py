"""Time the commands other than `run`, each as a whole process, on a run of SCENE."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.arguments import add_models, count, new_parser, run_script
from benchmarks.tables import print_table
from benchmarks.timing import COMMAND, COST_HEADINGS, Cost, measure, median_cost
from reid_pipeline.gallery.people.opinion import Inputs, set_linked_inputs
from reid_pipeline.gallery.store import open_store
from reid_pipeline.reid.datasets.image import QUERY
from reid_pipeline.reid.datasets.samples import images_in, locate

EXPORTS = ("html", "json", "csv", "mot", "flow", "video")
IMAGES_EMBEDDED = 200


def time_commands(arguments: Namespace, scratch: Path) -> Iterator[list[str]]:
    def row(name: str, *words: object, repeats: int = arguments.repeats, **environment: str) -> list[str]:
        return [name, *median_cost(measure([*COMMAND, *words], **environment) for _ in range(repeats)).cells()]

    def time_link() -> Cost:
        with open_store(run, write=True) as store:  # With nothing new, `link` would have nothing to do.
            set_linked_inputs(store.db, Inputs(0, ""))
        return measure([*COMMAND, "link", run])

    run, embedder = scratch / "run", ["--embedder", arguments.embedder]
    analyse = ["run", arguments.scene, "--detector", arguments.detector, *embedder, "--out"]
    if arguments.first_run:
        cache = str(scratch / "cache")
        yield row("run, with an empty cache", *analyse, scratch / "first", repeats=1, REID_PIPELINE_CACHE=cache)
    measure([*COMMAND, *analyse, run])
    yield row("--help", "--help")
    yield ["link", *median_cost(time_link() for _ in range(arguments.repeats)).cells()]
    yield row("search --person", "search", run, "--person", 1)
    for kind in arguments.exports:
        yield row(f"export --format {kind}", "export", run, "--format", kind, repeats=1)
    yield row("dataset", "dataset", run, "--to", scratch / "dataset", "--test-share", 0, repeats=1)
    if arguments.market:
        images = images_in(locate(arguments.market, QUERY))[:IMAGES_EMBEDDED]
        yield row("search --image", "search", run, "--image", images[0])
        for some in (images[:1], images):
            yield row(f"embed {len(some)}", "embed", *some, "--to", scratch / "vectors.npy", "--overwrite", *embedder)
        if arguments.evaluate:
            yield row("evaluate", "evaluate", arguments.market, *embedder, repeats=1)
    if arguments.reembed:
        yield row("reembed", "reembed", run, "--embedder", arguments.reembed, repeats=1)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("scene", type=Path, metavar="SCENE")
    add_models(parser)
    parser.add_argument("--exports", nargs="*", choices=EXPORTS, default=EXPORTS)
    parser.add_argument("--first-run", action="store_true", help="also time a run that has to convert both networks")
    parser.add_argument("--market", type=Path, help="Market-1501, to time `embed` and `search --image`")
    parser.add_argument("--evaluate", action="store_true", help="also time `evaluate` on --market")
    parser.add_argument("--reembed", metavar="EMBEDDER", help="also time moving the run to this embedder")
    parser.add_argument("--repeats", type=count, default=3)
    arguments = parser.parse_args()
    if arguments.evaluate and not arguments.market:
        parser.error("--evaluate needs --market")
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["command", *COST_HEADINGS], time_commands(arguments, Path(scratch)))


if __name__ == "__main__":
    run_script(main)
