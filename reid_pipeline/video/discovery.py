"""Find the cameras of a folder, and the recordings of a camera."""

import hashlib
import re
from collections import Counter
from pathlib import Path

from pydantic import ValidationError

from reid_pipeline.config_file import describe
from reid_pipeline.errors import ReidError
from reid_pipeline.records import Recording
from reid_pipeline.settings import Camera, Site
from reid_pipeline.video.container import is_video

# A file with one of these endings counts even if it is broken, so that the report names it.
_VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".dav"}
_VIDEO_SUFFIXES |= {".flv", ".wmv", ".asf", ".h264", ".264", ".h265", ".265", ".hevc"}
_OTHER_SUFFIXES = {".txt", ".jpg", ".jpeg", ".png", ".json", ".xml", ".yaml", ".yml", ".csv", ".html", ".pdf"}


def site_from_folder(folder: Path) -> Site:
    """Each video in the folder, and each subfolder that holds videos, is a camera."""
    if not folder.exists():
        raise ReidError(f"{folder} does not exist")
    entries = [folder] if folder.is_file() else _entries(folder)
    sources = [entry for entry in entries if _videos(entry)]
    if not sources:
        raise ReidError(f"no videos found in {folder}")
    names = [source.name if source.is_dir() else source.stem for source in sources]
    uses = Counter(name.casefold() for name in names)
    cameras = [
        {"id": name if uses[name.casefold()] == 1 else source.name, "source": source}
        for name, source in zip(names, sources, strict=True)
    ]
    try:
        return Site.model_validate({"cameras": cameras})
    except ValidationError as error:
        raise ReidError(f"{folder}: {describe(error)[1]}") from error


def find_recordings(site: Site) -> list[Recording]:
    return [recording for camera in site.cameras if not camera.is_live for recording in _recordings(camera, site)]


def _recordings(camera: Camera, site: Site) -> list[Recording]:
    source = Path(camera.source)
    if not source.exists():
        raise ReidError(f"camera '{camera.id}': {source} does not exist")
    paths = [source] if source.is_file() else _videos(source)
    if not paths:
        raise ReidError(f"camera '{camera.id}': no videos found in {source}")
    start = camera.start
    if start and len(paths) > 1:
        raise ReidError(f"camera '{camera.id}': 'start' is the time of one file, but {source} holds {len(paths)}")
    if start and not start.tzinfo:
        start = start.replace(tzinfo=site.timezone)
    return [
        Recording(camera.id, path, path.relative_to(source.parent).as_posix(), *_size_and_fingerprint(path), start)
        for path in paths
    ]


def _size_and_fingerprint(path: Path) -> tuple[int, str]:
    try:
        with path.open("rb") as file:
            file.seek(4096)  # Recorders rewrite the header when they finish a file.
            return path.stat().st_size, hashlib.sha256(file.read(65536)).hexdigest()[:32]
    except OSError:
        return 0, ""  # The reader reports the cause.


def _videos(path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    if path.is_dir():
        real = path.resolve()
        entries = [] if real in above else _entries(path)  # A link back up would never end.
        return [video for entry in entries for video in _videos(entry, (*above, real))]
    suffix = path.suffix.lower()
    if suffix in _OTHER_SUFFIXES or not path.is_file():
        return []
    return [path] if suffix in _VIDEO_SUFFIXES or is_video(path) else []


def _entries(folder: Path) -> list[Path]:
    try:
        visible = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    except OSError as error:
        raise ReidError(f"cannot read {folder}: {error.strerror}") from error
    return sorted(visible, key=_natural_order)


def _natural_order(path: Path) -> list[str | int]:
    """So that part2 comes before part10."""
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
