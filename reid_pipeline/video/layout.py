"""Tell the cameras of a folder from its subfolders and file names."""

from collections import Counter, defaultdict
from pathlib import Path

from pydantic import ValidationError

from reid_pipeline.config.settings import MAX_CAMERAS, Site
from reid_pipeline.config.yaml_file import describe
from reid_pipeline.core.errors import ReidError
from reid_pipeline.video.files import Footage, footage_in, natural_order, without_snapshots
from reid_pipeline.video.images import SEQUENCE_INFO
from reid_pipeline.video.name_stamps import TIME
from reid_pipeline.video.name_words import SMALL_STREAMS, is_kind
from reid_pipeline.video.named_file import NamedFile, grouped, take_turns
from reid_pipeline.video.names import Named, compared_files, named_files, read_names, telling_path
from reid_pipeline.video.tracks import unused_id, with_every_track


def site_from_folder(folder: Path) -> Site:
    """A camera is a subfolder, a channel that paths give, or a video whose name says nothing."""
    if not folder.exists():
        raise ReidError(f"{folder} does not exist")
    if not (found := footage_in(folder)):
        raise ReidError(f"no videos found in {folder}")
    cameras: list[tuple[str, Path, str | None, list[Footage]]] = []
    for source, footage in _by_source(folder, found).items():
        channels = _by_channel(
            source, footage, source == folder and folder.is_dir() and not (folder / SEQUENCE_INFO).is_file()
        )
        name = source.name if source.is_dir() else source.stem
        if source != folder and len(channels.keys() - {None}) <= 1:
            cameras.append((name, source, None, footage))
        else:
            prefix = "" if source == folder else f"{name} "
            cameras += [(prefix + each if each else name, source, each, own) for each, own in channels.items()]
    if len(cameras) > MAX_CAMERAS:
        raise ReidError(f"{folder} holds {len(cameras):,} cameras, more than the limit of {MAX_CAMERAS:,}")
    uses, taken, described, footage_of = Counter(name.casefold() for name, *_ in cameras), set[str](), [], {}
    for name, source, channel, footage in cameras:
        name = printable(source.name if uses[name.casefold()] > 1 and source.is_file() else name).strip() or "camera"
        footage_of[key := unused_id(name, taken)] = footage
        described.append({"id": key, "source": source, "channel": channel})
    try:
        return with_every_track(Site.model_validate({"cameras": described}), footage_of)
    except ValidationError as error:
        raise ReidError(f"{folder}: {describe(error)[1]}") from error


def named_footage(found: list[Footage], source: Path) -> dict[Footage, Named]:
    found = without_snapshots(found)
    return dict(zip(found, read_names(_paths(found), source), strict=True))


def printable(name: str) -> str:
    """Without the bytes of a file name that are not UTF-8."""
    return name.encode(errors="replace").decode()


def _paths(found: list[Footage]) -> list[Path]:
    return [telling_path(footage.first_file) for footage in found]


def _by_channel(source: Path, found: list[Footage], every_name_counts: bool) -> dict[str | None, list[Footage]]:
    channels = defaultdict(list)
    for footage, named in named_footage(found, source).items():
        if named.firm or not footage.absent or len(found) == 1:
            counts = named.firm or (every_name_counts and not (footage.images and footage.path == source))
            channels[named.channel if counts else None].append(footage)
    return channels or {None: found}


def _by_source(folder: Path, found: list[Footage]) -> dict[Path, list[Footage]]:
    """What the folder itself is the source of is told apart by channel."""
    if not folder.is_dir() or (folder / SEQUENCE_INFO).is_file():
        return {folder: found}
    sources: dict[Path, dict[Footage, NamedFile]] = defaultdict(dict)
    for footage, file in zip(found, named_files(_paths(found), folder), strict=True):
        parts = footage.path.relative_to(folder).parts
        is_file = len(parts) == 1 and not footage.images
        shared = not parts or (file.timing.start if is_file else TIME in file.rest.partition("/")[0])
        sources[folder if shared else folder / parts[0]][footage] = file
    single = [source for source, own in sources.items() if list(own) == [Footage(source)]]
    timed = {source: own for source, own in sources.items() if any(file.timing.start for file in own.values())}
    joined = {*_in_a_series(single, folder), *_of_one_kind(timed, folder), *_taking_turns(timed, folder)}
    merged: dict[Path, list[Footage]] = defaultdict(list)
    for source, own in sources.items():
        merged[folder if source in joined else source] += own
    return {source: sorted(own, key=lambda each: natural_order(each.path)) for source, own in merged.items()}


def _in_a_series(paths: list[Path], folder: Path) -> list[Path]:
    """Videos with no time whose names differ only in a running number or a date: out000.mp4, out001.mp4."""
    files = [file for file in compared_files(paths, folder) if file.is_one_of_many]
    series = grouped(files, lambda file: file.channel)
    return [file.path for own in series if len({file.path.stem for file in own}) > 1 for file in own]


def _of_one_kind(timed: dict[Path, dict[Footage, NamedFile]], folder: Path) -> list[Path]:
    """Subfolders such as Normal and Event, among which a recorder divides the files of the same cameras."""
    has_small = any(source.name.lower() in SMALL_STREAMS for source in timed)
    kinds = [
        source
        for source, own in timed.items()
        if source == folder
        or is_kind(source.name, any(file.names_a_side for file in own.values()))
        or (has_small and source.name.lower() == "main")
    ]
    return kinds if len(kinds) > 1 else []


def _taking_turns(timed: dict[Path, dict[Footage, NamedFile]], folder: Path) -> list[Path]:
    """Subfolders between which one series of files goes on without a break, whatever they are called."""
    channels: dict[str, dict[Path, list[NamedFile]]] = defaultdict(lambda: defaultdict(list))
    for source, own in timed.items() if len(timed) > 1 else ():
        for file in compared_files(_paths(list(own)), source):
            if file.timing.start and file.name and (channel := file.channel):
                channels[channel][source].append(file)
    return [source for each in channels.values() if take_turns(list(each.values())) for source in each]
