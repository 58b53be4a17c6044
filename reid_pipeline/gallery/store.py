"""A run's folder: open it, and write to it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from filelock import FileLock, Timeout
from sqlalchemy import (
    Connection,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.exc import DatabaseError

from reid_pipeline.config.settings import Site
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.gaps import Gap
from reid_pipeline.core.records import Coverage, Floats, Pixels, Recording, Tracklet
from reid_pipeline.gallery import migration, schema
from reid_pipeline.gallery.database import DATABASE, LOCK, connected, is_read_only
from reid_pipeline.gallery.database import among as among

REPORT = "report.html"
JPEG_QUALITY = 90
REPEATED = "repeated"
"""The kind of recording fact that `StoredRecording.repeated` is kept in."""


class BusyStoreError(ReidError):
    """Another command is the gallery's writer."""


class Store:
    def __init__(self, folder: Path, connection: Connection) -> None:
        self.folder = folder
        self.db = connection
        self.after_commit: list[Callable[[], None]] = []

    def fact(self, name: str, default: Any = None) -> Any:
        value = self.db.scalar(select(schema.facts.c.value).where(schema.facts.c.name == name))
        return default if value is None else value

    def set_fact(self, name: str, value: Any) -> None:
        self.db.execute(insert(schema.facts).prefix_with("OR REPLACE").values(name=name, value=value))

    def drop_fact(self, name: str) -> None:
        self.db.execute(delete(schema.facts).where(schema.facts.c.name == name))

    def recording_facts(self, kind: str) -> dict[int, Any]:
        """By recording id."""
        name = schema.facts.c.name
        rows = self.db.execute(select(schema.facts).where(name > f"{kind} ", name < f"{kind}!"))
        return {int(row.name.removeprefix(kind)): row.value for row in rows}

    def set_recording_fact(self, kind: str, recording: int, value: Any) -> None:
        """An empty value is dropped."""
        if value:
            self.set_fact(f"{kind} {recording}", value)
        else:
            self.drop_fact(f"{kind} {recording}")

    def turn(self, recording: int) -> int:
        """The degrees clockwise by which a recording's pictures were turned when it was analysed."""
        return self.fact(f"turn {recording}", 0)

    def set_turn(self, recording: int, degrees: int) -> None:
        self.set_recording_fact("turn", recording, degrees)

    @property
    def site(self) -> Site:
        return Site.model_validate(self.fact("site"))

    def set_site(self, site: Site) -> None:
        """Cameras and routes that the gallery knows and `site` does not mention stay as they were."""
        values = site.model_dump(mode="json")
        earlier = self.site.model_dump(mode="json") if self.fact("site") else values
        cameras = {camera["id"]: camera for camera in earlier["cameras"] + values["cameras"]}
        merged = values | {"cameras": list(cameras.values()), "timezone": values["timezone"] or earlier["timezone"]}
        merged["retention"] = values["retention"] or earlier["retention"]
        routes = {frozenset(route["between"]): route for route in earlier["routes"] + values["routes"]}
        named = {camera.id for camera in site.cameras}
        merged["routes"] = [route for pair, route in routes.items() if route in values["routes"] or not pair <= named]
        if len({name.casefold() for name in cameras}) < len(cameras):
            raise ReidError(f"{self.folder} has a camera whose name differs from a new one's only by case")
        self.set_fact("site", merged)

    def add_recording(self, recording: Recording, position: int) -> int:
        return self.db.execute(insert(schema.recordings), _columns(recording) | {"position": position}).lastrowid

    def enter_recordings(self, recordings: Sequence[Recording]) -> dict[Recording, int]:
        """Add these after the others, without asking whether the gallery has them, and give their ids."""
        return {each: self.add_recording(each, place) for place, each in enumerate(recordings, self._next_position())}

    def add_live_recording(self, recording: Recording) -> int:
        values = _columns(recording) | {"path": "", "position": self._next_position()}
        return self.db.execute(insert(schema.recordings), values).lastrowid

    def _next_position(self) -> int:
        return 1 + (self.db.scalar(select(func.max(schema.recordings.c.position))) or 0)

    def add_tracklet(self, recording: int, tracklet: Tracklet) -> int:
        row = {
            "recording": recording,
            "number": tracklet.number,
            "follows": tracklet.follows,
            "doubt": tracklet.doubt,
            "infrared": tracklet.infrared,
            "steps": tracklet.steps.tobytes(),
        }
        key = self.db.execute(insert(schema.tracklets), row).lastrowid
        self.db.execute(insert(schema.embeddings), embedding_row(key, tracklet))
        for crop in tracklet.crops:
            row = {"tracklet": key, "offset_s": crop.offset_s, "quality": crop.quality}
            crop_key = self.db.execute(insert(schema.crops), row).lastrowid
            self.db.execute(insert(schema.pictures), {"crop": crop_key, "jpeg": jpeg_of_crop(crop.pixels)})
        return key

    def finish_recording(self, recording: int, coverage: Coverage, finished: bool) -> None:
        sizes = {name: value for name, value in vars(coverage).items() if name != "gaps"}
        table = schema.recordings
        self.db.execute(
            update(table).where(table.c.id == recording).values(finished=finished, stored_at=time.time(), **sizes)
        )
        self.set_gaps(recording, coverage.gaps)

    def commit(self) -> None:
        self.db.commit()
        while self.after_commit:
            self.after_commit.pop(0)()

    def set_gaps(self, recording: int, gaps: list[Gap]) -> None:
        self.db.execute(delete(schema.gaps).where(schema.gaps.c.recording == recording))
        if gaps:
            self.db.execute(insert(schema.gaps), [vars(gap) | {"recording": recording} for gap in gaps])


