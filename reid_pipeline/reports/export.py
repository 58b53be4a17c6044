"""Write a run's results in a chosen format."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.observations import StoredRecording
from reid_pipeline.gallery.database import DATABASE, is_read_only
from reid_pipeline.gallery.erased_places import read_erased_places
from reid_pipeline.gallery.results import Results, read_results, resolve_person
from reid_pipeline.gallery.shown import Shown
from reid_pipeline.gallery.store import REPORT, Store, open_store
from reid_pipeline.gallery.tracklet_steps import linked_tracklets, tracklets_in
from reid_pipeline.gallery.written_files import writing
from reid_pipeline.reports.html import write_html
from reid_pipeline.reports.outputs import exporting, refuse_other_suffix, refuse_overwriting
from reid_pipeline.reports.tables import camera_files, mot_tables, write_csv, write_json, write_mot

Format = Literal["html", "case", "journey", "video", "flow", "json", "csv", "mot"]
EXPORTS = "exports"
"""The folder of a run that takes exports which are given no other place."""
_SUFFIXES = {"html": ".html", "case": ".html", "journey": ".mp4", "json": ".json", "csv": ".csv"}
_FOLDERS = ("video", "flow", "mot")


def default_target(run: Path, format: str, person: int | str | None) -> Path:
    """It holds ids and never names."""
    if (run / DATABASE).exists() and is_read_only(run):
        raise ReidError(f"{run} is read-only, so the export cannot go into it: name another place with --to")
    stem = "people"
    if person is not None:
        with open_store(run) as store:
            stem = f"person-{resolve_person(store, person)}"
    return run / EXPORTS / (stem + _SUFFIXES[format] if format in _SUFFIXES else format)


def export_store(
    store: Store,
    format: str,
    to: Path,
    person: int | str | None = None,
    camera: str | None = None,
    anonymous: bool = False,
) -> Results:
    format = "case" if format == "html" and person is not None else format
    _check_options(format, person, camera, anonymous)
    is_own_report = _check_target(store, format, to)
    key = None if person is None else resolve_person(store, person)
    results = read_results(store, [key] if key and format != "json" else None)
    if key and format == "case":
        from reid_pipeline.reports.case import write_case_report

        write_case_report(store, key, to)
    elif format == "flow":
        from reid_pipeline.reports.flow_folder import write_flow

        write_flow(store, results, to, anonymous)
    elif format == "video":
        _write_videos(store, results, to, camera)
    elif format == "mot":
        _write_mot(store, results, to)
    elif is_own_report:
        with writing(store, to, Shown.of(linked_tracklets(store))) as report:
            write_html(store, results, report.path)
    else:
        results = _only(results, key) if key else results
        with exporting(store, to, format, key) as draft:
            _write_file(store, results, format, draft)
    return results


def _check_options(format: str, person: int | str | None, camera: str | None, anonymous: bool) -> None:
    if format not in get_args(Format):
        raise ReidError(f"unknown format '{format}': choose from {', '.join(get_args(Format))}")
    if person is None and format in ("case", "journey"):
        raise ReidError(f"the {format} export is of one person: give --person")
    if person is not None and format in _FOLDERS:
        raise ReidError(f"the {format} export is of everyone: --person goes with case, journey, json and csv")
    if camera is not None and format != "video":
        raise ReidError("--camera goes only with the video export")
    if anonymous and format != "flow":
        raise ReidError(f"the {format} export cannot be anonymous: only flow can")


def _check_target(store: Store, format: str, to: Path) -> bool:
    """Gives whether it is the report that the run keeps for itself."""
    if to.name == REPORT and (to.parent / DATABASE).exists():
        if not to.parent.samefile(store.folder):
            raise ReidError(f"{to} is the report of another run")
        if format != "html":
            raise ReidError(f"{to} is the run's own report, so it is not overwritten")
        return True
    if format in _SUFFIXES:
        refuse_overwriting(to, format, _SUFFIXES[format])
    elif to.exists() and not to.is_dir():
        raise ReidError(f"{to} is a file, which the {format} export cannot be")
    refuse_other_suffix(to, f"the {format} export", _SUFFIXES.get(format))
    return False


def _only(results: Results, person: int) -> Results:
    links = [link for link in results.links if link.first.person == link.second.person == person]
    return replace(results, people=[results.person(person)], glimpses=[], stills=[], links=links)


def _write_file(store: Store, results: Results, format: str, path: Path) -> None:
    if format == "journey":
        from reid_pipeline.reports.journey import write_journey

        write_journey(store, results, results.people[0], path)
    elif format == "html":
        write_html(store, results, path)
    else:
        (write_json if format == "json" else write_csv)(results, path)


def _files_of(cameras: Iterable[str], folder: Path, format: str, suffix: str) -> dict[str, Path]:
    paths = camera_files(cameras, folder, suffix)
    for path in paths.values():
        refuse_overwriting(path, format, suffix)
    return paths


def _write_mot(store: Store, results: Results, folder: Path) -> None:
    tables, tracklets = mot_tables(results), defaultdict[str, list[int]](list)
    for sighting in (each for person in results.people for each in person.sightings):
        tracklets[sighting.camera] += sighting.tracklets
    for camera, path in _files_of(tables, folder, "mot", ".txt").items():
        with exporting(store, path, "mot", shows=Shown.of(tracklets[camera])) as draft:
            write_mot(tables[camera], draft)


def _write_videos(store: Store, results: Results, folder: Path, only: str | None) -> None:
    from reid_pipeline.reports.camera_videos import write_camera_video
    from reid_pipeline.reports.footage import usable_recordings

    if only is not None and only not in results.cameras:
        raise ReidError(f"this run has no footage of a camera '{only}'")
    usable = usable_recordings(store, [each for each in results.recordings if only in (None, each.camera)])
    for camera, path in _files_of((each.camera for each in usable), folder, "video", ".mp4").items():
        own = [each for each in usable if each.camera == camera]
        with exporting(store, path, "video", shows=_everything_in(store, own)) as draft:
            write_camera_video(store, results, own, draft)


def _everything_in(store: Store, recordings: list[StoredRecording]) -> Shown:
    footage = [(each.id, read_erased_places(store, each.id).until_s, each.duration_s) for each in recordings]
    return Shown.of(tracklets_in(store, [each.id for each in recordings]), footage)
