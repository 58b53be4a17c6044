"""Each live camera's latest picture, which is kept for as long as its run lives and no longer."""

import subprocess
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from reid_pipeline.core.file_names import file_stem
from reid_pipeline.gallery.store import Store

FOLDER = "live"
_LOCK = ".live.lock"
_CLEANER = """
import contextlib, os, sys
for path in sys.stdin.buffer.read().split(b"\\0"):
    with contextlib.suppress(OSError):
        os.rmdir(path) if os.path.isdir(path) else os.remove(path)
"""

Publish = Callable[[str, bytes], None]
"""Takes a camera's id and a JPEG."""


def picture_path(run_folder: Path, camera: str) -> Path:
    return run_folder / FOLDER / f"{file_stem(camera)}.jpg"


@contextmanager
def publishing(run_folder: Path, cameras: Collection[str]) -> Iterator[Publish]:
    """A small process of its own removes the pictures when its input closes, which even killing the run does."""
    folder = run_folder.resolve() / FOLDER

    def publish(camera: str, jpeg: bytes) -> None:
        path, draft = _files_of(folder.parent, camera)
        folder.mkdir(exist_ok=True)
        draft.write_bytes(jpeg)
        draft.replace(path)

    command = [sys.executable, "-I", "-S", "-c", _CLEANER]
    with (
        FileLock(run_folder / _LOCK),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True) as cleaner,
    ):
        assert cleaner.stdin
        paths = [path for camera in cameras for path in _files_of(folder.parent, camera)]
        cleaner.stdin.write(b"\0".join(map(bytes, [*paths, folder])))
        cleaner.stdin.flush()
        yield publish


def remove_abandoned_pictures(store: Store) -> None:
    """After a power cut, or the end of a whole container."""
    if any((store.folder / FOLDER).glob("*")):
        with suppress(Timeout, OSError), FileLock(store.folder / _LOCK, timeout=0):
            for camera in store.site.cameras:
                for path in _files_of(store.folder, camera.id) if camera.is_live else ():
                    path.unlink(missing_ok=True)


def _files_of(run_folder: Path, camera: str) -> tuple[Path, Path]:
    path = picture_path(run_folder, camera)
    return path, path.with_suffix(".partial")
