"""Read a gallery's facts, in an order that does not depend on which thread stored what first."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
from sqlalchemy import func, select, true

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import REPEATED, Store, among
from reid_pipeline.geometry import unit
from reid_pipeline.records import STEP, Floats, Ints
from reid_pipeline.settings import Camera

Stretch = tuple[float, float]
"""From one offset until another."""


@dataclass(frozen=True)
class StoredRecording:
    id: int
    camera: str
    name: str
    start: datetime | None
    frames: int
    duration_s: float
    width: int
    height: int
    path: str
    clock: str | None
    notes: list[str]
    dropped: int
    repeated: tuple[Stretch, ...] = ()
    """What another recording of the camera also holds, and is analysed there only."""


@dataclass(frozen=True)
class Observations:
    """Every array but `steps` has one row for each tracklet."""

    recordings: list[StoredRecording]
    ids: Ints
    recording: Ints
    """An index into `recordings`."""
    follows: Ints
    """A row, or -1."""
    doubt: Floats
    infrared: np.ndarray
    weight: Floats
    """The summed quality of the crops."""
    steps: np.ndarray
    bounds: Ints
    """Row i has steps[bounds[i]:bounds[i + 1]]."""

    def __len__(self) -> int:
        return len(self.ids)

    def steps_of(self, row: int) -> np.ndarray:
        return self.steps[self.bounds[row] : self.bounds[row + 1]]

    def only(self, kept: np.ndarray) -> "Observations":
        """The tracklets for which `kept` is true."""
        counts, new_row = np.diff(self.bounds), np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        columns = {name: getattr(self, name)[kept] for name in ("ids", "recording", "doubt", "infrared", "weight")}
        steps, bounds = self.steps[np.repeat(kept, counts)], np.append(0, np.cumsum(counts[kept]))
        return replace(self, **columns, follows=new_row[self.follows[kept]], steps=steps, bounds=bounds)

    @cached_property
    def track(self) -> Ints:
        """The first row of each tracklet's chain of `follows`."""
        first = np.where(self.follows >= 0, self.follows, np.arange(len(self)))
        while (first[first] != first).any():
            first = first[first]
        return first

    @cached_property
    def start_s(self) -> Floats:
        return self.steps["offset_s"][self.bounds[:-1]]

    @cached_property
    def end_s(self) -> Floats:
        return self.steps["offset_s"][self.bounds[1:] - 1]

    @cached_property
    def frame_size(self) -> Ints:
        return np.array([(recording.width, recording.height) for recording in self.recordings])[self.recording]

    @cached_property
    def cameras(self) -> list[str]:
        return list(dict.fromkeys(recording.camera for recording in self.recordings))

    @cached_property
    def camera(self) -> Ints:
        """An index into `cameras`."""
        index = {name: position for position, name in enumerate(self.cameras)}
        return np.array([index[recording.camera] for recording in self.recordings], int)[self.recording]


def later(moment: datetime, seconds: float) -> datetime:
    """Added in UTC, or a change to summer time would be missed."""
    return (moment.astimezone(UTC) + timedelta(seconds=seconds)).astimezone(moment.tzinfo)


def read_recordings(store: Store, ids: set[int] | None = None) -> list[StoredRecording]:
    """In the order of the cameras, with each camera's clock corrected."""
    site = store.site
    cameras = {camera.id: position for position, camera in enumerate(site.cameras)}
    wanted = select(schema.recordings).where(true() if ids is None else among(schema.recordings.c.id, ids))
    rows = sorted(store.db.execute(wanted), key=lambda row: (cameras[row.camera], row.position))
    repeated = store.recording_facts(REPEATED)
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
            row.notes,
            row.dropped,
            tuple(map(tuple, repeated.get(row.id, ()))),
        )
        for row in rows
    ]


def read_clocks(store: Store, cameras: Collection[Camera]) -> list[tuple[int, datetime | None, str | None]]:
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
