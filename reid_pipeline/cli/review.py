"""The command that serves the review page."""

from typing import Annotated

import typer
from typer import Option

import reid_pipeline
from reid_pipeline.cli.site import RunFolder

app = typer.Typer()

Moved = Annotated[str | None, Option(metavar="NAME|PATH", help="Where the run's weights are, if they have moved.")]


@app.command()
def review(
    run: RunFolder,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1.", show_default="any free one")] = 0,
    browser: Annotated[bool, Option("--open", help="Open the page in your browser.")] = False,
    embedder: Moved = None,
    detector: Moved = None,
) -> None:
    """Search a run and check its links on a local web page."""
    reid_pipeline.serve_review(run, port=port, browser=browser, embedder=embedder, detector=detector)
