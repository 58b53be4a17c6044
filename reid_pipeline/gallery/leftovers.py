"""Remove what is left of erased tracklets outside the gallery's tables: exports, the search index and the log.

The erasure's own transaction notes what is to be removed, and the note stays until all of it is gone. So whichever
command comes next finishes the work that a crash, or a long export, has held up.
"""

import time
from contextlib import closing
from pathlib import Path

from reid_pipeline.gallery.index_files import forget_removed
from reid_pipeline.gallery.shown import Shown
from reid_pipeline.gallery.store import REPORT, Store
from reid_pipeline.gallery.written_files import remove_files_showing

_FACT = "erased, with leftovers"
POLL_S = 0.05


def has_leftovers(store: Store) -> bool:
    return bool(store.fact(_FACT))


def note_leftovers(store: Store, erased: Shown) -> None:
    earlier = store.fact(_FACT)
    store.set_fact(_FACT, {"erased": vars(erased | Shown.from_json(earlier["erased"]) if earlier else erased)})


def clear_files(store: Store) -> tuple[list[Path], list[Path]]:
    """Gives the exports that were removed, and those that were left alone. The caller holds the index's lock."""
    if not (note := store.fact(_FACT)) or note.get("files are cleared"):
        return [], []
    erased = Shown.from_json(note["erased"])
    report = store.folder.resolve() / REPORT
    removed, kept = remove_files_showing(store, erased)
    forget_removed(store)
    if store.fact(_FACT) == note:
        store.set_fact(_FACT, {"erased": vars(Shown()), "files are cleared": True})
    store.commit()
    return [path for path in removed if path != report], [path for path in kept if path != report]


def empty_log(store: Store, wait_s: float) -> bool:
    """Deleted rows are zeroed in the database, but live on in its write-ahead log until earlier readers end."""
    note = store.fact(_FACT)
    store.commit()
    until_s = time.monotonic() + wait_s
    while note and not _try_emptying(store):
        if time.monotonic() >= until_s:
            return False
        time.sleep(POLL_S)
    if note and note.get("files are cleared") and store.fact(_FACT) == note:
        store.drop_fact(_FACT)
    store.commit()
    return True


def _try_emptying(store: Store) -> bool:
    """Without SQLite's own waiting, during which a live run could not write."""
    # Past SQLAlchemy, which would open a transaction.
    with closing(store.db.connection.cursor()) as cursor:
        cursor.execute("PRAGMA busy_timeout")
        (timeout_ms,) = cursor.fetchall()[0]
        cursor.execute("PRAGMA busy_timeout=0")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return not cursor.fetchall()[0][0]
        finally:
            cursor.execute(f"PRAGMA busy_timeout={timeout_ms}")
