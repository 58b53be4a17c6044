"""Bring a run in line with a cameras file, as far as that needs no video."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

from reid_pipeline.config.settings import Analysis, Camera, Site
from reid_pipeline.core.clock_sources import ClockSource, lacks_zone
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.image_files import IMAGE_SUFFIXES
from reid_pipeline.core.records import SEAM_S, Recording
from reid_pipeline.gallery.observations import read_recordings
from reid_pipeline.gallery.recordings import CLOCK_ERROR, RecordingRow, read_rows, rename_rows, start_text, update_row
from reid_pipeline.gallery.store import Store
from reid_pipeline.pipeline.camera_matching import files_of_rows, new_ids, real_source
from reid_pipeline.pipeline.needs_video import changed_reading, left_to_do, run_command
from reid_pipeline.pipeline.output_folder import CLOCK_SETTINGS, adopt_cameras_file
from reid_pipeline.video.clocks import Clock, clocks_of
from reid_pipeline.video.discovery import find_recordings
from reid_pipeline.video.files import footage_in, natural_order

log = logging.getLogger(__name__)


def apply_site(store: Store, site: Site, cameras_file: Path) -> list[str]:
    """Gives a message, with its command, for whatever is left to do. It commits nothing."""
    earlier, rows = store.site, read_rows(store)
    site = site.model_copy(update={"timezone": site.timezone or earlier.timezone})
    old, new = ({camera.id: camera for camera in each.cameras} for each in (earlier, site))
    found = _footage_at_hand(site)
    files = files_of_rows(rows, found, old, new)
    ids = new_ids(rows, files, old, new)
    # Where cameras become one, it is compared with the one that had its id.
    former = {ids[key]: old[key] for key in sorted(ids, key=lambda key: ids[key] == key)}
    for row in rows:
        if row.id in files:  # A camera that was split in two.
            former.setdefault(files[row.id].camera, old[row.camera])

    needs = [f"the new camera '{key}'" for key in new if key not in former]
    listed = [_applicable(former[key], camera, needs) for key, camera in new.items() if key in former]
    needs += _other_footage(listed, former, found, files)
    if not listed:
        raise ReidError(
            f"{store.folder} has no camera '{min(new)}', nor any other that {cameras_file.name} lists, by id or by "
            f"source. To add them:\n  {run_command(store, cameras_file, site.analysis, store.folder)} --add"
        )
    _rename_in_site(store, earlier, ids)
    routes = [route for route in site.routes if former.keys() >= set(route.between)]
    store.set_site(site.model_copy(update={"cameras": listed, "routes": routes, "analysis": earlier.analysis}))
    cameras = {camera.id: camera for camera in store.site.cameras}
    _move_rows(store, rows, files, {key: (old[key], cameras[ids[key]]) for key in ids})

    rows_of, retimed = defaultdict(list), set()
    for row in read_rows(store):
        if row.path and row.fingerprint:
            rows_of[row.camera].append(row)
    for key, own in rows_of.items():
        before, camera = former.get(key) or old[key], cameras[key]
        changed = _clock_settings(before, earlier) != _clock_settings(camera, site)
        _set_clocks(store, camera, site, own, files, changed)
        retimed |= {row.id for row in own if not row.start}
        if earlier.analysis.limited_by_clock and (changed or before.clock_offset_s != camera.clock_offset_s):
            needs.append(f"the part of camera '{key}' that lies between --from and --until by its new clock")

    _warn_of_overlaps(store, retimed)
    adopt_cameras_file(store, cameras_file, listed, ids)
    for key in (key for key in ids if ids[key] != key):
        log.info("The camera '%s' is now '%s'.", key, ids[key])
    if unlisted := sorted(old.keys() - ids.keys()):
        log.info("%s does not list these cameras, which stay in the run: %s.", cameras_file.name, ", ".join(unlisted))
    if site.watch:
        log.info("The watch list is used only while `run` watches live cameras.")
    return left_to_do(store, cameras_file, site.analysis, needs)


def _footage_at_hand(site: Site) -> list[Recording]:
    has_footage = cache(lambda source: source.exists() and bool(footage_in(source)))
    if not (cameras := [camera for camera in site.cameras if not camera.is_live and has_footage(camera.source)]):
        return []
    return find_recordings(site.model_copy(update={"cameras": cameras, "analysis": Analysis()}))


def _applicable(old: Camera, new: Camera, needs: list[str]) -> Camera:
    """Stored boxes and offsets stay true only under the settings that they were made with."""
    kept = {name: getattr(old, name) for name in changed_reading(old, new)}
    if kept:
        needs.append(f"{', '.join(kept)} of camera '{new.id}'")
    if not old.is_live and not new.is_live and Path(old.source).exists() and not Path(new.source).exists():
        log.warning("Camera '%s': %s does not exist, so the run keeps using %s.", new.id, new.source, old.source)
        kept["source"] = old.source
    return new.model_copy(update=kept)


def _other_footage(
    cameras: Sequence[Camera], former: Mapping[str, Camera], found: Sequence[Recording], files: Mapping[int, Recording]
) -> list[str]:
    stored = {(each.camera, each.fingerprint) for each in files.values()}
    with_more = {each.camera for each in found if (each.camera, each.fingerprint) not in stored}
    return [
        f"the files of camera '{new.id}' that the run does not hold"
        for new in cameras
        if new.id in with_more
        and (real_source(new), new.channel) != (real_source(former[new.id]), former[new.id].channel)
    ]


def _rename_in_site(store: Store, site: Site, ids: Mapping[str, str]) -> None:
    values = site.model_dump(mode="json")
    for camera in values["cameras"]:
        camera["id"] = ids.get(camera["id"], camera["id"])
    for route in values["routes"]:
        route["between"] = [ids.get(key, key) for key in route["between"]]
    values["cameras"] = list({camera["id"]: camera for camera in values["cameras"]}.values())
    routes = {frozenset(route["between"]): route for route in values["routes"]}
    store.set_fact("site", values | {"routes": [route for pair, route in routes.items() if len(pair) == 2]})


def _move_rows(
    store: Store,
    rows: Sequence[RecordingRow],
    files: Mapping[int, Recording],
    cameras: Mapping[str, tuple[Camera, Camera]],
) -> None:
    """Give each recording its camera and its path. `cameras` holds each camera as it was, and as it is now."""
    wanted = {}
    for row in rows:
        if file := files.get(row.id):
            wanted[row.id], path = (file.camera, file.name), file.path_text
        elif row.camera in cameras:
            old, new = cameras[row.camera]
            wanted[row.id], path = (new.id, row.name), _moved(row.path, old, new)
        else:
            continue
        if path != row.path:
            update_row(store, row.id, path=path)
    rename_rows(store, rows, wanted)


def _moved(path: str, old: Camera, new: Camera) -> str:
    """Where a file that was not found would lie in the camera's new source."""
    if old.is_live or new.is_live or not Path(path).is_relative_to(old.source) or Path(path).exists():
        return path
    moved = new.source / Path(path).relative_to(old.source)
    return path if os.path.lexists(moved) else str(moved)


