"""The commands that come before a run."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import reid_pipeline
from reid_pipeline.cli.site import EXIT_PARTIAL

app = typer.Typer()

PROBLEMS_LISTED = 10


@app.command()
def init(
    folder: Annotated[Path, Argument(help="Recordings, as the recorder exported them.")],
    to: Annotated[Path, Option(metavar="FILE", help="The file to write.")] = Path("cams.yaml"),
    timezone: Annotated[str | None, Option(metavar="ZONE", help="The recorders' zone, like Europe/Zurich.")] = None,
) -> None:
    """Write a commented cameras file for a folder."""
    from reid_pipeline.reports.outputs import refuse_other_suffix

    refuse_other_suffix(to, "a cameras file", ".yaml")
    written = reid_pipeline.init(folder, to, timezone=timezone)
    print(f"Wrote {written}. Next: reid-pipeline check --cameras {shlex.quote(str(written))}")


@app.command()
def check(
    folder: Annotated[Path | None, Argument(help="As for `run`.")] = None,
    cameras: Annotated[Path | None, Option(metavar="FILE", help="A YAML file that lists the cameras.")] = None,
    to: Annotated[Path, Option(metavar="FILE", help="The page of snapshots.")] = Path("check.html"),
    since: Annotated[str | None, Option("--from", metavar="TIME", help="As for `run`.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="As for `run`.")] = None,
    detector: Annotated[str | None, Option(metavar="NAME|PATH", help="As for `run`.")] = None,
) -> None:
    """Open each camera, and show its size, rate, clock and a snapshot."""
    from reid_pipeline.reports.outputs import refuse_other_suffix

    if not to.exists():  # `check` has its own words for a file that is in the way.
        refuse_other_suffix(to, "the page of snapshots", ".html")
    checked = reid_pipeline.check(folder, cameras=cameras, to=to, since=since, until=until, detector=detector)
    for camera in checked:
        lines = [*camera.facts().items(), *(("Note", note) for note in camera.notes)]
        lines += [("Problem", problem) for problem in camera.problems[:PROBLEMS_LISTED]]
        if len(camera.problems) > PROBLEMS_LISTED:
            lines.append(("Problem", f"{len(camera.problems) - PROBLEMS_LISTED} more are on the page"))
        print(camera.camera, *(f"  {name + ':':9}{text}" for name, text in lines), sep="\n")
    print(f"Snapshots: {to.resolve()}")
    if any(camera.problems for camera in checked):
        raise typer.Exit(EXIT_PARTIAL)
