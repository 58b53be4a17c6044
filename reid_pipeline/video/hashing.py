"""Take the SHA-256 of a recording from the bytes that are read to decode it."""

import hashlib
import io
import os
from collections.abc import Sequence
from pathlib import Path

from reid_pipeline.core.records import SourceHash

CHUNK = 1 << 20
LONGEST_SKIP = 16 * CHUNK
"""A demuxer skips other tracks as it goes. A longer jump is to an index, and it comes back from that."""


class HashedFile(io.FileIO):
    """A file for FFmpeg to read. What it skips is read here, so that every byte is hashed once and in order.

    Errors end the reading as the file's end would, since FFmpeg cannot take an exception. There is then no hash.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(os.fspath(path))
        self._digest, self._hashed, self._failed = hashlib.sha256(), 0, False

    def read(self, size: int | None = -1, /) -> bytes:
        try:
            if 0 < (position := self.tell()) - self._hashed <= LONGEST_SKIP:
                self._catch_up(position)
            data = super().read(size)
        except OSError:
            self._failed = True
            return b""
        if position <= self._hashed < position + len(data):
            self._add(data[self._hashed - position :])
        return data

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        try:
            return super().seek(position, whence)
        except OSError:  # A damaged index can point anywhere.
            return -1

    def source_hash(self) -> SourceHash | None:
        try:
            self._catch_up(os.fstat(self.fileno()).st_size)
        except OSError:
            return None
        return None if self._failed else SourceHash(self._digest.hexdigest(), self._hashed)

    def _catch_up(self, end: int) -> None:
        super().seek(self._hashed)
        while self._hashed < end and (data := super().read(min(CHUNK, end - self._hashed))):
            self._add(data)
        super().seek(end)

    def _add(self, data: bytes) -> None:
        self._digest.update(data)
        self._hashed += len(data)


class HashedPictures:
    """A folder of pictures has the SHA-256 of the list of their own SHA-256s, in order and one to a line."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._hashes: dict[Path, SourceHash] = {}

    def read(self, path: Path) -> bytes:
        data = path.read_bytes()
        self._hashes[path] = SourceHash(hashlib.sha256(data).hexdigest(), len(data))
        return data

    def source_hash(self) -> SourceHash | None:
        try:
            for path in self._paths:
                if path not in self._hashes:
                    self.read(path)
        except OSError:
            return None
        listing = "".join(f"{self._hashes[path].sha256}\n" for path in self._paths)
        size = sum(each.size for each in self._hashes.values())
        return SourceHash(hashlib.sha256(listing.encode()).hexdigest(), size, len(self._paths))
