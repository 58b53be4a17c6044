"""Connect to a gallery's SQLite file in the way that is safe where it lies.

A write-ahead log (WAL) needs an index in memory that all its users share, through the -shm file. That file cannot be
made in a read-only folder, and machines on a network share no memory. See https://www.sqlite.org/wal.html.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import URL, ColumnElement, Connection, Engine, create_engine, event, func, select
from sqlalchemy.pool import NullPool

from reid_pipeline.core.errors import ReidError

DATABASE = "gallery.db"
LOCK = ".lock"
"""Held by the one command that may write at length."""
BUSY_TIMEOUT_S = 60
NETWORK_TIMEOUT_S = 3600
"""Without a WAL a writer waits for every reader, and one of those may be exporting a video."""
_NETWORK_TYPES = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "davfs", "afs", "9p", "virtiofs", "vboxsf"}
_NETWORK_TYPES |= {"ceph", "glusterfs", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2", "sshfs", "rclone", "s3fs"}
_NETWORK_TYPES |= {"gcsfuse", "juicefs", "gvfsd-fuse"}

_WAL = ("journal_mode=WAL", "synchronous=NORMAL")
# Spilling would lock readers out before the commit, and some writers open a reader of their own.
_ROLLBACK_JOURNAL = ("journal_mode=DELETE", "synchronous=FULL", "cache_spill=OFF")


def is_read_only(folder: Path) -> bool:
    return any(each.exists() and not os.access(each, os.W_OK) for each in (folder, folder / DATABASE))


@lru_cache(maxsize=8)
def is_on_network(folder: Path) -> bool:
    mounts = {Path(each.mountpoint): each for each in psutil.disk_partitions(all=True)}
    mount = next((mounts[each] for each in (folder, *folder.parents) if each in mounts), None)
    if mount is None:
        return folder.drive.startswith("\\\\")  # A Windows share.
    return mount.fstype.removeprefix("fuse.") in _NETWORK_TYPES or "remote" in mount.opts.split(",")


@contextmanager
def connected(folder: Path, writes: bool) -> Iterator[Connection]:
    path = folder.resolve() / DATABASE
    if is_read_only(folder):
        with _reading_only(path) as (uri, pragmas), _engine(uri, pragmas, "BEGIN", BUSY_TIMEOUT_S).connect() as db:
            yield db
        return
    journal, timeout_s = (
        (_ROLLBACK_JOURNAL, NETWORK_TIMEOUT_S) if is_on_network(path.parent) else (_WAL, BUSY_TIMEOUT_S)
    )
    pragmas = (*journal, "foreign_keys=ON", "secure_delete=ON")
    with _engine(path.as_uri(), pragmas, "BEGIN IMMEDIATE" if writes else "BEGIN", timeout_s).connect() as connection:
        yield connection


@contextmanager
def in_memory_before(folder: Path, contents: bytes | None = None) -> Iterator[Connection]:
    """A database in memory. The tables that it lacks are read from the gallery, whose schema is named `stored`."""
    with (
        _reading_only(folder.resolve() / DATABASE) as (uri, pragmas),
        _engine("file::memory:", pragmas, "BEGIN", BUSY_TIMEOUT_S).connect() as connection,
    ):
        driver = connection.connection.driver_connection
        assert isinstance(driver, sqlite3.Connection)
        if contents:
            driver.deserialize(contents)
        driver.execute("ATTACH ? AS stored", [uri])
        yield connection


def among(column: ColumnElement[int], ids: Iterable[int]) -> ColumnElement[bool]:
    """Like `in_`, without SQLite's limit on the number of parameters."""
    return _in_json(column, list(map(int, ids)))


def among_texts(column: ColumnElement[str], texts: Iterable[str]) -> ColumnElement[bool]:
    return _in_json(column, list(texts))


def _in_json(column: ColumnElement[Any], values: list[Any]) -> ColumnElement[bool]:
    return column.in_(select(func.json_each(json.dumps(values)).table_valued("value").c.value))


@contextmanager
def _reading_only(path: Path) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Gives the address and the pragmas to connect with."""
    has_wal, has_shm = (path.with_name(DATABASE + ending).exists() for ending in ("-wal", "-shm"))
    options, pragmas = "mode=ro", tuple[str, ...]()
    if has_wal and not has_shm:
        # In exclusive mode the WAL's index is built in private memory. A read-only file cannot take that lock.
        options, pragmas = f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none", ("locking_mode=EXCLUSIVE",)
    elif not has_wal and not path.with_name(f"{DATABASE}-journal").exists():
        options = "immutable=1"  # It would overlook the rows in a WAL.
    changed_at = path.stat().st_mtime_ns
    yield f"{path.as_uri()}?{options}", pragmas
    # Those two ways take no locks, and the folder may be writable from elsewhere.
    if options != "mode=ro" and path.stat().st_mtime_ns != changed_at:
        raise ReidError(f"{path} changed while it was being read: try again")


@lru_cache(maxsize=8)
def _engine(uri: str, pragmas: tuple[str, ...], begin: str, timeout_s: float) -> Engine:
    """Kept for its compiled statements, which would be a fifth of a search's time. It holds no connection."""

    def configure(connection: Any, _: Any) -> None:
        connection.isolation_level = None
        connection.executescript("".join(f"PRAGMA {pragma};" for pragma in pragmas))

    url = URL.create("sqlite", database=uri, query={"uri": "true"})
    engine = create_engine(url, poolclass=NullPool, connect_args={"timeout": timeout_s})
    event.listen(engine, "connect", configure)
    # The sqlite3 module would start no transaction for reads or for creating tables.
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine
