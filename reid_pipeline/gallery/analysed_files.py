"""The files of which a gallery has analysed any frame."""

from typing import NamedTuple

from sqlalchemy import select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store


class AnalysedFile(NamedTuple):
    camera: str
    path: str
    fingerprint: str


def analysed_files(store: Store) -> list[AnalysedFile]:
    table = schema.recordings.c
    rows = store.db.execute(select(table.camera, table.path, table.fingerprint).where(table.frames > 0))
    return list(map(AnalysedFile._make, rows))
