"""Every tracklet's calibrated look, kept in `RUN/index`. All of it can be made again from the gallery."""

import logging
import shutil
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock
from sqlalchemy import func, select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.observations import Observations, read_observations
from reid_pipeline.gallery.store import Store, among
from reid_pipeline.runtime.weights import appearing_whole
from reid_pipeline.search.reference import Reference, is_outgrown

log = logging.getLogger(__name__)

FOLDER = "index"
VERSION = 1
LEAST_SAVED = 2000
"""Fewer tracklets are indexed in memory, when they are searched."""
_REFERENCE = "reference.npz"


@dataclass(frozen=True)
class Index:
    reference: Reference
    fitted_on: int
    """How many tracklets there were when the reference was taken."""
    rows: np.ndarray
    """As `_row_type`, by rising tracklet id."""


def refresh_index(store: Store) -> None:
    """Bring the saved index up to date, so that the next search need not."""
    if _count(store) >= LEAST_SAVED:
        current_index(store)


def current_index(store: Store, known: Index | None = None) -> Index | None:
    """`known` or the saved index, extended or rebuilt as the gallery requires. None if that is empty."""
    folder, count = store.folder / FOLDER, _count(store)
    if not count:
        return None
    index = known if known and _serves(known, store, count) else _load(folder)
    if index and (index is known or _serves(index, store, count)):
        if (start := len(index.rows)) < count:
            new = _rows(store, index.reference, read_observations(store, int(index.rows["id"][-1])))
            index = replace(index, rows=np.concatenate([index.rows, new], dtype=new.dtype, casting="no"))
            _append(folder, index, start)
        return index
    seen = read_observations(store)
    reference = Reference.fit(store, seen)
    index = Index(reference, count, _rows(store, reference, seen))
    if count >= LEAST_SAVED:
        _save(folder, index)
    elif (folder / _REFERENCE).exists():
        shutil.rmtree(folder, ignore_errors=True)
    return index


def _row_type(reference: Reference) -> np.dtype:
    numbers = [("id", "<i8"), ("recording", "<i8"), ("start_s", "<f8"), ("end_s", "<f8"), ("checksum", "<u4")]
    looks = [(name, "<f4") for name in ("weight", "neutral", "infrared")]
    return np.dtype([*numbers, *looks, ("vector", "<f4", (len(reference.damping),))])


def _rows(store: Store, reference: Reference, seen: Observations) -> np.ndarray:
    looks, rows = reference.tracklets(store, seen), np.zeros(len(seen), _row_type(reference))
    rows["id"], rows["start_s"], rows["end_s"] = seen.ids, seen.start_s, seen.end_s
    rows["recording"] = np.array([each.id for each in seen.recordings])[seen.recording]
    rows["weight"], rows["neutral"], rows["infrared"] = looks.weight, looks.neutral, looks.infrared
    rows["vector"] = looks.sums
    rows = rows[np.argsort(seen.ids)]
    rows["checksum"][-1] = _checksum(store, int(rows["id"][-1]))
    return rows


def _count(store: Store, after_id: int | None = None) -> int:
    counted = select(func.count()).select_from(schema.tracklets)
    return store.db.scalar(counted if after_id is None else counted.where(schema.tracklets.c.id > after_id)) or 0


def _checksum(store: Store, tracklet: int) -> int:
    table = schema.embeddings
    return zlib.crc32(store.db.scalar(select(table.c.mean).where(among(table.c.tracklet, [tracklet]))) or b"")


def _serves(index: Index, store: Store, count: int) -> bool:
    """Ids only rise, so a count shows whether any was removed. The checksum shows that this is the same gallery."""
    last = int(index.rows["id"][-1])
    return (
        count - _count(store, last) == len(index.rows)
        and _checksum(store, last) == index.rows["checksum"][-1]
        and not is_outgrown(index.fitted_on, count)
    )


def _rows_file(folder: Path, reference: Reference) -> Path:
    """Named after the reference, so that rows are never read or added beside another."""
    return folder / f"{zlib.crc32(reference.vectors.tobytes()):08x}-{VERSION}.rows"


def _load(folder: Path) -> Index | None:
    try:
        with (folder / _REFERENCE).open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        fitted_on = int(arrays.pop("fitted_on"))
        reference = Reference(**arrays)
        rows = np.fromfile(_rows_file(folder, reference), _row_type(reference))
    except (OSError, ValueError, TypeError, KeyError, EOFError, BadZipFile):
        return None
    return Index(reference, fitted_on, rows) if len(rows) else None


def _save(folder: Path, index: Index) -> None:
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / ".lock"):
            for old in folder.glob("*.rows"):
                old.unlink()
            with appearing_whole(_rows_file(folder, index.reference)) as draft:
                index.rows.tofile(draft)
            with appearing_whole(folder / _REFERENCE) as draft:
                np.savez(draft, fitted_on=index.fitted_on, **vars(index.reference))
    except OSError as error:
        log.warning("The search index cannot be saved in %s, so searches start slowly: %s", folder, error.strerror)


def _append(folder: Path, index: Index, start: int) -> None:
    """Where this fails, or another process got further, the next reader adds what is missing."""
    path, place = _rows_file(folder, index.reference), start * index.rows.itemsize
    with suppress(OSError), path.open("r+b") as file, FileLock(folder / ".lock"):
        if place <= path.stat().st_size < index.rows.nbytes:
            file.seek(place)
            file.write(index.rows[start:].tobytes())
