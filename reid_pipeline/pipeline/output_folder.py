"""Which folder a run goes to, and whether it may carry on with what is there."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count, takewhile
from pathlib import Path

from reid_pipeline.config.settings import Camera, Site
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import ModelRecord
from reid_pipeline.gallery.recordings import cameras_with_frames
from reid_pipeline.gallery.store import DATABASE, Store, open_store
from reid_pipeline.pipeline.camera_ids import with_earlier_ids
from reid_pipeline.pipeline.reembed import follow_bundled_weights
from reid_pipeline.reid.catalog import replaces

log = logging.getLogger(__name__)

RUNS_FOLDER = Path("runs")
# Tracklets made with different values of these must not share a gallery.
FIXED_SETTINGS = ("fps", "detector_size", "embed_frames", "precision", "since", "until")
# A camera's settings that shape its tracklets, and those that give its times.
READING_SETTINGS = ("fps", "aspect", "track", "rotate", "crop", "speed")
CLOCK_SETTINGS = ("start", "continuous", "clock", "name_pattern", "timezone")

Models = dict[str, ModelRecord]


@dataclass(frozen=True)
class OutputFolder:
    input: str
    """The folder or cameras file, as a full path."""
    title: str
    out: Path | None = None
    add: bool = False
    """Whether `out` may hold a run of another input."""

    def known_site(self, site: Site) -> Site:
        """With a folder's cameras named, timed and read as an earlier run of that folder has them."""
        if Path(self.input).is_dir():
            for folder in filter(_is_a_run, [self.out] if self.out else self._taken_folders()):
                with open_store(folder, create=True) as store:
                    if sources := store.fact("inputs", {}).get(self.input):
                        site = _renamed(site, store.fact("renamed cameras", {}).get(self.input, {}))
                        return _as_described(with_earlier_ids(site, store, sources), store.site)
        return site

    def own_embedder(self, site: Site, detector: ModelRecord) -> str | None:
        """For a run that names no embedder: that of the gallery that it carries on."""
        if not _is_a_run(folder := self._folder(site, {"detector": detector})):
            return None
        with open_store(folder, create=True) as store:
            if not store.fact("inputs") or self._objection(store, site, {"detector": detector}):
                return None
            name = store.site.analysis.embedder
        if name and Path(name).is_absolute() and not Path(name).exists():
            raise ReidError(f"the embedder of {folder} is no longer at {name}: say where it is with --embedder")
        if name:
            log.info("Using the embedder of %s: %s", folder, name)
        return name

    @contextmanager
    def open(self, site: Site, models: Models, device: str, progress: bool) -> Iterator[Store]:
        if self.add and not (self.out and _is_a_run(self.out)):
            raise ReidError("--add needs an --out that holds a run")
        folder = self._folder(site, models)
        if not _is_free_or_a_run(folder):
            raise ReidError(f"{folder} is neither empty nor a run, and a run overwrites nothing: choose another --out")
        if _is_a_run(folder):
            with open_store(folder, create=True) as store:
                carries_on = not self._objection(store, site, models)
            if carries_on:
                follow_bundled_weights(folder, site.analysis.embedder, device, progress)
        with open_store(folder, create=True) as store:
            if objection := self._objection(store, site, models) or _other_embedder(store, site, models["embedder"]):
                raise ReidError(f"{folder} {objection}")
            if not site.analysis.embedder and store.fact("site"):
                analysis = site.analysis.model_copy(update={"embedder": store.site.analysis.embedder})
                site = site.model_copy(update={"analysis": analysis})
            store.set_fact("title", store.fact("title", self.title))
            store.set_fact("inputs", store.fact("inputs", {}) | {self.input: _sources(site.cameras)})
            store.set_fact("models", store.fact("models", {role: asdict(model) for role, model in models.items()}))
            store.set_site(_with_earlier_knowledge(site, store) if Path(self.input).is_dir() else site)
            yield store

    def _default_folders(self) -> Iterator[Path]:
        return (RUNS_FOLDER / (self.title if number == 1 else f"{self.title}-{number}") for number in count(1))

    def _taken_folders(self) -> Iterator[Path]:
        return takewhile(lambda each: _is_a_run(each) or not _is_free_or_a_run(each), self._default_folders())

    def _adopting_folders(self) -> Iterator[Path]:
        """The default folders, of any name, to which `link` has applied this cameras file."""
        for database in [] if Path(self.input).is_dir() else sorted(RUNS_FOLDER.glob(f"*/{DATABASE}")):
            adopted = []
            with suppress(ReidError), open_store(database.parent) as store:
                adopted = store.fact("cameras files", [])
            if self.input in adopted:
                yield database.parent

    def _folder(self, site: Site, models: Models) -> Path:
        """`out`, or else the default folder that this run carries on, or else the first that is free."""
        if self.out:
            return self.out
        named, second_best = bool(site.analysis.embedder), None
        for folder in filter(_is_a_run, (*self._adopting_folders(), *self._taken_folders())):
            with open_store(folder, create=True) as store:
                if not store.fact("inputs"):
                    return second_best or folder
                if self._objection(store, site, models):
                    continue
                former = store.fact("former_embedders", [])
                if named:
                    # Former weights lead here too, to be refused, or an old command would start all over in silence.
                    known = (*former, store.fact("models")["embedder"]["fingerprint"])
                    if models["embedder"].fingerprint in known or replaces(site.analysis.embedder, known[-1]):
                        return folder
                elif former or not store.site.analysis.embedder:
                    return folder
                else:  # It was begun with a named embedder, and a later folder may hold this very command's run.
                    second_best = second_best or folder
        return second_best or next(x for x in self._default_folders() if not _is_a_run(x) and _is_free_or_a_run(x))

    def _objection(self, store: Store, site: Site, models: Models) -> str | None:
        if not (inputs := store.fact("inputs")):
            return None
        if not self.add:
            if self.input not in inputs:
                return f"holds the run of {min(inputs)}: choose another --out, or join footage to it with `run --add`"
            # Or a renamed camera would be there twice, and everyone in it matched with themselves.
            gone, filmed = inputs[self.input].items() - _sources(site.cameras).items(), cameras_with_frames(store)
            if gone := {each for each in gone if each[0] in filmed}:
                camera, source = min(gone)
                return (
                    f"has the camera '{camera}' at {source}, and {self.input} no longer does: "
                    "apply a new name or place with `link --cameras`, or choose another --out"
                )
        if (detector := store.fact("models")["detector"])["fingerprint"] != models["detector"].fingerprint:
            return f"was made with another detector ({detector['name']}): name that one, or choose another --out"
        for name in FIXED_SETTINGS:
            if (earlier := getattr(store.site.analysis, name)) != getattr(site.analysis, name):
                return f"was made with {name} {earlier or 'unset'}: use the same, or choose another --out"
        return None


