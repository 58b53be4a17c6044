"""The commands that work on a site's footage."""

import json
import sys
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import reid_pipeline

if TYPE_CHECKING:
    from reid_pipeline.api.runs import Run

app = typer.Typer()

EXIT_PARTIAL = 3
EXIT_INTERRUPTED = 130
GAPS_LISTED = 10

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that `run` wrote.")]
Out = Annotated[Path | None, Option(metavar="RUN", help="Where the results go.", show_default="runs/NAME")]
Detector = Annotated[
    str | None,
    Option(metavar="NAME|PATH", help="An Ultralytics or Hugging Face detector.", show_default="yolo11n"),
]
Embedder = Annotated[
    str | None, Option(metavar="NAME|PATH", help="Re-ID weights: see `models list`.", show_default="bundled AGW")
]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda|mps", help="Where networks run.", show_default="auto")]
Precision = Annotated[
    str | None, Option(metavar="auto|fp32|fp16|bf16|int8", help="Their arithmetic.", show_default="auto")
]


@app.command()
def run(
    folder: Annotated[Path | None, Argument(help="Each video in it, or each subfolder, is a camera.")] = None,
    cameras: Annotated[Path | None, Option(metavar="FILE", help="A YAML file that lists the cameras.")] = None,
    out: Out = None,
    add: Annotated[bool, Option("--add", help="Join this footage to the run of other footage in --out.")] = False,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = None,
    precision: Precision = None,
    fps: Annotated[float | None, Option(help="Frames analysed per second of footage.", show_default="5")] = None,
    detector_size: Annotated[
        int | None, Option(help="The longest side that the detector sees.", show_default="640 to 1280")
    ] = None,
    embed_frames: Annotated[
        str | None, Option(metavar="chosen|all", help="Which crops describe a tracklet.", show_default="chosen")
    ] = None,
    since: Annotated[str | None, Option("--from", metavar="TIME", help="Skip footage before this.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Skip footage after this.")] = None,
    events: Annotated[Path | None, Option(metavar="FILE", help="Append a live run's events; - for stdout.")] = None,
    metrics_port: Annotated[
        int | None, Option(min=1, max=65535, help="Serve a live run's Prometheus metrics on loopback.")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread the work over the Ray cluster at HOST:PORT, or auto.")
    ] = None,
) -> None:
    """Find the people in recordings, link them across cameras and write a report."""
    started = time.monotonic()
    finished = reid_pipeline.run(
        folder,
        cameras=cameras,
        out=out,
        add=add,
        progress=sys.stderr.isatty(),
        detector=detector,
        embedder=embedder,
        device=device,
        precision=precision,
        fps=fps,
        detector_size=detector_size,
        embed_frames=embed_frames,
        since=since,
        until=until,
        events=events,
        metrics_port=metrics_port,
        ray=ray,
    )
    with redirect_stdout(sys.stderr if str(events) == "-" else sys.stdout):
        _conclude(finished, started)


