"""The JSON, CSV and MOTChallenge exports."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from reid_pipeline.core.file_names import file_stem
from reid_pipeline.gallery.decisions import Decision
from reid_pipeline.gallery.people.stays import Stay, unbroken_parts
from reid_pipeline.gallery.results import Person, Results, Sighting, Span
from reid_pipeline.gallery.sightings import read_labelled_sightings
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.confirmation import confirmations

JSON_FORMAT_VERSION = 1
CSV_COLUMNS = (
    "person",
    "sighting",
    "camera",
    "recording",
    "offset_s",
    "duration_s",
    "start",
    "end",
    "name",
    "confirmed_group",
    "other_names",
)


def write_json(results: Results, path: Path) -> None:
    document = {
        "format_version": JSON_FORMAT_VERSION,
        "people": [
            {
                "id": person.id,
                "name": person.name,
                "names": person.names,
                "former_ids": person.former_ids,
                "sightings": [describe_sighting(sighting) for sighting in person.sightings],
            }
            for person in results.people
        ],
        "glimpses": [describe_sighting(glimpse) for glimpse in results.glimpses],
        "stills": [
            {
                "id": still.id,
                "camera": still.camera,
                "box": still.box,
                "sightings": [describe_sighting(sighting) for sighting in still.sightings],
            }
            for still in results.stills
        ],
        "links": [
            {
                "people": [link.first.person, link.second.person],
                "sightings": [link.first.id, link.second.id],
                "cameras": [link.first.camera, link.second.camera],
                "outcome": "confident" if link.confident else "possible",
                "decided": link.decided,
                "score": round(link.score, 4),
                "reasons": link.reasons,
            }
            for link in results.links
        ],
        "complete": results.complete,
        "gaps": [_describe_span(gap) | {"kind": gap.kind, "cause": gap.cause} for gap in results.gaps],
        "recordings": [
            {
                "camera": recording.camera,
                "recording": recording.name,
                "start": _iso(results.start_of(recording)),
                "clock": recording.clock or recording.clock_doubt,
                "duration_s": round(recording.duration_s, 3),
                "frames": recording.frames,
                "width": recording.width,
                "height": recording.height,
                "dropped": recording.dropped,
                "notes": recording.notes,
                "sha256": recording.sha256,
            }
            for recording in results.recordings
        ],
        "overlaps": results.overlaps,
        "models": results.models,
        "settings": results.settings,
    }
    with path.open("w", encoding="utf-8", errors="replace") as file:
        json.dump(document, file, indent=1, ensure_ascii=False)


def write_csv(results: Results, path: Path) -> None:
    confirmation, rows = confirmations(results), []
    for person in results.people:
        for sighting in person.sightings:
            cells = _describe_span(sighting) | {"person": person.id, "sighting": sighting.id, "name": person.name}
            cells["confirmed_group"] = confirmation[person.id].group_of(sighting)
            cells["other_names"] = " / ".join(person.names[:-1])
            rows.append([cells[column] for column in CSV_COLUMNS])
    write_table(path, CSV_COLUMNS, rows)


def write_table(path: Path, columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    # Excel needs the byte-order mark to read accents.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(map(_not_a_formula, row) for row in rows)


def write_mot(table: np.ndarray, path: Path) -> None:
    np.savetxt(path, table, fmt="%d,%d,%.1f,%.1f,%.1f,%.1f,%.2f,-1,-1,-1")


def camera_files(cameras: Iterable[str], folder: Path, suffix: str) -> dict[str, Path]:
    return {camera: folder / (file_stem(camera) + suffix) for camera in cameras}


def mot_tables(results: Results) -> dict[str, np.ndarray]:
    """For each camera, rows of frame, person, x, y, width, height and score.

    A camera's frames are numbered on from one of its recordings to the next.
    """
    frames_before, total = {}, defaultdict[str, int](int)
    for recording in results.recordings:
        frames_before[recording.camera, recording.name] = total[recording.camera]
        total[recording.camera] += recording.frames
    rows: dict[str, list[np.ndarray]] = {camera: [np.zeros((0, 7))] for camera in results.cameras}
    for person in results.people:
        for place, steps in _unbroken_steps(person):
            rows[place[0]].append(_mot_rows(steps, person.id, frames_before[place]))
    tables = {camera: np.concatenate(parts) for camera, parts in rows.items()}
    return {camera: table[np.lexsort((table[:, 1], table[:, 0]))] for camera, table in tables.items()}


def describe_sighting(sighting: Sighting) -> dict[str, Any]:
    return {"id": sighting.id} | _describe_span(sighting) | {"infrared": sighting.infrared}


def describe_decisions(store: Store, decisions: Sequence[Decision]) -> list[dict[str, Any]]:
    found = read_labelled_sightings(store, {label for each in decisions for label in each.sightings})
    return [
        {
            "id": each.id,
            "time": each.time.isoformat(),
            "kind": each.kind,
            "text": each.text,
            "name": each.name,
            "sightings": [describe_with_person(found[label]) for label in each.sightings if label in found],
        }
        for each in decisions
    ]


def describe_with_person(sighting: Sighting) -> dict[str, Any]:
    return describe_sighting(sighting) | {"person": sighting.person, "tracklet": sighting.tracklets[0]}


def _unbroken_steps(person: Person) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
    """By camera and recording. Sightings that were found to be one person only later can adjoin or interleave."""
    own_in = defaultdict(list)
    for sighting in sorted(person.sightings, key=lambda each: each.offset_s):
        own_in[sighting.camera, sighting.recording].append(sighting)
    for place, own in own_in.items():
        stays = [Stay(number, 0, each.offset_s, each.steps["offset_s"].max()) for number, each in enumerate(own)]
        for part in unbroken_parts(stays):
            steps = np.concatenate([own[number].steps for number in part])
            yield place, steps[np.argsort(steps["frame"], kind="stable")]


def _mot_rows(steps: np.ndarray, person: int, frames_before: int) -> np.ndarray:
    frames = np.arange(steps["frame"][0], steps["frame"][-1] + 1)
    x0, y0, x1, y1, score = (np.interp(frames, steps["frame"], seen) for seen in (*steps["box"].T, steps["score"]))
    return np.column_stack([frames + frames_before, np.full(len(frames), person), x0, y0, x1 - x0, y1 - y0, score])


def _describe_span(span: Span) -> dict[str, Any]:
    return {
        "camera": span.camera,
        "recording": span.recording,
        "offset_s": round(span.offset_s, 3),
        "duration_s": span.duration_s and round(span.duration_s, 3),
        "start": _iso(span.start),
        "end": _iso(span.end),
    }


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="milliseconds") if moment else None


def _not_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
