"""New embeddings wait in a table of their own, until one rename makes them the gallery's.

Every transaction here is short, so that an analyst can go on deciding. The extra tables last only as long as a move,
and their rows go with their tracklets, so erasing needs to know nothing of them.
"""

import time
from collections.abc import Mapping

import numpy as np
from sqlalchemy import MetaData, Table, delete, func, insert, inspect, select

from reid_pipeline.core.records import ModelRecord, Tracklet
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store, embedding_row

DELETED_AT_ONCE = 5000
PAUSE_S = 0.12
"""SQLite lets a waiting writer try again every 0.1 s."""
_MADE_BY = "next_embedder"

_tables = MetaData()
schema.tracklets.to_metadata(_tables)
_next = schema.embeddings.to_metadata(_tables, name="next_embeddings")
_former = schema.embeddings.to_metadata(_tables, name="former_embeddings")


def begin(store: Store, embedder: ModelRecord) -> int:
    """Gives the id of the last tracklet that an interrupted move to the same weights embedded, or 0."""
    made_by = [embedder.fingerprint, embedder.precision]
    if store.fact(_MADE_BY) != made_by:
        clear_up(store)
        _next.create(store.db)
        store.set_fact(_MADE_BY, made_by)
    return store.db.scalar(select(func.max(_next.c.tracklet))) or 0


def is_begun(store: Store) -> bool:
    return bool(store.fact(_MADE_BY))


def add(store: Store, tracklets: Mapping[int, Tracklet]) -> None:
    store.db.execute(insert(_next), [embedding_row(key, tracklet) for key, tracklet in tracklets.items()])
    store.commit()


def bytes_needed(store: Store, vectors: int, width: int) -> int:
    """By how much the database grows, at the least, once its free pages are used."""
    pages, page_size = (store.db.exec_driver_sql(f"PRAGMA {x}").scalar_one() for x in ("freelist_count", "page_size"))
    return vectors * width * np.dtype(np.float16).itemsize - pages * page_size


def show_to(reader: Store) -> None:
    """From now on this reader sees the new embeddings, and facts that it sets are its own: temporary names win."""
    reader.db.exec_driver_sql(f"CREATE TEMP VIEW {schema.embeddings.name} AS SELECT * FROM {_next.name}")
    reader.db.exec_driver_sql("CREATE TEMP TABLE facts (name TEXT PRIMARY KEY, value JSON)")
    reader.db.exec_driver_sql("INSERT INTO temp.facts SELECT name, value FROM main.facts")


def switch(store: Store) -> None:
    """The caller commits."""
    for old, new in ((schema.embeddings, _former), (_next, schema.embeddings)):
        store.db.exec_driver_sql(f"ALTER TABLE {old.name} RENAME TO {new.name}")
    store.drop_fact(_MADE_BY)


def clear_up(store: Store) -> None:
    """Remove the embeddings that were replaced, and those of a move that was given up."""
    store.drop_fact(_MADE_BY)
    for table in (_next, _former):
        if inspect(store.db).has_table(table.name):
            _drop_gradually(store, table)
    store.commit()


def _drop_gradually(store: Store, table: Table) -> None:
    some = delete(table).where(table.c.tracklet.in_(select(table.c.tracklet).limit(DELETED_AT_ONCE)))
    while store.db.execute(some).rowcount == DELETED_AT_ONCE:
        store.commit()
        time.sleep(PAUSE_S)
    table.drop(store.db)
