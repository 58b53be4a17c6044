"""What the paths of a recorder's files say: when each begins, and which camera it is from."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from reid_pipeline.core.image_files import IMAGE_SUFFIXES
from reid_pipeline.video.channels import keep_what_names_cameras
from reid_pipeline.video.name_stamps import TIME
from reid_pipeline.video.name_times import read_times
from reid_pipeline.video.name_words import numbers_camera, words_of
from reid_pipeline.video.named_file import NamedFile


@dataclass(frozen=True)
class Named:
    start: datetime | None = None
    """Good for comparing the files of one recorder. `clocks_of` says whether it is a clock."""
    channel: str | None = None
    """Tells the cameras of one source apart."""
    firm: bool = False
    """Whether another `channel` surely means another camera. Files with no time may be called anything."""
    lesser_copy: bool = False
    """Whether it is from the small second stream."""
    rest: str = ""
    """Its path from the source down, without times."""
    stem: str = ""


def telling_path(path: Path) -> Path:
    """Pictures whose names hold no time are known by their folder."""
    return path.parent if path.suffix.lower() in IMAGE_SUFFIXES and not read_times([path])[0].is_own else path


def named_files(paths: Sequence[Path], source: Path) -> list[NamedFile]:
    files, depth = [], len(source.parts)
    for path, timing in zip(paths, read_times(paths), strict=True):
        below = max(len(path.parts) - depth, 1)
        files.append(NamedFile(path, "/".join(timing.rest.split("/")[-below:]), timing))
    return files


def compared_files(paths: Sequence[Path], source: Path) -> list[NamedFile]:
    files = named_files(paths, source)
    keep_what_names_cameras(files, source.name)
    return files


def read_names(paths: Sequence[Path], source: Path) -> list[Named]:
    """Of all the files in a source, since each is understood by comparing it with the others."""
    return [
        Named(file.timing.start, file.channel, _is_firm(file), file.lesser_copy, file.rest, file.path.stem)
        for file in compared_files(paths, source)
    ]


def _is_firm(file: NamedFile) -> bool:
    if file.timing.start:
        return True
    in_folder = TIME in file.rest and any(not token.in_name for token in file.kept)
    return in_folder or (file.is_one_of_many and any(map(numbers_camera, file.kept)))


def channels_meant(names: Sequence[Named], asked: Collection[str | None]) -> list[str | None]:
    """Which of the channels that cameras ask for each file has.

    A channel can get shorter as files are added: REC_F becomes F once there is an EVT_F. The longer one still holds.
    """
    longer = defaultdict(list)
    for channel in filter(None, set(asked) - {named.channel for named in names}):
        if words := words_of(channel):
            longer[max(reversed(words), key=len)].append((channel, words))
    meant = [_longer_channel(named, longer) if longer else None for named in names]
    stand_ins = defaultdict(set)
    for named, long in zip(names, meant, strict=True):
        if long and named.channel:
            stand_ins[named.channel].add(long)
    known = {short: each.pop() for short, each in stand_ins.items() if len(each) == 1}
    known |= {channel: channel for channel in asked if channel}
    return [channel or known.get(named.channel or "") for named, channel in zip(names, meant, strict=True)]


def _longer_channel(named: Named, longer: dict[str, list[tuple[str, list[str]]]]) -> str | None:
    short, plain, whole = "".join(words_of(named.channel or "")), words_of(named.rest), words_of(named.stem)
    for word in dict.fromkeys(plain + whole):
        for channel, words in longer.get(word, ()):
            holds_time = sum(map(str.isdigit, channel)) >= 6
            if _in_order(short, "".join(words)) and (
                _in_order(words, plain) or (holds_time and _in_order(words, whole))
            ):
                return channel
    return None


def _in_order(some: Iterable[str], among: Iterable[str]) -> bool:
    remaining = iter(among)
    return all(each in remaining for each in some)
