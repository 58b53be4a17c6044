"""Make a run, and link, export, score or erase it."""

import logging
import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reid_pipeline.config.settings import Site
from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery.results import Results, read_results
from reid_pipeline.gallery.retention import expire
from reid_pipeline.gallery.store import BusyStoreError, Store, open_store
from reid_pipeline.pipeline.output_folder import OutputFolder
from reid_pipeline.reports.current import keep_to_retention, open_run, write_own_report
from reid_pipeline.reports.export import REPORT, Format, export_store
from reid_pipeline.reports.tables import mot_tables
from reid_pipeline.runtime.weights import cache_folder

if TYPE_CHECKING:
    from reid_pipeline.gallery.erasing import Erased
    from reid_pipeline.pipeline.run import Controls
    from reid_pipeline.scoring.metrics import Scores

log = logging.getLogger(__name__)

PathLike = str | Path


@dataclass(frozen=True)
class Run:
    folder: Path
    results: Results
    interrupted: bool = False
    not_applied: tuple[str, ...] = ()
    """After `link`: the changed settings that need video, each message with the command that applies them."""

    @property
    def report(self) -> Path:
        return self.folder / REPORT


def run(
    folder: PathLike | None = None,
    *,
    cameras: PathLike | None = None,
    out: PathLike | None = None,
    add: bool = False,
    progress: bool = False,
    events: PathLike | None = None,
    metrics_port: int | None = None,
    stop: threading.Event | None = None,
    ray: str | None = None,
    **analysis: Any,
) -> Run:
    """Find and link the people in a folder of recordings, or in the cameras of a YAML file.

    A repeated run does only what `out` lacks. With `add`, `out` may hold a run of other footage.
    With live cameras it goes on until Ctrl-C, SIGTERM or `stop`.
    `ray` is the HOST:PORT of a Ray cluster to spread the work over, or "auto".
    `analysis` takes the settings of that name in the cameras file, and outranks them.
    """
    from reid_pipeline.pipeline.run import Controls
    from reid_pipeline.video.discovery import load_site

    site, path = load_site(folder, cameras)
    controls = Controls(progress, _path(events) if events else None, metrics_port, stop or threading.Event(), ray=ray)
    if site.watch:
        from reid_pipeline.search.watch import WatchList

        photos = {entry.name: entry.photos for entry in site.watch}
        controls = replace(
            controls, load_watch=lambda store, embedder, detector: WatchList(store, embedder, detector, photos).check
        )
    return _run_site(
        site, OutputFolder(str(path), path.stem or "run", _path(out) if out else None, add), controls, analysis
    )


def demo(*, out: PathLike | None = None, progress: bool = False, **analysis: Any) -> Run:
    """Run on staged views of the people in a sample photo. The videos end up in the run's `footage` folder."""
    from reid_pipeline.pipeline.demo import NOTE, stage_site
    from reid_pipeline.pipeline.run import Controls

    site = stage_site(cache_folder() / "demo")
    finished = _run_site(
        site, OutputFolder("the demo", "demo", _path(out) if out else None), Controls(progress), analysis, NOTE
    )
    shutil.copytree(cache_folder() / "demo", finished.folder / "footage", dirs_exist_ok=True)
    return finished


def link(run: PathLike, *, cameras: PathLike | None = None, afresh: bool = False) -> Run:
    """Link a run's tracklets again, without video, and rewrite its report.

    `cameras` is a cameras file, of which everything that needs no video is applied first. `Run.not_applied` names the
    rest. With nothing new, people stay as they are unless `afresh` is set.
    """
    from reid_pipeline.gallery.kept_people import release_people
    from reid_pipeline.gallery.relinking import link_gallery

    with open_store(_path(run), write=True) as store:
        not_applied = []
        if cameras is not None:
            from reid_pipeline.pipeline.site_changes import apply_site
            from reid_pipeline.video.discovery import load_site

            not_applied = apply_site(store, *load_site(None, cameras))
        expire(store)
        release_people(store)
        link_gallery(store, afresh=afresh)
        linked = Run(store.folder, _report(store), not_applied=tuple(not_applied))
    for message in not_applied:
        log.warning("%s", message)
    return linked


def reembed(
    run: PathLike, embedder: PathLike, *, device: str = "auto", precision: str | None = None, progress: bool = False
) -> Run:
    """Move a run to other weights, from its stored crops, and link again. Ids, names and decisions are kept.

    An interruption leaves the run as it was, and the same call carries on. `precision` is the run's own unless given.
    """
    from reid_pipeline.pipeline.reembed import moved_gallery

    with moved_gallery(_path(run), embedder, device, precision, progress) as store:
        return Run(store.folder, _report(store))


def erase(
    run: PathLike, *, person: int | str | None = None, camera: str | None = None, before: str | datetime | None = None
) -> "Erased":
    """Remove a person, a camera, or what was seen before a time, for good. Given together, they narrow each other."""
    from reid_pipeline.gallery.erasing import erase_matching
    from reid_pipeline.search.index import refresh_index

    folder = _path(run)
    keep_to_retention(folder)
    erased = erase_matching(folder, person, camera, before)
    write_own_report(folder)
    with suppress(BusyStoreError), open_store(folder, write=True) as store:  # A run refreshes it when it ends.
        refresh_index(store)
    return erased


def export(
    run: PathLike,
    format: Format,
    to: PathLike | None = None,
    *,
    person: int | str | None = None,
    camera: str | None = None,
    anonymous: bool = False,
) -> Results:
    """Write a report, video or tables to `to`, or else into the run's `exports` folder. `person` is an id or a name."""
    from reid_pipeline.reports.export import default_target

    target = default_target(_path(run), format, person) if to is None else _path(to)
    with open_run(_path(run)) as store:
        return export_store(store, format, target, person, camera, anonymous)


def score(run: PathLike, truth: PathLike, *, iou: float = 0.3) -> "Scores":
    """Compare a run with labels in MOTChallenge format, whose ids hold across cameras."""
    from reid_pipeline.scoring.labels import read_all_labels
    from reid_pipeline.scoring.metrics import score_labels

    if not 0 < iou <= 1:
        raise ReidError(f"iou should be above 0 and at most 1, not {iou}")
    with open_run(_path(run)) as store:
        results = read_results(store)
    return score_labels(read_all_labels(_path(truth), results.cameras), mot_tables(results), iou)


def _path(path: PathLike) -> Path:
    return Path(path).expanduser()


def _run_site(site: Site, output: OutputFolder, controls: "Controls", analysis: dict[str, Any], note: str = "") -> Run:
    from reid_pipeline.pipeline.run import observed_site

    site = site.model_copy(update={"analysis": site.analysis.overridden(**analysis)})
    with observed_site(site, output, controls) as (store, interrupted):
        store.set_fact("note", note or store.fact("note"))
        return Run(store.folder, _report(store), interrupted)


def _report(store: Store) -> Results:
    from reid_pipeline.search.index import refresh_index

    store.commit()
    refresh_index(store)
    return export_store(store, "html", store.folder / REPORT)