def _clock_settings(camera: Camera, site: Site) -> list[object]:
    return [camera.timezone or site.timezone, *(getattr(camera, name) for name in CLOCK_SETTINGS)]


def _set_clocks(
    store: Store,
    camera: Camera,
    site: Site,
    rows: Sequence[RecordingRow],
    files: Mapping[int, Recording],
    changed: bool,
) -> None:
    clocks = {
        row.id: Clock(files[row.id].start, files[row.id].clock, files[row.id].clock_doubt)
        for row in rows
        if row.id in files
    }
    absent = [row for row in rows if row.id not in files]
    if camera.clock.startswith("metadata"):
        if changed and any(row.clock not in (ClockSource.METADATA, ClockSource.METADATA_END) for row in absent):
            raise ReidError(
                f"camera '{camera.id}': 'clock: {camera.clock}' is read from the files, and {absent[0].path} is not "
                "there: bring it back, or use 'start' or 'name_pattern'"
            )
    elif absent and (changed or any(not row.start or lacks_zone(row.clock) for row in absent)):
        if camera.continuous and (store.site.analysis.since or store.site.analysis.until):
            raise ReidError(f"camera '{camera.id}': in a run of part of the footage, 'continuous' needs all the files")
        # A lone `start` is that of the file which is there now.
        if camera.continuous or not (camera.start and clocks):
            from_paths = _clocks_from_paths(camera, site, rows)
            clocks = from_paths if camera.continuous else from_paths | clocks
    for row in rows:
        if clock := clocks.get(row.id):
            error_s = store.fact(f"{CLOCK_ERROR} {row.id}", 0)
            update_row(
                store, row.id, start=start_text(clock.start, error_s), clock=clock.source, clock_doubt=clock.doubt
            )


def _warn_of_overlaps(store: Store, ids: set[int]) -> None:
    """Of these recordings, which had no clock when they were analysed, and so were not compared."""
    whole = [each for each in read_recordings(store, ids) if not each.repeated]
    timed = sorted((each.camera, each.start.timestamp(), each.duration_s, each.name) for each in whole if each.start)
    for (camera, start_s, length_s, name), (next_camera, next_s, _, next_name) in pairwise(timed):
        if camera == next_camera and start_s + length_s - next_s > SEAM_S:
            advice = "If those clocks are right, a run of this cameras file with another --out counts each moment once."
            log.warning("By their new clocks %s and %s overlap, and both were analysed. %s", name, next_name, advice)
            return


def _clocks_from_paths(camera: Camera, site: Site, rows: Sequence[RecordingRow]) -> dict[int, Clock]:
    def path_of(row: RecordingRow) -> Path:
        """A folder of pictures is named after its first."""
        path, name = Path(row.path), Path(row.name)
        return path / name.name if name.suffix.lower() in IMAGE_SUFFIXES else path

    rows = sorted(rows, key=lambda row: natural_order(path_of(row)))
    lengths_s = [row.duration_s if row.finished else None for row in rows]
    clocks = clocks_of(camera, list(map(path_of, rows)), camera.timezone or site.timezone, lengths_s)
    return {row.id: clock for row, clock in zip(rows, clocks, strict=True)}
