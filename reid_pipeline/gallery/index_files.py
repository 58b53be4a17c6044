"""The search index on disk: a header, and a file for each column, in which rows are added and blanked in place."""

import io
import logging
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from filelock import FileLock, Timeout
from sqlalchemy import func, select

from reid_pipeline.core import pairs
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.database import is_read_only
from reid_pipeline.gallery.store import Store

log = logging.getLogger(__name__)

FOLDER, HEADER = "index", "header.npz"
VERSION = 2
QUIET_WAIT_S, LONGEST_WAIT_S = 2.0, 300.0
"""The longest is several times what building the index of a million tracklets takes."""
_BLANKED_AT_ONCE = 10_000

Columns = dict[str, np.ndarray]
"""One row for each tracklet, by rising id. A blanked row keeps only its id."""


class BadIndexError(Exception):
    """The index is missing, damaged, of another version or of another gallery."""


class BusyIndexError(ReidError):
    """Another process holds the index, and may have been suspended."""


@contextmanager
def index_lock(run_folder: Path, patient: bool = True) -> Iterator[None]:
    """Take it before reading the gallery, so that the index is never ahead of what its holder sees."""
    if is_read_only(run_folder):  # The index is then only read, and its checksums show any change from elsewhere.
        yield
        return
    lock = FileLock(run_folder / ".index.lock")
    with suppress(Timeout):
        lock.acquire(QUIET_WAIT_S)
    if patient and not lock.is_locked:
        log.warning("Waiting for another command that is using the search index of %s.", run_folder)
        with suppress(Timeout):
            lock.acquire(LONGEST_WAIT_S)
    if not lock.is_locked:
        raise BusyIndexError(f"another reid-pipeline command is still using the search index of {run_folder}")
    try:
        yield
    finally:
        lock.release()


def column_types(vector_width: int, code_width: int) -> dict[str, np.dtype]:
    types: dict[str, Any] = {"id": "<i8", "recording": "<i8", "start_s": "<f8", "end_s": "<f8"}
    types |= {"weight": "<f4", "neutral": "<f4", "infrared": "<f4", "vector": ("<f4", (vector_width,))}
    if code_width:
        types["code"] = "u1", (code_width,)
    return {name: np.dtype(each) for name, each in types.items()}


def is_live(rows: Columns) -> np.ndarray:
    return rows["recording"] > 0


class IndexFiles:
    """To be used under `index_lock`."""

    def __init__(self, run_folder: Path) -> None:
        self._folder = run_folder / FOLDER
        try:
            data = (self._folder / HEADER).read_bytes()
            if ZipFile(io.BytesIO(data)).testzip():  # NumPy would parse damage before it saw the checksum.
                raise BadIndexError
            self.header: dict[str, np.ndarray] = dict(np.load(io.BytesIO(data), allow_pickle=False))
            if self.header["version"] != VERSION:
                raise BadIndexError
            # Vectors have their own checks, since they are too many to read before each is needed.
            self._types = column_types(*self.header["widths"].tolist())
            self._types |= dict.fromkeys(("check", "vector_check"), np.dtype("<u4"))
            self._salt = np.uint32(zlib.crc32(data))  # So that rows never pass beside another header.
            self._map()
        except (OSError, ValueError, TypeError, KeyError, EOFError, RuntimeError, BadZipFile) as error:
            raise BadIndexError from error
        if not np.array_equal(self._check(self.rows), self.rows["check"]):
            raise BadIndexError

    @classmethod
    def create(cls, run_folder: Path, widths: tuple[int, int], header: Mapping[str, Any]) -> "IndexFiles":
        """`header["sources"]` names the tracklets that the rest of the header was worked out from."""
        folder = run_folder / FOLDER
        delete_index(run_folder)
        folder.mkdir(mode=0o700, exist_ok=True)
        for name in (*column_types(*widths), "check", "vector_check"):
            (folder / name).touch()
        np.savez(folder / HEADER, version=VERSION, widths=widths, **header)
        return cls(run_folder)

    def is_unchanged(self) -> bool:
        """Since this object last read or wrote them."""
        try:
            return self._stamps() == self._stamped
        except OSError:
            return False

    def check_vectors(self, places: Ints, vectors: Floats) -> None:
        if not np.array_equal(self._salt + _word_sums(vectors), self.rows["vector_check"][places]):
            raise BadIndexError

    def append(self, rows: Columns) -> None:
        self._write(len(self.rows["id"]), rows)
        self._map()

    def keep_only(self, ids: Ints) -> None:
        """Leave no trace of any other tracklet, and no other file. `ids` rise."""
        if not pairs.among(self.header["sources"], ids).all():
            raise BadIndexError
        gone = np.flatnonzero(is_live(self.rows) & ~pairs.among(self.rows["id"], ids))
        breaks = (np.diff(gone) > 1) | (gone[1:] % _BLANKED_AT_ONCE == 0)
        for run in np.split(gone, np.flatnonzero(breaks) + 1) if len(gone) else ():
            blank = {name: np.zeros(len(run), each) for name, each in self._types.items()}
            self._write(int(run[0]), blank | {"id": self.rows["id"][run]})
        for path in self._folder.iterdir():
            if path.name in self._types:
                with path.open("r+b") as file:  # An append that was cut short leaves some columns longer.
                    file.truncate(self.rows[path.name].nbytes)
            elif path.name != HEADER:
                delete_path(path)
        self._map()

    def _write(self, place: int, rows: Columns) -> None:
        rows = rows | {"vector_check": self._salt + _word_sums(rows["vector"])}
        rows["check"] = self._check(rows)
        for name, each in self._types.items():
            with (self._folder / name).open("r+b") as file:
                file.seek(place * each.itemsize)
                file.write(rows[name].tobytes())

    def _check(self, rows: Columns) -> Ints:
        total = np.full(len(rows["id"]), self._salt)
        for name in self._types.keys() - {"vector", "check"}:
            total += _word_sums(rows[name])
        return total

    def _map(self) -> None:
        count = min((self._folder / name).stat().st_size // each.itemsize for name, each in self._types.items())
        self.rows: Columns = {
            name: np.asarray(np.memmap(self._folder / name, each, "r", shape=count)) if count else np.zeros(0, each)
            for name, each in self._types.items()
        }
        self._stamped = self._stamps()

    def _stamps(self) -> list[tuple[int, int, int]]:
        found = ((self._folder / name).stat() for name in (HEADER, *self._types))
        return [(each.st_ino, each.st_size, each.st_mtime_ns) for each in found]


def forget_removed(store: Store) -> None:
    """Blank the rows of tracklets that the gallery no longer has. If that is not enough, delete the index."""
    if is_read_only(store.folder):
        return
    try:
        files = IndexFiles(store.folder)
        # As one string, which is several times quicker than as rows.
        ids = np.fromstring(store.db.scalar(select(func.group_concat(schema.tracklets.c.id))) or "", int, sep=",")
        files.keep_only(np.sort(ids))
    except (BadIndexError, OSError):
        delete_index(store.folder)


def delete_index(run_folder: Path) -> None:
    delete_path(run_folder / FOLDER)


def delete_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _word_sums(column: np.ndarray) -> np.ndarray:
    words = (column if column.ndim > 1 else column[:, None]).view("<u4")
    return np.einsum("ij->i", words)
