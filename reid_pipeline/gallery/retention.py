"""Erase what was stored longer ago than the site's `retention`, before anything is done with a run."""

import logging
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from sqlalchemy import exists, func, insert, or_, select

from reid_pipeline.gallery import audit, schema
from reid_pipeline.gallery.database import is_read_only
from reid_pipeline.gallery.erasing import erase_until
from reid_pipeline.gallery.index_files import BusyIndexError, index_lock
from reid_pipeline.gallery.leftovers import clear_files, empty_log, has_leftovers
from reid_pipeline.gallery.live_pictures import remove_abandoned_pictures
from reid_pipeline.gallery.recording_tables import earlier_parts, erased_paths, lost_places
from reid_pipeline.gallery.recordings import RecordingRow, stored_until_s, update_row
from reid_pipeline.gallery.store import Store, open_store
from reid_pipeline.gallery.written_files import remove_abandoned_drafts, remove_unknown_drafts

log = logging.getLogger(__name__)


def apply_retention(folder: Path) -> bool:
    """Gives whether anything was due. If nothing is, it waits for no writer."""
    if is_read_only(folder):  # `read_run` leaves out what has expired.
        return False
    with open_store(folder) as reader:
        due, unfinished = expired_until_s(reader), has_leftovers(reader)
        _remove_abandoned_files(reader)
    if due or unfinished:
        with open_store(folder, decide=True) as store:
            expire(store)
    return bool(due)


def expire(store: Store) -> None:
    """It commits if anything is due. What another command holds up is left for the next call."""
    if until_s := expired_until_s(store):
        count = erase_until(store, until_s)
        store.commit()
        audit.record_if_possible(store.folder, "expire", tracklets=count)
    _remove_abandoned_files(store)
    if not has_leftovers(store):
        return
    store.commit()
    try:
        with suppress(BusyIndexError), index_lock(store.folder, patient=False):
            removed, kept = clear_files(store)
            remove_unknown_drafts(store.folder)
            for path in removed:
                log.info("Removed %s, which showed what has expired or was erased.", path)
            for path in kept:
                log.warning("%s shows what has expired or was erased. Delete it yourself.", path)
    except OSError as error:
        log.warning("A file that shows what has expired could not be removed, and will be tried again: %s", error)
    empty_log(store, wait_s=0)


def keep_time_of_storing(store: Store, row: RecordingRow) -> None:
    """Before more of a recording is stored, or it is analysed again. What it has by now expires as it would have."""
    noted_s = store.db.scalar(select(func.max(earlier_parts.c.until_s)).where(earlier_parts.c.recording == row.id))
    if (until_s := stored_until_s(store, row)) > (noted_s or 0):
        store.db.execute(insert(earlier_parts).values(recording=row.id, until_s=until_s, stored_at=row.stored_at))
    update_row(store, row.id, stored_at=time.time())


def expired_until_s(store: Store) -> dict[int, float]:
    """For each recording, the offset up to which it is due."""
    if not store.fact("site", {}).get("retention") or not isinstance(retention := store.site.retention, timedelta):
        return {}
    limit, recordings = time.time() - retention.total_seconds(), schema.recordings
    parts = select(earlier_parts).where(earlier_parts.c.stored_at < limit).order_by(earlier_parts.c.until_s)
    until_s = {part.recording: part.until_s for part in store.db.execute(parts)}
    tables = schema.tracklets, erased_paths, lost_places
    holds_people = or_(*(exists().where(each.c.recording == recordings.c.id) for each in tables))
    for row in store.db.execute(select(recordings).where(recordings.c.stored_at < limit, holds_people)).all():
        until_s[row.id] = max(stored_until_s(store, row), until_s.get(row.id, 0))
    return until_s


def _remove_abandoned_files(store: Store) -> None:
    remove_abandoned_drafts(store.folder)
    remove_abandoned_pictures(store)
