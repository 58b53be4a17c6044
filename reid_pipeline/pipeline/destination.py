"""Which folder a run goes to, and whether it may carry on with what is there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from reid_pipeline.errors import ReidError
from reid_pipeline.gallery.store import DATABASE, Store, open_store
from reid_pipeline.records import ModelRecord
from reid_pipeline.settings import Site

RUNS_FOLDER = Path("runs")
# Tracklets made with different values of these must not share a gallery.
_FIXED_SETTINGS = ("fps", "detector_size", "embed_frames", "precision", "since", "until")

Models = dict[str, ModelRecord]


@dataclass(frozen=True)
class Destination:
    input: str
    """The folder or cameras file, as a full path."""
    title: str
    out: Path | None = None
    add: bool = False
    """Whether `out` may hold a run of another input."""

    @contextmanager
    def open(self, site: Site, models: Models) -> Iterator[Store]:
        if self.add and not (self.out and (self.out / DATABASE).exists()):
            raise ReidError("--add needs an --out that holds a run")
        folder = self.out or next(each for each in self._default_folders() if self._suits(each, site, models))
        if not _is_free_or_a_run(folder):
            raise ReidError(f"{folder} is neither empty nor a run, and a run overwrites nothing: choose another --out")
        with open_store(folder, create=True) as store:
            if objection := self._objection(store, site, models):
                raise ReidError(f"{folder} {objection}")
            store.set_fact("title", store.fact("title", self.title))
            store.set_fact("inputs", store.fact("inputs", {}) | {self.input: self._sources(site)})
            store.set_fact("models", store.fact("models", {role: asdict(model) for role, model in models.items()}))
            store.set_site(_with_earlier_knowledge(site, store) if Path(self.input).is_dir() else site)
            yield store

    def _sources(self, site: Site) -> dict[str, str]:
        return {camera.id: os.path.realpath(camera.source) for camera in site.cameras if not camera.is_live}

    def _default_folders(self) -> Iterator[Path]:
        return (RUNS_FOLDER / (self.title if number == 1 else f"{self.title}-{number}") for number in count(1))

    def _suits(self, folder: Path, site: Site, models: Models) -> bool:
        if not (folder / DATABASE).exists():
            return _is_free_or_a_run(folder)
        with open_store(folder, create=True) as store:
            return not self._objection(store, site, models)

    def _objection(self, store: Store, site: Site, models: Models) -> str | None:
        if not (inputs := store.fact("inputs")):
            return None
        if not self.add:
            if self.input not in inputs:
                return f"holds the run of {min(inputs)}: choose another --out, or join footage to it with `run --add`"
            # Or a renamed camera would be there twice, and everyone in it matched with themselves.
            if gone := inputs[self.input].items() - self._sources(site).items():
                camera, source = min(gone)
                return f"has the camera '{camera}' at {source}, and {self.input} no longer does: choose another --out"
        for role, earlier in store.fact("models").items():
            if earlier["fingerprint"] != models[role].fingerprint:
                return f"was made with another {role} ({earlier['name']}): name that one, or choose another --out"
        for name in _FIXED_SETTINGS:
            if (earlier := getattr(store.site.analysis, name)) != getattr(site.analysis, name):
                return f"was made with {name} {earlier or 'unset'}: use the same, or choose another --out"
        return None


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
    return site.model_copy(update={"cameras": cameras, "routes": earlier.routes, "retention": earlier.retention})


def _is_free_or_a_run(folder: Path) -> bool:
    if not folder.is_dir():
        return not folder.exists()
    return (folder / DATABASE).exists() or all(entry.name == ".lock" for entry in folder.iterdir())
