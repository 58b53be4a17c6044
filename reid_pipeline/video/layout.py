"""Tell the cameras of a folder from its subfolders and file names."""

from collections import Counter
from pathlib import Path

from pydantic import ValidationError

from reid_pipeline.config_file import describe
from reid_pipeline.errors import ReidError
from reid_pipeline.settings import MAX_CAMERAS, Site
from reid_pipeline.video.files import Footage, footage_in, without_snapshots
from reid_pipeline.video.images import SEQUENCE_INFO
from reid_pipeline.video.names import Named, is_date_folder, read_name


def site_from_folder(folder: Path) -> Site:
    """A camera is a subfolder, a channel that file names give, or a video whose name says nothing."""
    if not folder.exists():
        raise ReidError(f"{folder} does not exist")
    found: dict[Path, list[Footage]] = {}
    for footage in footage_in(folder):
        found.setdefault(_source(folder, footage), []).append(footage)
    if not found:
        raise ReidError(f"no videos found in {folder}")
    cameras: list[tuple[str, Path, str | None]] = []
    for source, footages in found.items():
        channels = dict.fromkeys(name_of(footage).channel for footage in without_snapshots(footages))
        name = source.name if source.is_dir() else source.stem
        if source != folder and len(channels.keys() - {None}) <= 1:
            cameras.append((name, source, None))
        else:
            prefix = "" if source == folder else f"{name} "
            cameras += [(prefix + channel if channel else name, source, channel) for channel in channels]
    if len(cameras) > MAX_CAMERAS:
        raise ReidError(f"{folder} holds {len(cameras):,} cameras, more than the limit of {MAX_CAMERAS:,}")
    uses, taken, described = Counter(name.casefold() for name, *_ in cameras), Counter[str](), []
    for name, source, channel in cameras:
        name = printable(source.name if uses[name.casefold()] > 1 and source.is_file() else name).strip() or "camera"
        taken[name.casefold()] += 1
        unique = name if taken[name.casefold()] == 1 else f"{name} ({taken[name.casefold()]})"
        described.append({"id": unique, "source": source, "channel": channel})
    try:
        return Site.model_validate({"cameras": described})
    except ValidationError as error:
        raise ReidError(f"{folder}: {describe(error)[1]}") from error


def name_of(footage: Footage, pattern: str | None = None) -> Named:
    if footage.images and (named := read_name(footage.images[0], pattern)).start:
        return named
    return read_name(footage.path, pattern)


def printable(name: str) -> str:
    """Without the bytes of a file name that are not UTF-8."""
    return name.encode(errors="replace").decode()


def _source(folder: Path, footage: Footage) -> Path:
    parts = footage.path.relative_to(folder).parts
    if not parts or (folder / SEQUENCE_INFO).is_file():
        return folder
    if not (start := name_of(footage).start):
        return folder / parts[0]
    # Recorders sort by date and hour, so such a folder is no camera. `folder` may itself lie within their tree.
    dated = [is_date_folder(part, start) for part in parts[:-1]]
    within_tree = not any(dated) and not footage.images and not read_name(Path("/", parts[-1])).start
    return folder if any(dated[:1]) or within_tree or (len(parts) == 1 and not footage.images) else folder / parts[0]
