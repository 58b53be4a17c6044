"""Bring a gallery of an earlier format up to date."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.database import DATABASE, LOCK, connected, in_memory_before
from reid_pipeline.gallery.erasure_migration import migrate_erasures
from reid_pipeline.gallery.format_1_prose import replace_prose
from reid_pipeline.gallery.people.from_format_1 import carry_people_over

LARGE_TABLES = ("tracklets", "crops", "embeddings", "pictures", "next_embeddings", "former_embeddings")
"""A step may read these and never change them, since a migration in memory does not copy them."""


class OlderWriterError(ReidError):
    """An earlier release is writing to the gallery, and could not carry on in a newer format."""


def _to_format_2(db: Connection, folder: Path) -> None:
    _create_missing_tables(db)
    migrate_erasures(db, folder)
    replace_prose(db)
    carry_people_over(db)


STEPS: dict[int, Callable[[Connection, Path], None]] = {1: _to_format_2}
"""For each earlier format, what makes the next of it. A step neither commits nor writes a file."""


def format_of(db: Connection, folder: Path) -> int:
    """0 for an empty database."""
    version = db.exec_driver_sql("PRAGMA user_version").scalar_one()
    if version > schema.FORMAT_VERSION:
        raise ReidError(f"{folder / DATABASE} has format {version}, from a newer reid-pipeline: upgrade to open it")
    return version


def is_outdated(db: Connection, folder: Path) -> bool:
    return 0 < format_of(db, folder) < schema.FORMAT_VERSION


def create_tables(db: Connection) -> None:
    schema.metadata.create_all(db)
    db.exec_driver_sql(f"PRAGMA user_version={schema.FORMAT_VERSION}")


def migrate(folder: Path) -> None:
    """In one transaction, so that a crash leaves the old format whole and a second process finds the work done."""
    with connected(folder, writes=True) as db:
        if not is_outdated(db, folder):
            return
        try:
            with FileLock(folder / LOCK, timeout=0):
                _take_steps(db, folder, format_of(db, folder))
        except Timeout:
            raise OlderWriterError(
                f"an earlier release of reid-pipeline is writing to {folder}: wait, or stop it"
            ) from None
        db.commit()


@contextmanager
def migrated_in_memory(folder: Path) -> Iterator[Connection]:
    """For reading a gallery that must stay as it is."""
    files = [path.stat() for path in (folder / DATABASE, folder / f"{DATABASE}-wal") if path.exists()]
    small_tables = _migrated_tables(folder.resolve(), *((each.st_mtime_ns, each.st_size) for each in files))
    with in_memory_before(folder, small_tables) as db:
        yield db


@lru_cache(maxsize=2)
def _migrated_tables(folder: Path, *_file_versions: tuple[int, int]) -> bytes:
    with in_memory_before(folder) as db:
        # The index that SQLite makes for a constraint has no SQL of its own. Tables sort before indexes.
        found = "SELECT type, tbl_name, sql FROM stored.sqlite_master WHERE sql IS NOT NULL ORDER BY type DESC"
        for kind, table, sql in db.exec_driver_sql(found).all():
            if table in LARGE_TABLES or table == "sqlite_sequence":
                continue
            db.exec_driver_sql(sql)
            if kind == "table":
                db.exec_driver_sql(f'INSERT INTO main."{table}" SELECT * FROM stored."{table}"')
        _take_steps(db, folder, db.exec_driver_sql("PRAGMA stored.user_version").scalar_one())
        db.commit()
        driver = db.connection.driver_connection
        assert isinstance(driver, sqlite3.Connection)
        return driver.serialize()


def _create_missing_tables(db: Connection) -> None:
    schema.metadata.create_all(db, [each for each in schema.metadata.sorted_tables if each.name not in LARGE_TABLES])


def _take_steps(db: Connection, folder: Path, version: int) -> None:
    for older in range(version, schema.FORMAT_VERSION):
        STEPS[older](db, folder)
    db.exec_driver_sql(f"PRAGMA user_version={schema.FORMAT_VERSION}")
