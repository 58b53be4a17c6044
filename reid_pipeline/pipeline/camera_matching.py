"""Which of a run's cameras and recordings a cameras file means, though names and places may have changed."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path

from reid_pipeline.config.settings import Camera
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Recording
from reid_pipeline.gallery.recordings import RecordingRow
from reid_pipeline.pipeline.known_files import view_of


def files_of_rows(
    rows: Sequence[RecordingRow], found: Sequence[Recording], old: Mapping[str, Camera], new: Mapping[str, Camera]
) -> dict[int, Recording]:
    """For each row whose footage was found, that file."""

    def may_be(row: RecordingRow, file: Recording) -> bool:
        (track, crop), view = view_of(old[row.camera]), view_of(new[file.camera])
        same_view = view == (track, crop) or (view[0] == track and crop is None)
        return file.size >= row.size and (same_view or file.camera == row.camera)

    clues: tuple[Callable[[str, int], Hashable], ...] = (
        lambda path, size: path,
        lambda path, size: (Path(path).parts[-2:], size),
        lambda path, size: Path(path).name,
        lambda path, size: size,
    )
    matched: dict[int, Recording] = {}
    for clue in clues:
        taken, files = set(matched.values()), defaultdict(list)
        for file in found:
            if file.fingerprint and file not in taken:
                files[file.fingerprint, clue(file.path_text, file.size)].append(file)
        for row in rows:
            alike = [] if row.id in matched else files[row.fingerprint, clue(row.path, row.size)]
            view = view_of(old[row.camera])
            if fitting := [file for file in alike if may_be(row, file)]:
                matched[row.id] = max(fitting, key=lambda f: (view_of(new[f.camera]) == view, f.camera == row.camera))
                alike.remove(matched[row.id])
    return matched


def new_ids(
    rows: Sequence[RecordingRow], files: Mapping[int, Recording], old: Mapping[str, Camera], new: Mapping[str, Camera]
) -> dict[str, str]:
    """For each of the run's cameras that the file lists, its id there. Footage decides, then sources, then ids."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.id in files:
            votes[row.camera][files[row.id].camera] += 1
    ids = {camera: camera if camera in own else own.most_common(1)[0][0] for camera, own in votes.items()}
    clues: tuple[Callable[[Camera], Hashable], ...] = (
        lambda camera: (real_source(camera), camera.channel, view_of(camera)),
        lambda camera: camera.id,
        lambda camera: (Path(camera.source).name, camera.channel, view_of(camera)),
    )
    for clue in clues:
        taken, pairs = set(ids.values()), defaultdict[Hashable, tuple[list[str], list[str]]](lambda: ([], []))
        for side, (cameras, settled) in enumerate(((old, ids), (new, taken))):
            for camera in cameras.values():
                if camera.id not in settled:
                    pairs[clue(camera)][side].append(camera.id)
        ids |= {before[0]: after[0] for before, after in pairs.values() if len(before) == len(after) == 1}
    unlisted = {camera.casefold(): camera for camera in old.keys() - ids.keys()}
    for key in new:
        if other := unlisted.get(key.casefold()):
            raise ReidError(f"the run has another camera called '{other}', at {old[other].source}: rename one of them")
    return ids


def real_source(camera: Camera) -> str:
    return str(camera.source) if camera.is_live else os.path.realpath(camera.source)