@app.command()
def demo(
    out: Out = None,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Run on staged footage, for a first look."""
    from reid_pipeline.pipeline.demo import NOTE

    started = time.monotonic()
    print(NOTE)
    models = {"detector": detector, "embedder": embedder, "device": device, "precision": precision}
    _conclude(reid_pipeline.demo(out=out, progress=sys.stderr.isatty(), **models), started)


@app.command()
def link(
    run: RunFolder,
    cameras: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Apply this cameras file first: clocks, camera ids, moved sources, routes, `ignore` and "
            "`ground_points`. Settings that need video are named, with the command to run.",
        ),
    ] = None,
    afresh: Annotated[
        bool, Option("--afresh", help="Link again although nothing is new, learning from the decisions.")
    ] = False,
) -> None:
    """Link a run's tracklets again, without video."""
    started = time.monotonic()
    linked = reid_pipeline.link(run, cameras=cameras, afresh=afresh)
    summarise(linked, started)
    if linked.not_applied:
        raise typer.Exit(EXIT_PARTIAL)


@app.command()
def export(
    run: RunFolder,
    format: Annotated[
        Literal["html", "case", "journey", "video", "flow", "json", "csv", "mot"],
        Option(
            help="html: the report. case, journey: one person's report and video. video: each camera, with boxes. "
            "flow: counts and times, with plots. json, csv, mot: every sighting."
        ),
    ],
    to: Annotated[
        Path | None,
        Option(metavar="PATH", help="A file, or a folder for video, flow and mot.", show_default="in RUN/exports"),
    ] = None,
    person: Annotated[str | None, Option(metavar="ID|NAME", help="For case, journey, json and csv.")] = None,
    camera: Annotated[str | None, Option(metavar="ID", help="For video: only this camera.")] = None,
    anonymous: Annotated[bool, Option("--anonymous", help="For flow: leave out the table with people's ids.")] = False,
) -> None:
    """Write a run's results as a report, a video or tables."""
    from reid_pipeline.reports.export import default_target

    to = to or default_target(run.expanduser(), format, person)
    reid_pipeline.export(run, format, to, person=person, camera=camera, anonymous=anonymous)
    print(f"Wrote {to}")


@app.command()
def score(
    run: RunFolder,
    truth: Annotated[Path, Option(metavar="DIR", help="Holds <camera>.gt.txt, in MOTChallenge format.")],
    iou: Annotated[float, Option(help="The least overlap of a correct box, for IDF1 and links.")] = 0.3,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a run against your own labels: IDF1, HOTA, and link precision and recall."""
    scores = vars(reid_pipeline.score(run, truth, iou=iou))
    lines = (f"{name:15} {'-' if value is None else value}" for name, value in scores.items())
    print(json.dumps(scores) if as_json else "\n".join(lines))


@app.command()
def erase(
    run: RunFolder,
    person: Annotated[str | None, Option(metavar="ID|NAME")] = None,
    camera: Annotated[str | None, Option(metavar="ID")] = None,
    before: Annotated[str | None, Option(metavar="TIME", help="Such as 2026-03-14 or 2026-03-14 09:30.")] = None,
) -> None:
    """Remove crops, vectors and names from a run and its reports, for good. Source videos are left alone."""
    erased = reid_pipeline.erase(run, person=person, camera=camera, before=before)
    print(f"Erased {erased.tracklets} tracklets{f' of person {erased.person}' if erased.person else ''}.")
    for path in erased.removed_files:
        print(f"Removed {path}")
    for path in erased.kept_files:
        print(f"Not removed, since it lies outside the run or was edited, but it shows what was erased: {path}")
    if erased.undated:
        print(f"Kept {erased.undated} tracklets whose time is unknown: erase those by --camera.", file=sys.stderr)
    if erased.still_in_log:
        print(
            "Another command is still reading the run, so the erased data stays in the database's log for now. "
            "Once that has ended, any command on the run removes it.",
            file=sys.stderr,
        )
    if erased.undated or erased.still_in_log:
        raise typer.Exit(EXIT_PARTIAL)


def _conclude(finished: "Run", started: float) -> None:
    summarise(finished, started)
    if finished.interrupted:
        print("Interrupted: the report covers what was read, and the same command does the rest.", file=sys.stderr)
        raise typer.Exit(EXIT_INTERRUPTED)
    if not finished.results.complete:
        raise typer.Exit(EXIT_PARTIAL)


def summarise(finished: "Run", started: float) -> None:
    from reid_pipeline.core.gaps import GapKind
    from reid_pipeline.reports.coverage import summarise_cameras
    from reid_pipeline.reports.html import length_of_time, position

    results = finished.results
    footage = length_of_time(sum(camera.analysed_s for camera in summarise_cameras(results)))
    print(
        f"Cameras: {len(results.cameras)}, with {footage} of footage, in {length_of_time(time.monotonic() - started)}"
    )
    matched = sum(len(person.cameras) > 1 for person in results.people)
    print(f"People: {len(results.people)}, of whom {matched} seen by several cameras")
    if results.stills:
        print(f"Figures that never move, such as posters, not counted: {len(results.stills)}")
    if possible := sum(not each.confident for each in results.links):
        print(f"Possible links to check: {possible}")
    for gap in sorted(results.gaps, key=lambda gap: gap.kind is GapKind.NOT_RECORDED)[:GAPS_LISTED]:
        length = "" if gap.duration_s is None else f" for {length_of_time(gap.duration_s)}"
        print(f"Gap: {gap.recording} from {position(gap.offset_s)}{length}: {gap.cause}")
    if len(results.gaps) > GAPS_LISTED:
        print(f"Gaps: {len(results.gaps) - GAPS_LISTED} more are in the report")
    notes = Counter(note for recording in results.recordings for note in recording.notes)
    for note, uses in notes.most_common(GAPS_LISTED):
        name = next(recording.name for recording in results.recordings if note in recording.notes)
        print(f"Note: {name}{f' and {uses - 1} more' if uses > 1 else ''}: {note}")
    print(f"Report: {finished.report.resolve()}")
