"""Fetch weights, once, into the cache folder."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from reid_pipeline.errors import ReidError, first_line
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
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ReidError(f"cannot read {path}: {error.strerror}") from error


def _download_path(url: str) -> Path:
    return cache_folder() / "downloads" / hashlib.sha256(url.encode()).hexdigest()[:12] / url.rsplit("/", 1)[-1]


def cached_download(url: str) -> Path | None:
    path = _download_path(url)
    return path if path.exists() else None


def download(url: str, sha256: str | None) -> Path:
    """The file at `url`. One whose checksum differs is never kept."""
    if cached := cached_download(url):
        return cached
    import http.client
    import urllib.request

    path = _download_path(url)
    with appearing_whole(path) as draft:
        try:
            with urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_S) as response, draft.open("wb") as file:
                shutil.copyfileobj(response, file)
                if response.length:
                    raise http.client.IncompleteRead(b"", response.length)
        except (OSError, http.client.HTTPException) as error:
            raise DownloadError(f"cannot download {url}: {first_line(error)}") from error
        if sha256 and (found := file_sha256(draft)) != sha256:
            raise DownloadError(f"{url} has the checksum {found}, not the expected {sha256}")
    return path


def hub_file(repo: str, filename: str) -> Path:
    """A file of a Hugging Face repository. The hub is asked only if the file is not cached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repo, filename)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repo, filename))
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
