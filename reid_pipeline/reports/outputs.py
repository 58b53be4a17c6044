"""Exported files: each is logged, appears whole, and replaces only an earlier one of its kind."""

import mimetypes
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery import audit
from reid_pipeline.gallery.shown import Shown
from reid_pipeline.gallery.store import DATABASE, Store
from reid_pipeline.gallery.tracklet_steps import linked_tracklets
from reid_pipeline.gallery.written_files import writing
from reid_pipeline.runtime.weights import file_sha256

_BEGINNINGS = {
    "json": rb'\{\s*"format_version": \d+,\s*"people"',
    "csv": rb"\xef\xbb\xbfperson,sighting,camera,",
    "mot": rb"\d+,\d+,(-?\d+\.\d,){4}\d\.\d\d,-1,-1,-1",
}
_SPELLINGS = {".htm": ".html", ".yml": ".yaml"}
_MORE_FILE_SUFFIXES = (".mkv", ".parquet", ".xlsx", ".docx", ".gz", ".yaml")


@contextmanager
def exporting(
    store: Store, path: Path, kind: str, person: int | None = None, shows: Shown | None = None
) -> Iterator[Path]:
    """Yields the path to write to. Unless `shows` says otherwise, the file shows `person`, or else everyone."""
    with writing(store, path, Shown.of(linked_tracklets(store, person)) if shows is None else shows) as draft:
        yield draft.path
        log_export(store, path, kind, draft.path, **({"person": person} if person else {}))


def log_export(store: Store, path: Path, kind: str, checksummed: Path, **details: object) -> None:
    """Before the file is put in place, so that nothing leaves a run whose log cannot be written."""
    place, run = path.parent.resolve() / path.name, store.folder.resolve()
    if place.is_relative_to(run):
        details["in_run"] = place.relative_to(run).as_posix()
    audit.record(store.folder, "export", format=kind, **details, sha256=file_sha256(checksummed))


def mark(kind: str) -> str:
    """Pages and videos carry it."""
    return f"reid-pipeline {kind}"


def refuse_other_suffix(path: Path, what: str, suffix: str | None) -> None:
    """A name must not promise another format. `suffix` is None where a folder is written."""
    own = path.suffix.lower()
    if suffix is None:
        if own in (*mimetypes.types_map, *_MORE_FILE_SUFFIXES) and not path.is_dir():
            raise ReidError(f"{what} is a folder of files, and {path} names one {own} file: leave out the {own}")
    elif re.fullmatch(r"\.[a-z][a-z0-9]*", own) and _SPELLINGS.get(own, own) != suffix:
        advice = ", and print that from a browser" if (own, suffix) == (".pdf", ".html") else ""
        raise ReidError(f"{what} is not a {own} file: name it {path.with_suffix(suffix)}{advice}")


def refuse_overwriting(path: Path, kind: str, suffix: str) -> None:
    if path.name.startswith(DATABASE):
        raise ReidError(f"{path} would overwrite a gallery")
    if path.is_dir():
        raise ReidError(f"{path} is a folder, which the {kind} export cannot be")
    if path.exists() and not (path.is_file() and _is_export(path, kind, suffix)):
        raise ReidError(f"{path} exists and is not an earlier {kind} export, so it is not overwritten")


def _is_export(path: Path, kind: str, suffix: str) -> bool:
    if not path.stat().st_size:
        return True
    if suffix == ".mp4":
        from reid_pipeline.video.container import UnreadableRecording, open_recording

        try:
            with open_recording(path) as container:
                return container.metadata.get("comment") == mark(kind)
        except UnreadableRecording:
            return False
    with path.open("rb") as file:
        head = file.read(1000)
    if suffix == ".html":
        return f'<meta name="generator" content="{mark(kind)}">'.encode() in head
    return bool(re.match(_BEGINNINGS[kind], head))
