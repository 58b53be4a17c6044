"""The record of every file that was written from a run, and of whom it shows.

Files are known by their content, so one that was renamed or copied is still found. The record lies beside the
database and not in it, so that an export never has to wait for the gallery's writer.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery.database import DATABASE, is_on_network, is_read_only
from reid_pipeline.gallery.index_files import delete_path
from reid_pipeline.gallery.shown import FORMAT_1_RECORDS, Shown, WrittenFile
from reid_pipeline.gallery.store import Store, open_store
from reid_pipeline.gallery.tracklet_steps import count_remaining
from reid_pipeline.runtime.weights import appearing_whole, file_sha256

RECORDS, DRAFTS = ".written", ".written/drafts"
_SCRATCH = re.compile(r"\.partial-[a-z0-9_]{8}")


@dataclass
class Draft:
    path: Path
    """Write a file or make a folder here."""
    shows: dict[Path, Shown] = field(default_factory=dict)
    """For those files of a folder that show less than the whole of it."""


@contextmanager
def writing(store: Store, target: Path, shows: Shown) -> Iterator[Draft]:
    """The draft becomes `target` on success, and is recorded. It is refused if what it shows was erased meanwhile."""
    folder = store.folder.resolve()
    if is_read_only(folder):
        with appearing_whole(target) as path:
            yield Draft(path)
        return
    place = target.parent.resolve() / target.name
    place = place.relative_to(folder) if place.is_relative_to(folder) else place
    with ExitStack() as until_in_place, appearing_whole(target) as path:
        until_in_place.enter_context(noted_as_draft(folder, path))
        yield (draft := Draft(path))
        files = [
            WrittenFile(str(place / each.relative_to(path)), each.stat().st_size, file_sha256(each), own)
            for each in (_files_in(path) if path.is_dir() else [path])
            if (own := draft.shows.get(each, shows))
        ]
        until_in_place.enter_context(_lock(folder))
        _refuse_outdated(store, target, shows)
        _save(folder, files)


def remove_files_showing(store: Store, erased: Shown) -> tuple[list[Path], list[Path]]:
    """Gives the files that were removed from the run's folder, and those that lie elsewhere or were edited."""
    folder, meets, contents = store.folder.resolve(), erased.test(), set(erased.contents)

    def is_doomed(file: WrittenFile) -> bool:
        return file.sha256 in contents or meets(file.shows)

    earlier = store.fact(FORMAT_1_RECORDS, [])
    store.commit()  # A live run can write while the folder is searched.
    with _lock(folder):
        _save(folder, list(map(WrittenFile.from_json, earlier)))
        records = _records(folder)
        doomed = [file for files in records.values() for file in files if is_doomed(file)]
        sizes, hashes = {file.size for file in doomed}, {file.sha256 for file in doomed}
        removed = [
            path
            for path in (_files_in(folder) if doomed else ())
            if (None in sizes or _size(path) in sizes) and _sha256(path) in hashes
        ]
        for path in removed:
            path.unlink()
        others = {record: [file for file in files if not is_doomed(file)] for record, files in records.items()}
        harmless = {(file.path, file.sha256) for files in others.values() for file in files}
        places = {file.path: folder / file.path for file in doomed}
        left = [path for name, path in places.items() if path.is_file() and (name, _sha256(path)) not in harmless]
        for record, files in records.items():
            if others[record] != files:
                _save(folder, others[record])
                record.unlink()
    store.drop_fact(FORMAT_1_RECORDS)
    return sorted(removed), sorted(left)


def remove_abandoned_drafts(folder: Path) -> None:
    """Those of commands that were killed, wherever they were writing."""
    for note in (folder / DRAFTS).glob("*.draft"):
        with suppress(Timeout, OSError, ValueError), FileLock(note.with_suffix(".lock"), timeout=0):
            scratch, first_note = (Path(os.fsdecode(each)) for each in note.read_bytes().split(b"\0"))
            # A run that was copied during an export has a copy of the note, and the export may still be going on.
            is_copy = first_note.exists() and not first_note.samefile(note)
            if _SCRATCH.fullmatch(scratch.name) and not is_copy:
                delete_path(scratch)
            _drop_note(note)


def remove_unknown_drafts(folder: Path) -> None:
    """Also those in the run's folder that were never noted, such as an earlier release's."""
    remove_abandoned_drafts(folder)
    with _lock(folder):
        for path in list(folder.rglob(".partial-*")):
            if _SCRATCH.fullmatch(path.name) and not _note_of(folder, path).exists():
                delete_path(path)


@contextmanager
def noted_as_draft(folder: Path, draft: Path) -> Iterator[None]:
    """For a draft of `appearing_whole`. The system releases the lock when this process ends, however it ends."""
    if is_read_only(folder):
        yield
        return
    scratch = draft.parent.resolve()
    (folder / DRAFTS).mkdir(parents=True, exist_ok=True)
    note = _note_of(folder, scratch)
    try:
        with FileLock(note.with_suffix(".lock")):
            note.write_bytes(b"\0".join(map(os.fsencode, (scratch, note.resolve()))))
            yield
    finally:
        _drop_note(note)


def _note_of(folder: Path, scratch: Path) -> Path:
    return folder / DRAFTS / f"{scratch.name.removeprefix('.partial-')}.draft"


def _drop_note(note: Path) -> None:
    for path in (note, note.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()


def _refuse_outdated(store: Store, target: Path, shows: Shown) -> None:
    if not shows.tracklets or is_on_network(store.folder.resolve()):  # There, nothing is stored while anyone reads.
        return
    with open_store(store.folder) as now:
        if count_remaining(now, ids := shows.ids) < len(ids):
            raise ReidError(
                f"{target} was not written, since what it shows was erased or replaced meanwhile: try again"
            )


def _lock(folder: Path) -> FileLock:
    (folder / RECORDS).mkdir(exist_ok=True)
    return FileLock(folder / RECORDS / ".lock")


def _records(folder: Path) -> dict[Path, list[WrittenFile]]:
    records = {}
    for path in (folder / RECORDS).glob("*.json"):
        with suppress(ValueError):  # A damaged record must not stand in the way of erasing.
            records[path] = list(map(WrittenFile.from_json, json.loads(path.read_bytes())))
    return records


def _save(folder: Path, files: list[WrittenFile]) -> None:
    if files:
        text = json.dumps([file.to_json() for file in files]).encode()
        with appearing_whole(folder / RECORDS / f"{hashlib.sha256(text).hexdigest()[:24]}.json") as draft:
            draft.write_bytes(text)


def _files_in(folder: Path) -> Iterator[Path]:
    """Links are not followed. The database is left out, because closing it here would release SQLite's locks."""
    for parent, _, names in os.walk(folder):
        paths = (Path(parent, name) for name in names if not name.startswith(DATABASE) and not name.endswith(".lock"))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _size(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_size
    return None


def _sha256(path: Path) -> str | None:
    """None for a file that has just gone or cannot be read, and for an empty one, which could be anybody's."""
    with suppress(ReidError):
        return file_sha256(path) if _size(path) else None
    return None
