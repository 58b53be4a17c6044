"""Keep things on disk until they can be stored."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Generic, TypeVar

Item = TypeVar("Item")


class Spool(Generic[Item]):
    """Its file has no name, so not even a crash leaves crops behind."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None

    def add(self, item: Item) -> None:
        self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def drain(self) -> Iterator[Item]:
        file, self._file = self._file, None
        if file is None:
            return
        with file:
            size = file.tell()
            file.seek(0)
            while file.tell() < size:
                yield pickle.load(file)

    def discard(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
