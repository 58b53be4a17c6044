"""Walk folders for videos and image sequences."""

import hashlib
import os
import re
from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from reid_pipeline.image_files import IMAGE_SUFFIXES
from reid_pipeline.video.container import is_video
from reid_pipeline.video.images import sequences_among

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


def footage_in(path: Path, above: tuple[Path, ...] = ()) -> list[Footage]:
    if not path.is_dir():
        suffix = path.suffix.lower()
        if suffix in _OTHER_SUFFIXES or not (path.is_file() or (path.is_symlink() and not path.exists())):
            return []
        return [Footage(path)] if suffix in _VIDEO_SUFFIXES or is_video(path) else []
    if (real := path.resolve()) in above:  # A link back up would never end.
        return []
    try:
        entries = [
            each for each in path.iterdir() if not each.name.startswith(".") and each.name not in _SYSTEM_FOLDERS
        ]
        entries.sort(key=_natural_order)
        found = [footage for entry in entries for footage in footage_in(entry, (*above, real))]
    except OSError:
        return [Footage(path)]  # The reader reports the cause.
    if any(not each.images and each.path.parent == path for each in found):
        return found  # Pictures beside videos are their thumbnails.
    return [Footage(path, images) for images in sequences_among(entries)] + found


def without_snapshots(found: list[Footage]) -> list[Footage]:
    """Of one camera. Where it has videos, its pictures show the same moments again."""
    return [each for each in found if not each.images] or found


def _natural_order(path: Path) -> list[str | int]:
    """So that part2 comes before part10."""
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
