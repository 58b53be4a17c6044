"""The command that looks for one person."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import reid_pipeline
from reid_pipeline.cli.site import RunFolder
from reid_pipeline.core.errors import ReidError

if TYPE_CHECKING:
    from reid_pipeline.search.request import Answer

app = typer.Typer()

LEAST_LISTED, ALWAYS_LISTED = 0.01, 3
Weights = Annotated[str | None, Option(metavar="NAME|PATH", help="The run's own, if its file has moved.")]


@app.command()
def search(
    run: RunFolder,
    more: Annotated[list[Path] | None, Argument(metavar="[PHOTO]...", help="More photos of that person.")] = None,
    image: Annotated[list[Path] | None, Option(metavar="PHOTO", help="A crop, a photo or a whole frame.")] = None,
    person: Annotated[str | None, Option(metavar="ID|NAME", help="Find who else may be this person.")] = None,
    camera: Annotated[
        list[str] | None, Option(metavar="NAME", help="Look only in these. With --at, the first is where to start.")
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Start from someone whom --camera saw then.")] = None,
    pick: Annotated[list[int] | None, Option(metavar="N", help="Which of several people, from the left.")] = None,
    since: Annotated[str | None, Option("--from", metavar="TIME", help="Look only after this.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Look only before this.")] = None,
    limit: Annotated[int, Option(help="The most people to give.")] = 20,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    embedder: Weights = None,
    detector: Weights = None,
) -> None:
    """Find a person in a run: from photos, from their id, or from a camera and a time."""
    cameras = list(camera or ())
    if at is not None and not cameras:
        raise ReidError("--at needs the --camera that saw the person")
    start = None if at is None else (cameras.pop(0), at)
    answer = reid_pipeline.search_run(
        run,
        images=[*(image or ()), *(more or ())],
        person=person,
        at=start,
        cameras=cameras,
        since=since,
        until=until,
        limit=limit,
        picks=pick or (),
        ask=_ask if sys.stdin.isatty() and sys.stderr.isatty() else None,
        embedder=embedder,
        detector=detector,
    )
    if as_json:
        print(json.dumps(answer.describe()))
    else:
        _list(answer)


def _ask(question: str, count: int) -> int:
    print(f"{question}.", file=sys.stderr)
    while not 1 <= (number := typer.prompt(f"Which one (1 to {count})", type=int, err=True)) <= count:
        pass
    return number


def _list(answer: "Answer") -> None:
    from reid_pipeline.reports.html import clock, position

    if not answer.likely:
        print("No likely match." + " The nearest are:" * bool(answer.matches))
    listed = max(ALWAYS_LISTED, sum(match.score >= LEAST_LISTED for match in answer.matches))
    for match in answer.matches[:listed]:
        person, best = match.person, match.best
        chance = f"{match.score:.0%}" if match.score >= LEAST_LISTED else f"<{LEAST_LISTED:.0%}"
        name = f" ({' / '.join(person.names)})" if person.names else ""
        when = clock(best.start) if best.start else f"{position(best.offset_s)} of {best.recording}"
        print(f"{chance:>4}  person {person.id}{name}: {best.camera} at {when}; seen by {', '.join(person.cameras)}")
