"""Go back from a gallery to the footage that it was made of."""

import logging
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import av

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.observations import StoredRecording
from reid_pipeline.core.records import Recording, SourceHash
from reid_pipeline.gallery.blanking import Blanks
from reid_pipeline.gallery.recordings import read_row, settings_read_with
from reid_pipeline.gallery.store import Store
from reid_pipeline.runtime.weights import file_sha256
from reid_pipeline.video.files import Footage, footage_in
from reid_pipeline.video.frame import Frame, Scaler
from reid_pipeline.video.hashing import HashedPictures
from reid_pipeline.video.reader import open_reader

log = logging.getLogger(__name__)


def frames_of(store: Store, recording: StoredRecording, from_s: float, until_s: float, fps: float) -> Iterator[Frame]:
    """With the offsets and pixels that the stored boxes refer to, and with whatever was erased painted over.

    A source that cannot be used is refused at the call. The frames can be read after the store is closed.
    """
    source = replace(source_of(store, recording), from_s=max(from_s, 0), until_s=until_s)
    frames, blanks = open_reader(source, Analysis().overridden(fps=fps), threading.Event()), Blanks(store, recording.id)
    return (_blanked(frame, blanks) if blanks.any_at(frame.offset_s) else frame for frame in frames)


def _blanked(frame: Frame, blanks: Blanks) -> Frame:
    """A frame of its own, so that no size or part of it can be had from the decoded picture."""
    painted = av.VideoFrame.from_ndarray(blanks.applied(frame.full, frame.offset_s), "rgb24")
    return Frame(frame.number, frame.offset_s, painted, Scaler(painted, 1, None))


def source_of(store: Store, recording: StoredRecording) -> Recording:
    """The file as it is now. It may have grown since it was analysed."""
    if not recording.path:
        raise ReidError(f"{recording.name} was a live stream, of which no video is kept")
    # Bytes that are not UTF-8 were stored as escapes.
    path = Path(re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda found: chr(int(found[1], 16)), recording.path))
    if not path.exists():
        raise ReidError(f"{recording.path} is no longer there")
    stored = read_row(store, recording.id)
    for footage in footage_in(path) if path.is_dir() else [Footage(path)]:
        size, fingerprint = footage.size_and_fingerprint()
        if footage.path == path and fingerprint == stored.fingerprint and size >= stored.size:
            reading = settings_read_with(store, recording.id)
            reading["rotate"] = store.turn(recording.id)
            return Recording(stored.camera, path, stored.name, size, fingerprint, images=footage.images, **reading)
    raise ReidError(f"{recording.path} has changed since it was analysed, or cannot be read")


def current_hash(store: Store, recording: StoredRecording) -> SourceHash:
    """Of the file as it is now, to compare with `recording.hashes`."""
    source = source_of(store, recording)
    if not source.images:
        return SourceHash(file_sha256(source.path), source.path.stat().st_size)
    if not (found := HashedPictures(source.images).source_hash()):
        raise ReidError(f"a picture in {recording.path} cannot be read")
    return found


def usable_recordings(store: Store, recordings: Sequence[StoredRecording]) -> list[StoredRecording]:
    """Those whose video can still be had. It warns of the others, and refuses if there is none."""
    usable, problems = [], []
    for recording in recordings:
        try:
            source_of(store, recording)
        except ReidError as error:
            problems.append(str(error))
        else:
            usable += [recording] * bool(recording.width)
    if not usable:
        raise ReidError(f"there is no video to show: {problems[0] if problems else 'no frame was decoded'}")
    if problems:
        log.warning("%d of %d recordings have no video: %s", len(problems), len(recordings), problems[0])
    return usable
