"""What the commands do, for use from Python."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reid_pipeline.config_file import load_config
from reid_pipeline.errors import ReidError
from reid_pipeline.gallery.results import Results
from reid_pipeline.gallery.store import Store, open_store
from reid_pipeline.pipeline.destination import Destination
from reid_pipeline.reports.export import REPORT, Format, export_store
from reid_pipeline.settings import Site

PathLike = str | Path


@dataclass(frozen=True)
class Run:
    folder: Path
    results: Results
    interrupted: bool = False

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
    **analysis: Any,
) -> Run:
    """Find and link the people in a folder of recordings, or in the cameras of a YAML file.

    A repeated run does only what `out` lacks. With `add`, `out` may hold a run of other footage.
    `analysis` takes the settings of that name in the cameras file, and outranks them.
    """
    from reid_pipeline.video.discovery import site_from_folder

    if (folder is None) == (cameras is None):
        raise ReidError("give either a folder of recordings or --cameras FILE")
    path = Path(cameras if folder is None else folder).expanduser().absolute()  # type: ignore[arg-type]
    is_config = folder is None or path.suffix.lower() in (".yaml", ".yml")
    site = load_config(path, Site) if is_config else site_from_folder(path)
    return _run_site(
        site, Destination(path.resolve(), path.resolve().stem or "run", _path(out), add), progress, analysis
    )


def demo(*, out: PathLike | None = None, progress: bool = False, **analysis: Any) -> Run:
    """Run on staged views of the people in a sample photo. The videos end up in the run's `footage` folder."""
    import shutil

    from reid_pipeline.pipeline.demo import NOTE, stage_site

    with tempfile.TemporaryDirectory() as footage:
        finished = _run_site(
            stage_site(Path(footage)), Destination(Path(footage), "demo", _path(out)), progress, analysis, NOTE
        )
        shutil.copytree(footage, finished.folder / "footage")
    return finished


def link(run: PathLike) -> Run:
    """Link a run's tracklets again, without video, and rewrite its report."""
    with open_store(Path(run), write=True) as store:
        return Run(store.folder, _link_and_report(store))


def export(run: PathLike, format: Format, to: PathLike) -> Results:
    with open_store(Path(run)) as store:
        return export_store(store, format, Path(to))


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def _run_site(site: Site, destination: Destination, progress: bool, analysis: dict[str, Any], note: str = "") -> Run:
    from reid_pipeline.pipeline.run import observed_site

    site = site.model_copy(update={"analysis": site.analysis.overridden(**analysis)})
    with observed_site(site, destination, progress) as (store, interrupted):
        store.set_fact("note", note or store.fact("note"))
        return Run(store.folder, _link_and_report(store), interrupted)


def _link_and_report(store: Store) -> Results:
    from reid_pipeline.gallery.linking import link_gallery

    link_gallery(store)
    store.commit()
    return export_store(store, "html", store.folder / REPORT)
