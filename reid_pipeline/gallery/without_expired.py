"""Read a run that cannot be changed as if what has expired had been erased."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

from reid_pipeline.gallery.database import DATABASE, in_memory_before, is_read_only
from reid_pipeline.gallery.erased_places import remember_until
from reid_pipeline.gallery.handover import hand_over
from reid_pipeline.gallery.migration import migrated_in_memory
from reid_pipeline.gallery.retention import expired_until_s
from reid_pipeline.gallery.store import Store, open_store
from reid_pipeline.gallery.tracklet_steps import steps_in

log = logging.getLogger(__name__)

_KEPT_ROWS = {
    "tracklets": "id NOT IN expired",
    "embeddings": "tracklet NOT IN expired",
    "crops": "tracklet NOT IN expired",
    "pictures": "(SELECT tracklet FROM stored.crops WHERE id = crop) NOT IN expired",
}
"""The large tables are not copied. A temporary view of the same name takes the place of each."""


@contextmanager
def read_run(run: Path) -> Iterator[Store]:
    """A reader for whatever is shown to a user. In a run that can be changed, `apply_retention` comes first."""
    with open_store(run) as store:
        if not (is_read_only(run) and (until_s := expired_until_s(store))):
            yield store
            return
    folder = run.resolve()
    _warn_once(folder)
    files = [path.stat() for path in (folder / DATABASE, folder / f"{DATABASE}-wal") if path.exists()]
    tables = _small_tables(folder, tuple(until_s.items()), *((each.st_mtime_ns, each.st_size) for each in files))
    with in_memory_before(folder, tables) as db:
        for table, kept in _KEPT_ROWS.items():
            db.exec_driver_sql(f"CREATE TEMP VIEW {table} AS SELECT * FROM stored.{table} WHERE {kept}")
        yield Store(run, db)


@lru_cache(maxsize=2)
def _small_tables(folder: Path, until_s: tuple[tuple[int, float], ...], *_file_versions: tuple[int, int]) -> bytes:
    with migrated_in_memory(folder) as db:
        store = Store(folder, db)
        expired = [
            key
            for recording, end_s in until_s
            for key, steps in steps_in(store, recording).items()
            if steps["offset_s"][0] < end_s
        ]
        remember_until(store, dict(until_s))
        hand_over(store, {key: [] for key in expired})
        db.exec_driver_sql("CREATE TABLE expired (id INTEGER PRIMARY KEY)")
        db.exec_driver_sql("INSERT INTO expired SELECT value FROM json_each(?)", (str(expired),))
        db.commit()
        driver = db.connection.driver_connection
        assert isinstance(driver, sqlite3.Connection)
        return driver.serialize()


@cache
def _warn_once(folder: Path) -> None:
    log.warning("%s is read-only, so what has expired is left out here but is still on its disk.", folder)
