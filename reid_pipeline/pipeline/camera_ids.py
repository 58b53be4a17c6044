"""Keep the cameras that an earlier run found in a folder.

Cameras come from the folder's layout, so a second channel in `nvr/` would turn the camera `nvr` into `nvr ch1`.
Each stored file must stay with its camera, or its people would be there twice.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from reid_pipeline.config.settings import Camera, Site
from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery.analysed_files import analysed_files
from reid_pipeline.gallery.store import Store
from reid_pipeline.video.discovery import EVERY_CHANNEL, footage_of_cameras
from reid_pipeline.video.files import Footage
from reid_pipeline.video.name_words import STATES, words_of
from reid_pipeline.video.names import read_names
from reid_pipeline.video.tracks import unused_id


def with_earlier_ids(site: Site, store: Store, sources: Mapping[str, str]) -> Site:
    """`sources` holds the real path of each camera that the gallery has from this folder."""
    sources = _with_renamed_files(site, store, sources)
    earlier = [camera for camera in store.site.cameras if camera.id in sources]
    if {(each.id, sources[each.id], each.channel) for each in earlier} == {
        (each.id, os.path.realpath(each.source), each.channel) for each in site.cameras
    }:
        return site
    stored = defaultdict(list)
    for key, path, _ in analysed_files(store):
        stored[key].append(Path(path))
    owners = _owners(site)
    heirs = {camera.id: _heirs(camera, stored[camera.id], sources[camera.id], site, owners) for camera in earlier}
    claims = Counter(key for keys in heirs.values() for key in keys)
    now, at_source = {camera.id: camera for camera in site.cameras}, Counter(sources.values())
    renamed, kept, replaced = {}, [], set()
    for camera in earlier:
        own = [now[key] for key in heirs[camera.id]]
        if len(own) == claims[own[0].id if own else ""] == 1 and os.path.realpath(own[0].source) == sources[camera.id]:
            renamed[own[0].id] = camera.id
        elif own or claims.keys() == now.keys():  # Beside a new camera, one that is gone may only have a new name.
            whole = len(own) > 1 and not camera.channel and at_source[sources[camera.id]] == 1
            channel = EVERY_CHANNEL if whole else camera.channel
            kept.append(Camera(id=camera.id, source=camera.source, channel=channel, track=camera.track))
            replaced |= {each.id for each in own if _would_share_files(each, kept[-1])}
    taken = {key.casefold() for key in (*renamed.values(), *(camera.id for camera in kept))}
    cameras = kept + [
        camera.model_copy(update={"id": renamed.get(key) or unused_id(key, taken)})
        for key, camera in now.items()
        if key not in replaced
    ]
    site = site.model_copy(update={"cameras": cameras})
    return _without_emptied(site, earlier, stored, store) if kept else site


def _with_renamed_files(site: Site, store: Store, sources: Mapping[str, str]) -> Mapping[str, str]:
    """A camera that is one video follows it to a new name, as from x_open.ts to x.ts. The gallery takes note."""
    gone = {key: Path(source) for key, source in sources.items() if not os.path.lexists(source)}
    new = {os.path.realpath(camera.source) for camera in site.cameras} - set(sources.values()) if gone else set()
    by_mark = defaultdict(set)
    for path in filter(Path.is_file, map(Path, new)):
        by_mark[_plain_name(path)].add(path)
        by_mark[Footage(path).size_and_fingerprint()[1]].add(path)
    moved = dict[str, str]()
    for key, old, fingerprint in analysed_files(store) if by_mark else ():
        if key in gone and Path(os.path.realpath(old)) == gone[key]:
            paths = by_mark[fingerprint] or by_mark[_plain_name(gone[key])]
            if len(paths) == 1:
                moved[key] = str(paths.pop())
    if moved:
        inputs = store.fact("inputs")
        store.set_fact("inputs", {name: own | moved if own == sources else own for name, own in inputs.items()})
    return {**sources, **moved}


def _plain_name(path: Path) -> str:
    return " ".join(word for word in words_of(path.stem) if word not in STATES)


def _owners(site: Site) -> dict[tuple[Path, int], str]:
    tracks = {camera.id: camera.track or 1 for camera in site.cameras}
    return {(each.path, tracks[key]): key for key, found in footage_of_cameras(site).items() for each in found}


def _heirs(camera: Camera, paths: list[Path], source: str, site: Site, owners: dict[tuple[Path, int], str]) -> set[str]:
    """The cameras that have its files now or, if those are all gone, that would have them."""
    if keys := {owners[each] for path in paths if (each := (path, camera.track or 1)) in owners}:
        return keys
    beside = [each for each in site.cameras if (each.track or 1) == (camera.track or 1)]
    beside = [each for each in beside if each.source in (camera.source, Path(source))]
    channels = {camera.channel, *(named.channel for named in read_names(paths, Path(camera.source)))}
    alike = [each for each in beside if each.channel in channels] or [each for each in beside if not each.channel]
    return {each.id for each in alike[:1]}


def _would_share_files(new: Camera, kept: Camera) -> bool:
    if new.source == kept.source:
        return kept.channel in (EVERY_CHANNEL, new.channel)
    return Path(new.source).is_relative_to(kept.source)


def _without_emptied(site: Site, earlier: list[Camera], stored: dict[str, list[Path]], store: Store) -> Site:
    """Without the new cameras whose files the earlier ones took back."""
    owners = _owners(site)
    for camera in earlier:
        for path in stored[camera.id]:
            if (key := owners.get((path, camera.track or 1), camera.id)) != camera.id:
                raise ReidError(
                    f"{store.folder} has {path} as part of the camera '{camera.id}', "
                    f"and its name now makes it part of '{key}': choose another --out"
                )
    wanted = {*owners.values(), *(camera.id for camera in earlier)}
    return site.model_copy(update={"cameras": [camera for camera in site.cameras if camera.id in wanted]})
