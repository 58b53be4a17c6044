"""Which stored recording a file is, though it may have grown, moved, been renamed or changed its container."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from reid_pipeline.config.settings import Camera
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import SEAM_S, Recording
from reid_pipeline.core.times import later
from reid_pipeline.gallery.recordings import RecordingRow
from reid_pipeline.gallery.store import Store
from reid_pipeline.video.opening import Opening


def view_of(camera: Camera) -> tuple[int, tuple[int, ...] | None]:
    """What tells apart the cameras that share a file."""
    return camera.track or 1, camera.crop


def on_stored_clocks(store: Store, rows: Sequence[RecordingRow], found: Sequence[Recording]) -> list[Recording]:
    """The files of a `continuous` camera keep their times when earlier ones are deleted, and later ones follow them."""
    continuous = {camera.id for camera in store.site.cameras if camera.continuous}
    stored = {
        (row.camera, row.path, row.fingerprint): datetime.fromisoformat(row.start)
        for row in rows
        if row.camera in continuous and row.start
    }
    shifts_s: dict[str, float] = {}
    starts, seen, timed = {(key[0], start) for key, start in stored.items()}, set(), []
    for each in found:
        # If the gallery has nothing that begins at the camera's `start`, that was changed and applies anew.
        if each.camera not in seen and (each.camera, each.start) in starts:
            shifts_s[each.camera] = 0.0
        seen.add(each.camera)
        if each.start and each.camera in shifts_s:
            if known := stored.get((each.camera, each.path_text, each.fingerprint)):
                shifts_s[each.camera] = known.timestamp() - each.start.timestamp()
            each = replace(each, start=later(each.start, shifts_s[each.camera]))
        timed.append(each)
    return timed


def unchanged_files(
    store: Store, rows: Sequence[RecordingRow], found: Sequence[Recording]
) -> dict[Recording, RecordingRow]:
    """Those that lie where they did. One that another of the run's cameras has given up goes with its row."""
    views = {camera.id: view_of(camera) for camera in store.site.cameras}
    present, cameras = {(each.camera, each.path_text) for each in found}, {each.camera for each in found}
    rows_at, matched = defaultdict(list), {}
    for row in rows:
        rows_at[row.path].append(row)
    for recording in found:
        for row in rows_at[recording.path_text]:
            if row.camera != recording.camera:
                if (row.camera, row.path) in present or views[row.camera] != views[recording.camera]:
                    continue
                if row.camera not in cameras:
                    raise ReidError(
                        f"{store.folder} already has {recording.path}, as part of the camera '{row.camera}': "
                        "`link --cameras` renames a camera"
                    )
            if (row.fingerprint, row.size) == (recording.fingerprint, recording.size):
                matched[recording] = row
                rows_at[row.path].remove(row)
                break
    return matched


def changed_files(
    rows: Iterable[RecordingRow], digests: Mapping[int, str], openings: Mapping[Recording, Opening]
) -> dict[Recording, RecordingRow]:
    """Pair rows and files that are left over. `digests` holds those of the rows' openings."""
    waiting: dict[tuple[str, str], dict[int, RecordingRow]] = defaultdict(dict)

    def keys(row: RecordingRow) -> list[tuple[str, str]]:
        return [(row.camera, each) for each in {row.path, row.fingerprint, digests.get(row.id, row.path)}]

    for row in rows:
        for key in keys(row) if row.path else ():
            waiting[key][row.id] = row
    matched: dict[Recording, RecordingRow] = {}
    for by_content in (True, False):
        for recording, opening in openings.items():
            if not recording.fingerprint:  # It cannot be reached.
                continue
            clues = (recording.path_text, *reversed(opening.digests), recording.fingerprint)
            for row in (row for clue in clues for row in waiting.get((recording.camera, clue), {}).values()):
                if recording in matched:
                    break
                if (
                    _is_same_video(row, digests.get(row.id), recording, opening)
                    if by_content
                    else row.path == recording.path_text and not row.frames  # Nothing of it could be read before.
                ):
                    matched[recording] = row
                    for key in keys(row):
                        del waiting[key][row.id]
                    break
    return matched


def _is_same_video(row: RecordingRow, digest: str | None, recording: Recording, opening: Opening) -> bool:
    same_bytes = row.fingerprint == recording.fingerprint
    if digest and digest not in opening.digests:
        return False
    if same_bytes and row.size == recording.size:
        return True
    moved = row.start and recording.start and datetime.fromisoformat(row.start) - recording.start
    if moved and abs(moved.total_seconds()) > SEAM_S and not opening.is_distinctive:
        return False
    if digest:  # A shorter copy must not stand in for it.
        return (same_bytes and recording.size > row.size) or opening.length_s >= row.duration_s - SEAM_S
    return same_bytes and (row.path == recording.path_text or (opening.is_distinctive and recording.size > row.size))
