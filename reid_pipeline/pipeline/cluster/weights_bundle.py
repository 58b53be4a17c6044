"""The driver's weights, as they travel to a node's cache."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.weights import appearing_whole, cache_folder, file_sha256, hub_file


@dataclass(frozen=True)
class WeightsBundle:
    source: Path
    """A file or a folder, on the driver."""
    checksums: dict[str, str]
    """By the name of each file."""
    is_folder: bool

    @classmethod
    def of(cls, source: str | Path) -> Self:
        """A file, a folder, or a Hugging Face repository that has been downloaded."""
        path = Path(source) if Path(source).exists() else hub_file(str(source), "config.json").parent
        files = sorted(each for each in path.iterdir() if each.is_file()) if path.is_dir() else [path]
        return cls(path, {each.name: file_sha256(each) for each in files}, path.is_dir())

    def read(self) -> dict[str, bytes]:
        return {name: (self.source / name if self.is_folder else self.source).read_bytes() for name in self.checksums}

    @property
    def delivered(self) -> Path:
        """Where it is on this node, once it has arrived."""
        return self._folder if self.is_folder else self._folder / self.source.name

    def unpack(self, contents: dict[str, bytes]) -> None:
        with appearing_whole(self._folder) as draft:
            draft.mkdir()
            for name, data in contents.items():
                if hashlib.sha256(data).hexdigest() != self.checksums[name]:
                    raise ReidError(f"{self.source} has changed since the run began")
                (draft / name).write_bytes(data)

    @property
    def _folder(self) -> Path:
        return cache_folder() / "received" / hashlib.sha256(repr(self.checksums).encode()).hexdigest()[:24]
