"""Read a gallery's facts, in an order that does not depend on which thread stored what first."""

from collections.abc import Collection
from datetime import datetime

import numpy as np
from sqlalchemy import func, select, true

from reid_pipeline.config.settings import Camera
from reid_pipeline.core.clock_sources import ClockSource
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.observations import Observations, StoredRecording
from reid_pipeline.core.records import STEP, Floats, Ints
from reid_pipeline.core.times import later
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.source_hashes import read_source_hashes
from reid_pipeline.gallery.store import REPEATED, Store, among


def read_recordings(store: Store, ids: set[int] | None = None) -> list[StoredRecording]:
    """In the order of the cameras, with each camera's clock corrected."""
    site = store.site
    cameras = {camera.id: position for position, camera in enumerate(site.cameras)}
    wanted = select(schema.recordings).where(true() if ids is None else among(schema.recordings.c.id, ids))
    rows = sorted(store.db.execute(wanted), key=lambda row: (cameras[row.camera], row.position))
    repeated, hashes = store.recording_facts(REPEATED), read_source_hashes(store, ids)
    return [
        StoredRecording(
            row.id,
            row.camera,
            row.name,
            _corrected(row.start, site.cameras[cameras[row.camera]].clock_offset_s),
            row.frames,
            row.duration_s,
            row.width,
            row.height,
            row.path,
            row.clock,
            row.clock_doubt,
            row.notes,
            row.dropped,
            tuple(map(tuple, repeated.get(row.id, ()))),
            tuple(hashes.get(row.id, ())),
        )
        for row in rows
    ]


def read_clocks(store: Store, cameras: Collection[Camera]) -> list[tuple[int, datetime | None, ClockSource | None]]:
    """Only the id, start and clock of these cameras' recordings, which is several times quicker."""
    table, offsets_s = schema.recordings.c, {camera.id: camera.clock_offset_s for camera in cameras}
    rows = store.db.execute(select(table.id, table.camera, table.start, table.clock).where(table.camera.in_(offsets_s)))
    return [(key, _corrected(start, offsets_s[camera]), clock) for key, camera, start, clock in rows.all()]


def _corrected(start: str | None, clock_offset_s: float) -> datetime | None:
    if not start:
        return None
    return later(datetime.fromisoformat(start), clock_offset_s) if clock_offset_s else datetime.fromisoformat(start)


def read_observations(
    store: Store, after_id: int = 0, people: Collection[int] | None = None, ids: Collection[int] | None = None
) -> Observations:
    """All of them. Or only later tracklets, some people's, or those with these ids, with just their recordings."""
    chosen = select(schema.tracklets.c.id).where(schema.tracklets.c.id > after_id)
    if people is not None:
        chosen = select(schema.members.c.tracklet).where(among(schema.members.c.person, people))
    if ids is not None:
        chosen = select(schema.tracklets.c.id).where(among(schema.tracklets.c.id, ids))
    rows = list(store.db.execute(select(schema.tracklets).where(schema.tracklets.c.id.in_(chosen))))
    everything = not after_id and people is None and ids is None
    recordings = read_recordings(store, None if everything else {row.recording for row in rows})
    position = {recording.id: index for index, recording in enumerate(recordings)}
    rows.sort(key=lambda row: (position[row.recording], row.number))
    row_of = {(row.recording, row.number): index for index, row in enumerate(rows)}
    qualities = select(schema.crops.c.tracklet, func.sum(schema.crops.c.quality)).group_by(schema.crops.c.tracklet)
    weight = {  # noqa: C416
        tracklet: quality
        for tracklet, quality in store.db.execute(qualities.where(schema.crops.c.tracklet.in_(chosen)))
    }
    return Observations(
        recordings=recordings,
        ids=np.array([row.id for row in rows], int),
        recording=np.array([position[row.recording] for row in rows], int),
        follows=np.array([row_of.get((row.recording, row.follows), -1) for row in rows], int),
        doubt=np.array([row.doubt for row in rows], float),
        infrared=np.array([row.infrared for row in rows], bool),
        weight=np.array([weight[row.id] for row in rows], float),
        steps=np.frombuffer(b"".join(row.steps for row in rows), STEP),
        bounds=np.cumsum([0] + [len(row.steps) // STEP.itemsize for row in rows]),
    )


def read_embeddings(store: Store, ids: Ints, basis: Floats) -> Floats:
    """The tracklets' AGW+ embeddings at unit length, projected on `basis` as they are read."""
    table = schema.embeddings
    vectors = np.zeros((len(ids), basis.shape[1]), np.float32)
    row_of = {key: row for row, key in enumerate(ids.tolist())}
    stored = select(table.c.tracklet, table.c.mean).where(among(table.c.tracklet, row_of))
    for part in store.db.execute(stored).partitions(512):
        means = _unpack(b"".join(data for _, data in part), len(basis))
        vectors[[row_of[key] for key, _ in part]] = unit(means) @ basis
    return vectors


def read_views(store: Store, ids: Ints) -> list[Floats]:
    """For each tracklet, its crops' embeddings."""
    table = schema.embeddings
    rows = store.db.execute(select(table).where(table.c.tracklet.in_(ids.tolist())))
    views = {row.tracklet: _unpack(row.views, len(row.mean) // 2) for row in rows}
    return [views[key] for key in ids.tolist()]


def _unpack(data: bytes, width: int) -> Floats:
    return np.frombuffer(data, "<f2").reshape(-1, width).astype(np.float32)
