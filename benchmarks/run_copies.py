"""Try things out on a run without changing it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_pipeline.gallery.store import Store, open_store


@contextmanager
def open_copy(run: Path) -> Iterator[Store]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_store(shutil.copytree(run, Path(scratch) / "run"), write=True) as store,
    ):
        yield store
