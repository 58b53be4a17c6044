"""The commands that turn a run into training data and a better model."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import reid_pipeline
from reid_pipeline.cli.reid import OverwriteOption
from reid_pipeline.cli.site import RunFolder

app = typer.Typer()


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