def adopt_cameras_file(store: Store, path: Path, cameras: Sequence[Camera], ids: Mapping[str, str]) -> None:
    """Let `run` carry on from this file, and from earlier inputs though their cameras now have these `ids`."""
    inputs, renamed = store.fact("inputs", {}), store.fact("renamed cameras", {})
    for name, sources in inputs.items():
        first_id = {now: first for first, now in renamed.get(name, {}).items()}
        renamed[name] = {first_id.get(key, key): ids.get(key, key) for key in sources}
        inputs[name] = {ids.get(key, key): source for key, source in sources.items()}
    store.set_fact("inputs", inputs | {str(path): _sources(cameras)})
    store.set_fact("renamed cameras", renamed)
    store.set_fact("cameras files", sorted({*store.fact("cameras files", []), str(path)}))


def _sources(cameras: Sequence[Camera]) -> dict[str, str]:
    return {camera.id: os.path.realpath(camera.source) for camera in cameras if not camera.is_live}


def _renamed(site: Site, ids: Mapping[str, str]) -> Site:
    cameras = [camera.model_copy(update={"id": ids.get(camera.id, camera.id)}) for camera in site.cameras]
    distinct = len({camera.id.casefold() for camera in cameras}) == len(cameras)
    return site.model_copy(update={"cameras": cameras}) if distinct else site


def _as_described(site: Site, earlier: Site) -> Site:
    """A folder's site, with what a cameras file has said since about its clocks and its pictures."""
    names = {*CLOCK_SETTINGS, *READING_SETTINGS}
    said = {camera.id: camera.model_dump(include=names, exclude_none=True) for camera in earlier.cameras}
    cameras = [camera.model_copy(update=said.get(camera.id)) for camera in site.cameras]
    return site.model_copy(update={"cameras": cameras, "timezone": earlier.timezone})


def _other_embedder(store: Store, site: Site, embedder: ModelRecord) -> str | None:
    own = store.fact("models", {}).get("embedder")
    if not own or own["fingerprint"] == embedder.fingerprint:
        return None
    if site.analysis.embedder and embedder.fingerprint in store.fact("former_embedders", []):
        return (
            f"was moved from {embedder.name} to {own['name']}: "
            "leave out --embedder, and `embedder` in the cameras file, to carry on with that"
        )
    changed = ", which has changed since" if own["name"] == embedder.name else ""
    return (
        f"was made with another embedder ({own['name']}{changed}): "
        "name that one, move the run to this one with `reembed`, or choose another --out"
    )


def _with_earlier_knowledge(site: Site, store: Store) -> Site:
    """A folder says nothing of the site, so it takes back nothing that a cameras file said."""
    if not store.fact("site"):
        return site
    earlier = store.site
    known = {
        camera.id: {name: getattr(camera, name) for name in ("clock_offset_s", "ignore", "ground_points")}
        for camera in earlier.cameras
    }
    cameras = [camera.model_copy(update=known.get(camera.id)) for camera in site.cameras]
    return site.model_copy(update={"cameras": cameras, "routes": earlier.routes})


def _is_a_run(folder: Path) -> bool:
    return (folder / DATABASE).exists()


def _is_free_or_a_run(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    return _is_a_run(folder) or all(entry.name == ".lock" for entry in folder.iterdir())
