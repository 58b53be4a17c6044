"""Fetch weights, once, into the cache folder."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import platformdirs

from reid_pipeline.core.errors import ReidError, first_line
from reid_pipeline.runtime.isolated import call_isolated

DOWNLOAD_TIMEOUT_S = 20


class DownloadError(ReidError):
    """The source could not be reached, or refused."""


def cache_folder() -> Path:
    return Path(os.environ.get("REID_PIPELINE_CACHE") or platformdirs.user_cache_dir("reid-pipeline"))


@contextmanager
def appearing_whole(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` on success, so that no reader sees half of it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if not target.is_dir():  # A folder here means that another process finished the same work first.
            draft.replace(target)


def file_sha256(path: Path) -> str:
    return _checksum(path, "sha256")


def _checksum(path: Path, algorithm: str) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest()
    except OSError as error:
        raise ReidError(f"cannot read {path}: {error.strerror}") from error


def _download_path(url: str) -> Path:
    return cache_folder() / "downloads" / hashlib.sha256(url.encode()).hexdigest()[:12] / url.rsplit("/", 1)[-1]


def cached_download(url: str) -> Path | None:
    path = _download_path(url)
    return path if path.exists() else None


def download(url: str, checksum: str | None, path: Path | None = None) -> Path:
    """The file at `url`, kept at `path` or in the cache. One whose SHA-256 or SHA-384 differs is never kept."""
    if (path := path or _download_path(url)).exists():
        return path
    import http.client
    import urllib.request

    with appearing_whole(path) as draft:
        try:
            with urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_S) as response, draft.open("wb") as file:
                shutil.copyfileobj(response, file)
                if response.length:
                    raise http.client.IncompleteRead(b"", response.length)
        except (OSError, http.client.HTTPException) as error:
            raise DownloadError(f"cannot download {url}: {first_line(error)}") from error
        if checksum and (found := _checksum(draft, f"sha{4 * len(checksum)}")) != checksum:
            raise DownloadError(f"{url} has the checksum {found}, not the expected {checksum}")
    return path


def hub_file(repo: str, filename: str) -> Path:
    """A file of a Hugging Face repository. The hub is asked only if the file is not cached."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # A name that is not valid is refused below.
        if isinstance(cached := try_to_load_from_cache(repo, filename), str):
            return Path(cached)
    return call_isolated(partial(_from_hub, repo, filename))  # There, the client's telemetry is off.


def _from_hub(repo: str, filename: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repo, filename))
    except Exception as error:  # The hub's client raises its own and its HTTP library's errors.
        raise DownloadError(f"cannot download {filename} of {repo} from Hugging Face: {first_line(error)}") from error


def remembered(key: str, describe: Callable[[], str]) -> str:
    """Text about a network, cached because finding it out means loading the network."""
    path = cache_folder() / "facts" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    if not path.exists():
        text = call_isolated(describe)
        with appearing_whole(path) as draft:
            draft.write_text(text, encoding="utf-8")
    return path.read_text(encoding="utf-8")