def embedding_row(key: int, tracklet: Tracklet) -> dict[str, Any]:
    views = [crop.embedding for crop in tracklet.crops]
    return {"tracklet": key, "mean": _pack([tracklet.embedding]), "views": _pack(views)}


@contextmanager
def open_store(folder: Path, write: bool = False, create: bool = False, decide: bool = False) -> Iterator[Store]:
    """A reader sees one moment of the gallery, even during a run. There is one writer at a time.

    With `decide`, short changes can be made beside that writer.
    """
    path = folder / DATABASE
    if not create and not path.is_file():
        raise ReidError(f"{folder} is not a run: it has no {DATABASE}")
    changes = write or create or decide
    if changes and folder.is_dir() and is_read_only(folder):
        raise ReidError(f"{folder} is read-only, and this would change it: copy the run to where you can write")
    try:
        with ExitStack() as stack:
            if create:
                folder.mkdir(parents=True, exist_ok=True)
                if not path.exists():
                    folder.chmod(0o700)
            connection = _connect(stack, folder, changes, write or create)
            if migration.format_of(connection, folder) == 0:
                if not create:
                    raise ReidError(f"{path} is not a gallery")
                migration.create_tables(connection)
            store = Store(folder, connection)
            yield store
            store.commit()
    except Timeout as error:
        raise BusyStoreError(f"another reid-pipeline command is writing to {folder}: wait, or stop it") from error
    except DatabaseError as error:
        raise ReidError(f"{path}: {error.orig}") from error


def _connect(stack: ExitStack, folder: Path, changes: bool, as_writer: bool) -> Connection:
    """To the gallery in today's format."""
    with ExitStack() as first_look:
        connection = first_look.enter_context(connected(folder, writes=False))
        outdated = migration.is_outdated(connection, folder)
        if not outdated and not changes:
            stack.enter_context(first_look.pop_all())
            return connection
    if outdated and is_read_only(folder):
        return stack.enter_context(migration.migrated_in_memory(folder))
    if outdated:
        try:
            migration.migrate(folder)
        except migration.OlderWriterError:
            if changes:
                raise
            return stack.enter_context(migration.migrated_in_memory(folder))
    if as_writer:
        stack.enter_context(FileLock(folder / LOCK, timeout=0))
    return stack.enter_context(connected(folder, changes))


def _columns(recording: Recording) -> dict[str, Any]:
    plain = "camera", "name", "size", "fingerprint", "clock", "clock_doubt", "reading"
    values = {key: getattr(recording, key) for key in plain}
    return values | {"path": recording.path_text, "start": recording.start and recording.start.isoformat()}


def _pack(vectors: Sequence[Floats | None]) -> bytes:
    limit = np.finfo(np.float16).max
    return np.array(vectors).clip(-limit, limit).astype("<f2").tobytes()


def jpeg_of_crop(pixels: Pixels) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
