"""The commands that make, list and take back an analyst's decisions."""

import json
from types import ModuleType
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import reid_pipeline
from reid_pipeline.cli.site import RunFolder

if TYPE_CHECKING:
    from reid_pipeline.gallery.decisions import Decision

app = typer.Typer(help="Confirm, part and name people, and take such decisions back.", no_args_is_help=True)

SIGHTING = "A sighting's id, such as 12.3."
Sighting = Annotated[str, Argument(help=SIGHTING)]
Person = Annotated[str, Argument(help="An id or a name.")]


@app.command()
def confirm(run: RunFolder, sighting: Sighting, others: Annotated[list[str], Argument(help="One or more.")]) -> None:
    """These sightings show one person."""
    _tell(_decisions().confirm(run, sighting, *others))


@app.command()
def reject(run: RunFolder, sighting: Sighting, other: Sighting) -> None:
    """These two sightings show different people. If they were one person, the second leaves."""
    _tell(_decisions().reject(run, sighting, other))


@app.command()
def merge(run: RunFolder, person: Person, other: Person) -> None:
    """These two people are one."""
    _tell(_decisions().merge(run, person, other))


@app.command()
def split(
    run: RunFolder,
    sighting: Sighting,
    reference: Annotated[
        str | None, Option(metavar="SIGHTING", help="The sighting that it differs from.", show_default="the rest")
    ] = None,
) -> None:
    """This sighting shows someone else than its person."""
    _tell(_decisions().split(run, sighting, reference))


@app.command()
def name(run: RunFolder, person: Person, name: Annotated[str, Argument(help="'' takes the name away.")]) -> None:
    """Name a person."""
    _tell(_decisions().name(run, person, name))


@app.command()
def undo(
    run: RunFolder, decision: Annotated[int | None, Argument(help="Its number.", show_default="the latest")] = None
) -> None:
    """Take one decision back, and leave the others in force."""
    if not (undone := _decisions().undo(run, decision)):
        raise reid_pipeline.ReidError(f"{run} has no decision to take back")
    print(f"Took back decision {undone.id}: {undone.text}.")


@app.command("list")
def list_decisions(run: RunFolder, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """List the decisions in force, latest first."""
    from reid_pipeline.reports.current import open_run
    from reid_pipeline.reports.html import clock, position
    from reid_pipeline.reports.tables import describe_decisions

    with open_run(run.expanduser()) as store:
        found = _decisions().history(store)
        described = describe_decisions(store, found)
    if as_json:
        print(json.dumps({"decisions": described}, indent=1, ensure_ascii=False))
        return
    for decision, each in zip(found, described, strict=True):
        print(f"{decision.id}  {clock(decision.time)}  {decision.text}" + (f": {each['name']}" if each["name"] else ""))
        for seen in each["sightings"]:
            when = seen["start"] or f"{position(seen['offset_s'])} in {seen['recording']}"
            print(f"    {seen['id']}  {seen['camera']}  {when}")
    if not found:
        print("Nothing has been decided yet.")


def _decisions() -> ModuleType:
    """Imported on use, so that `--help` stays quick."""
    from reid_pipeline.gallery import decisions

    return decisions


def _tell(decision: "Decision") -> None:
    print(f"Decision {decision.id}: {decision.text}.")
