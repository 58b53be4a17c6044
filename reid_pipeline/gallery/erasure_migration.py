"""What format 1 knew of erasures, exports and camera settings, in the terms of format 2."""

import hashlib
import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection, insert

from reid_pipeline.core.records import STEP
from reid_pipeline.gallery import audit, schema
from reid_pipeline.gallery.recording_tables import READ_WITH, erased_times
from reid_pipeline.gallery.shown import FORMAT_1_RECORDS, Shown, WrittenFile

_SETTINGS = {"fps": float, "aspect": float, "track": int, "speed": float}


def migrate_erasures(db: Connection, folder: Path) -> None:
    """It reads format 1's gaps, members and people, so it comes before the steps that change those."""
    entries = audit.entries(folder)
    _note_erased_times(db, entries)
    facts: dict[str, Any] = {
        f"{READ_WITH} {key}": _settings(reading)
        for key, reading in db.exec_driver_sql("SELECT id, reading FROM recordings").all()
    }
    facts[FORMAT_1_RECORDS] = [file.to_json() for file in _exported_files(db, folder, entries)]
    if rows := [{"name": name, "value": value} for name, value in facts.items() if value]:
        db.execute(insert(schema.facts), rows)


def _settings(reading: str) -> dict[str, Any]:
    """From such text as "fps None aspect 1.5 crop (0, 0, 640, 360)"."""
    found = {name: re.search(rf"\b{name} (\d\S*)", reading) for name in _SETTINGS}
    settings = {name: _SETTINGS[name](match[1]) for name, match in found.items() if match}
    if crop := re.search(r"crop \((.*?)\)", reading):
        settings["crop"] = json.loads(f"[{crop[1]}]")
    return settings


def _note_erased_times(db: Connection, entries: list[dict[str, Any]]) -> None:
    erased_gaps = (
        "SELECT recording, max(ifnull(duration_s, 0)) FROM gaps WHERE cause = 'skipped on request: erased' GROUP BY 1"
    )
    until_s: dict[int, float] = dict(db.exec_driver_sql(erased_gaps).all())
    unplaced_s = _unplaced_until_s(db, entries)
    if rows := [
        {"recording": key, "until_s": until_s.get(key, 0), "unplaced_until_s": unplaced_s.get(key, 0)}
        for key in until_s.keys() | unplaced_s.keys()
    ]:
        db.execute(insert(erased_times), rows)


def _unplaced_until_s(db: Connection, entries: list[dict[str, Any]]) -> dict[int, float]:
    """For each recording that may have lost a person to an erasure, the end of what it held by then."""
    erasures = [each for each in entries if each["action"] == "erase" and each.get("person") and each.get("tracklets")]
    if not erasures:
        return {}
    latest = max(datetime.fromisoformat(each["time"]).timestamp() for each in erasures) + 1  # The log drops fractions.
    rows = db.exec_driver_sql("SELECT id, duration_s, stored_at FROM recordings").all()
    until_s = {row.id: row.duration_s for row in rows}
    for key, last in db.exec_driver_sql(f"SELECT recording, substr(steps, -{STEP.itemsize}) FROM tracklets"):
        until_s[key] = max(until_s[key], float(np.frombuffer(last, STEP)["offset_s"][0]))
    # Of a file that was stored since, only a part that was kept when it grew can be older.
    grown = set(db.exec_driver_sql("SELECT name FROM facts WHERE name LIKE 'kept until %'").scalars())
    return {row.id: until_s[row.id] for row in rows if row.stored_at <= latest or f"kept until {row.id}" in grown}


def _exported_files(db: Connection, folder: Path, entries: list[dict[str, Any]]) -> list[WrittenFile]:
    """The log says whom each export was of, and a data set's pictures are the stored crops, byte for byte."""
    tracklets_of: dict[int, list[int]] = {}
    every_id = "SELECT people.id, tracklet FROM members JOIN people ON coalesce(leader, people.id) = person"
    for person, tracklet in db.exec_driver_sql(every_id):
        tracklets_of.setdefault(person, []).append(tracklet)
    everyone = Shown.of(db.exec_driver_sql("SELECT id FROM tracklets").scalars())
    files, in_data_sets = [], set[int]()
    for entry in entries:
        place, people = entry.get("in_run"), entry.get("people") or [entry.get("person")]
        if not place or not entry.get("sha256") or (entry.get("format") == "flow" and "visits" not in Path(place).name):
            continue
        shows = Shown.of(key for each in people for key in tracklets_of.get(each, ())) if people[0] else everyone
        if entry.get("format") == "dataset":
            place, in_data_sets = f"{place}/labels.csv", in_data_sets | set(shows.ids)
        files.append(WrittenFile(place, None, entry["sha256"], shows))
    crops = "SELECT tracklet, jpeg FROM crops JOIN pictures ON crop = crops.id"
    for tracklet, jpeg in db.exec_driver_sql(crops) if in_data_sets else ():
        if tracklet in in_data_sets:
            files.append(WrittenFile("", len(jpeg), hashlib.sha256(jpeg).hexdigest(), Shown.of([tracklet])))
    if (report := folder / "report.html").is_file():
        page = report.read_bytes()
        files.append(WrittenFile(report.name, len(page), hashlib.sha256(page).hexdigest(), everyone))
    return files
