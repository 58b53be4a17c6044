"""Walk folders for videos and image sequences."""

import errno
import hashlib
import logging
import os
import re
import stat
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from reid_pipeline.core.image_files import IMAGE_SUFFIXES
from reid_pipeline.video.container import is_video
from reid_pipeline.video.images import sequences_among

log = logging.getLogger(__name__)

# A file with one of these endings counts even if it is broken, so that the report names it.
_VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".dav"}
_VIDEO_SUFFIXES |= {".flv", ".wmv", ".asf", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
_OTHER_SUFFIXES = {".txt", ".json", ".xml", ".yaml", ".yml", ".csv", ".html", ".pdf", ".ini", *IMAGE_SUFFIXES}
_BLOCK = 4096
_SYSTEM_FOLDERS = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "@eaDir", "#recycle"}


@dataclass(frozen=True)
class Footage:
    path: Path
    """A video, or the folder of `images`."""
    images: tuple[Path, ...] = ()
    absent: str | None = None
    """Why nothing can be had of it: it is a missing source, a link to nothing or a folder that cannot be listed."""

    @property
    def first_file(self) -> Path:
        return self.images[0] if self.images else self.path

    @property
    def is_a_recording(self) -> bool:
        """What is absent may have been a folder."""
        return not self.absent or self.path.suffix.lower() in _VIDEO_SUFFIXES

    def size_and_fingerprint(self) -> tuple[int, str]:
        files = self.images or (self.path,)
        try:
            with files[0].open("rb") as file:
                file.seek(0 if self.images else 4096)  # Recorders rewrite the header when they finish a file.
                fingerprint = hashlib.sha256(file.read(65536)).hexdigest()[:32]
                return sum(each.stat().st_size for each in files) if self.images else _written_size(file), fingerprint
        except OSError:
            return 0, ""  # The reader reports the cause.


def _written_size(file: BinaryIO) -> int:
    """Some recorders make a file at its full size, in zeros, and then fill it."""

    def is_blank(block: int) -> bool:
        file.seek(block * _BLOCK)
        return not any(file.read(_BLOCK))

    size = file.seek(0, os.SEEK_END)
    blocks = range(size // _BLOCK)
    return _BLOCK * bisect_left(blocks, True, key=is_blank) if blocks and is_blank(blocks[-1]) else size


def footage_in(path: Path) -> list[Footage]:
    return _Walk([path]).found()[path]


def footage_by_source(sources: Sequence[Path]) -> dict[Path, list[Footage]]:
    """A source that is a file counts whatever it holds. No source has what lies in another, further down."""
    return {source: found or [Footage(source)] * source.is_file() for source, found in _Walk(sources).found().items()}


class _Walk:
    """Gives each real file once. Links are followed last, so that a file is known by its own path if it has one."""

    def __init__(self, sources: Sequence[Path]) -> None:
        self._roots = {source: os.path.realpath(source) for source in sources}
        self._owners = {root: root for root in self._roots.values()}
        self._seen: set[tuple[Path, str]] = set()
        self._links: list[tuple[Path, Path]] = []
        self._found: dict[Path, list[Footage]] = {source: [] for source in sources}

    def found(self) -> dict[Path, list[Footage]]:
        for source, root in self._roots.items():
            self._visit(source, source, root)
        while self._links:
            links, self._links = [(source, link, Path(os.path.realpath(link))) for source, link in self._links], []
            # Of `latest` and `2026-03-14`, the one that is called as its target is will still be there tomorrow.
            for source, link, target in sorted(links, key=lambda each: each[1].name != each[2].name):
                leads_up = any(Path(os.path.realpath(each)).is_relative_to(target) for each in (source, link.parent))
                if not leads_up:
                    self._visit(source, link, str(target))
        return {source: _without_thumbnails(found) for source, found in self._found.items()}

    def _visit(self, source: Path, path: Path, real: str) -> None:
        root, found = self._roots[source], self._found[source]
        if self._owners.setdefault(real, root) != root or (source, real) in self._seen:
            return
        self._seen.add((source, real))
        suffix = path.suffix.lower()
        try:
            mode = path.stat().st_mode
            if stat.S_ISDIR(mode):
                self._visit_folder(source, path, real)
            elif stat.S_ISREG(mode) and (
                suffix in _VIDEO_SUFFIXES or (suffix not in _OTHER_SUFFIXES and is_video(path))
            ):
                found.append(Footage(path))
        except OSError as error:
            if error.errno == errno.ELOOP and path != source:
                log.warning("%s is left out: it is a link that leads back to itself", path)
            elif suffix not in _OTHER_SUFFIXES or path == source:
                cause = "does not exist" if error.errno == errno.ENOENT else f"cannot be read: {error.strerror}"
                found.append(Footage(path, absent=cause))

    def _visit_folder(self, source: Path, folder: Path, real: str) -> None:
        with os.scandir(folder) as listing:
            entries = [each for each in listing if not each.name.startswith(".") and each.name not in _SYSTEM_FOLDERS]
        entries.sort(key=lambda entry: _name_order(entry.name))
        paths = [folder / entry.name for entry in entries]
        self._found[source] += [Footage(folder, images) for images in sequences_among(paths)]
        for entry, path in zip(entries, paths, strict=True):
            if entry.is_symlink():
                self._links += [(source, path)] * (path.suffix.lower() not in _OTHER_SUFFIXES)
            elif path.suffix.lower() not in _OTHER_SUFFIXES or entry.is_dir():
                self._visit(source, path, os.path.join(real, entry.name))  # noqa: PTH118 (as realpath gives it)


def _without_thumbnails(found: list[Footage]) -> list[Footage]:
    """Pictures beside videos are their thumbnails."""
    with_videos = {each.path.parent for each in found if each.is_a_recording and not each.images}
    kept = [each for each in found if not (each.images and each.path in with_videos)]
    return sorted(kept, key=lambda each: natural_order(each.path))


def without_snapshots(found: list[Footage]) -> list[Footage]:
    """Of one camera. Where it has videos, its pictures show the same moments again."""
    has_videos = any(each.is_a_recording and not each.images for each in found)
    return [each for each in found if not (each.images and has_videos)]


def natural_order(path: Path) -> list[list[str | int]]:
    """So that part2 comes before part10."""
    return [_name_order(name) for name in path.parts]


@lru_cache(maxsize=256)
def _name_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]
