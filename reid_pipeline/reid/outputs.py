"""Files that a command is asked to write: checked before the work starts, and never left half written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_pipeline.core.errors import ReidError, first_line
from reid_pipeline.runtime.weights import appearing_whole


@contextmanager
def new_file(path: Path, suffixes: tuple[str, ...], overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` on success."""
    if path.suffix not in suffixes:
        raise ReidError(f"the name of {path} should end in {' or '.join(suffixes)}")
    try:
        if path.is_dir():
            raise ReidError(f"{path} is a folder")
        if path.exists() and not overwrite:
            raise ReidError(f"{path} already exists: choose another name, or pass --overwrite")
        with appearing_whole(path) as draft:
            yield draft
    except OSError as error:
        raise ReidError(f"cannot write {path}: {first_line(error)}") from error
