"""The commands that turn a run into training data and a better model."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import reid_pipeline
from reid_pipeline.cli.reid import OverwriteOption
from reid_pipeline.cli.site import EXIT_INTERRUPTED, RunFolder, summarise

app = typer.Typer()


@app.command()
def dataset(
    run: RunFolder,
    to: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    test_share: Annotated[float, Option(help="Of the people seen by several cameras. 0: no test set.")] = 0.3,
    seed: Annotated[int, Option(help="Chooses the test people.")] = 0,
    camera: Annotated[list[str] | None, Option(metavar="ID", help="Only this camera. Can be repeated.")] = None,
    most_people: Annotated[int | None, Option(metavar="N", help="Keep only the best seen.")] = None,
    confirmed_only: Annotated[bool, Option("--confirmed-only", help="Leave out the model's proposals.")] = False,
) -> None:
    """Write a run's crops as an image and tracklet data set, in Market-1501's layout."""
    written = reid_pipeline.write_dataset(
        run,
        to,
        test_share=test_share,
        seed=seed,
        cameras=camera or (),
        most_people=most_people,
        confirmed_only=confirmed_only,
    )
    print(f"Wrote {to}: {written.images:,} images of {written.tracklets:,} tracklets.")
    print(f"People: {written.training_people:,} to train on, {written.test_people:,} to test on.")
    print(f"Labels: {written.confirmed_images:,} confirmed, {written.images - written.confirmed_images:,} proposed.")
    if written.doubles:
        print(f"People left out as possible doubles: {written.doubles:,}. Answer the questions in `review`.")
    print(*written.notes, "`erase` and retention do not reach copies outside the run's folder.", sep="\n")


@app.command()
def adapt(
    run: RunFolder,
    to: Annotated[Path, Option(metavar="FILE", help="The .safetensors file to write.")],
    minutes: Annotated[float, Option(help="The most time to take.")] = 10,
    embedder: Annotated[str | None, Option(metavar="NAME|PATH", help="Where the run's weights are now.")] = None,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="Where networks run.")] = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Adapt the embedder to a run's site, with no labels. Declines if that does not help."""
    stages = reid_pipeline.adapt(
        run, to, minutes=minutes, embedder=embedder, device=device, overwrite=overwrite, progress=sys.stderr.isatty()
    )
    print(*stages, f"Wrote {to}. Give it to `reembed` for this run, or to `run`, as --embedder.", sep="\n")


@app.command()
def reembed(
    run: RunFolder,
    embedder: Annotated[str, Option(metavar="NAME|PATH", help="The weights to move to.")],
    device: Annotated[str, Option(metavar="auto|cpu|cuda|mps", help="Where the network runs.")] = "auto",
    precision: Annotated[
        str | None, Option(metavar="auto|fp32|fp16|bf16|int8", help="Its arithmetic.", show_default="the run's")
    ] = None,
) -> None:
    """Move a run to other weights, from its stored crops. Ids, names and decisions are kept."""
    started = time.monotonic()
    try:
        moved = reid_pipeline.reembed(run, embedder, device=device, precision=precision, progress=sys.stderr.isatty())
    except KeyboardInterrupt:
        print("Interrupted: the run is whole, and the same command does the rest.", file=sys.stderr)
        raise typer.Exit(EXIT_INTERRUPTED) from None
    print(f"Embedder: {moved.results.models['embedder']['name']}")
    summarise(moved, started)
