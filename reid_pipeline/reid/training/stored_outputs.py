"""Run a network over all training pictures once, and keep what it says, so that a stopped run loses little."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from rich.console import Console
from rich.progress import Progress

from reid_pipeline.reid.datasets.samples import Sample, read_crop
from reid_pipeline.runtime.weights import appearing_whole

PICTURES_PER_FILE = 2048
_MADE_UP_CHECKED_EVERY = 64


class StoredOutputs:
    def __init__(self, folder: Path, console: Console) -> None:
        self._folder = folder
        self._console = console

    def of(
        self, samples: Sequence[Sample], work_out: Callable[[Sequence[Sample]], np.ndarray], key: str, title: str
    ) -> np.ndarray:
        """A row for each sample. `key` must change whenever `work_out` would answer differently."""
        self._folder.mkdir(parents=True, exist_ok=True)
        parts = []
        with Progress(console=self._console, transient=True, disable=not self._console.is_terminal) as progress:
            for start in progress.track(range(0, len(samples), PICTURES_PER_FILE), description=title):
                some = samples[start : start + PICTURES_PER_FILE]
                shown = [key, *((each.site, each.person, each.camera, _name(each)) for each in some)]
                path = self._folder / f"{hashlib.sha256(repr(shown).encode()).hexdigest()[:24]}.npy"
                with FileLock(path.with_suffix(".lock")):  # Under torchrun, every process asks for the same files.
                    record, digest = path.with_suffix(".pictures"), _pictures_digest(some)
                    if record.exists() and record.read_text() != digest:
                        path.unlink(missing_ok=True)
                    record.write_text(digest)
                    if not path.exists():
                        outputs = work_out(some)
                        with appearing_whole(path) as draft:
                            np.save(draft, outputs)
                parts.append(np.load(path))
        return np.concatenate(parts)


def _pictures_digest(samples: Sequence[Sample]) -> str:
    """Tells apart pictures with the same names and labels, as after a change of data set or seed, and reads few."""
    crops = [each.crops[0] for each in samples]
    digest = hashlib.sha256(repr([each.stat().st_size for each in crops if isinstance(each, Path)]).encode())
    for crop in [each for each in crops if not isinstance(each, Path)][::_MADE_UP_CHECKED_EVERY]:
        digest.update(read_crop(crop).tobytes())
    return digest.hexdigest()


def _name(sample: Sample) -> str:
    return sample.crops[0].name if isinstance(sample.crops[0], Path) else ""
