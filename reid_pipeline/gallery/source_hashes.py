"""The hashes that recordings had when they were analysed."""

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import insert, select, true

from reid_pipeline.core.records import SourceHash
from reid_pipeline.gallery.recording_tables import source_hashes
from reid_pipeline.gallery.store import Store, among


def add_source_hash(store: Store, recording: int, taken: SourceHash) -> None:
    """A file that has changed keeps its earlier hashes, since earlier parts were read from those."""
    store.db.execute(insert(source_hashes).prefix_with("OR REPLACE").values(recording=recording, **vars(taken)))


def read_source_hashes(store: Store, recordings: Collection[int] | None) -> dict[int, list[SourceHash]]:
    """Oldest first, for these recordings or for all."""
    wanted = true() if recordings is None else among(source_hashes.c.recording, recordings)
    found = defaultdict(list)
    for row in store.db.execute(select(source_hashes).where(wanted).order_by(source_hashes.c.id)):
        found[row.recording].append(SourceHash(row.sha256, row.size, row.pictures))
    return found
