"""Open a run for a user's request, with what has expired gone from its gallery and its report."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_pipeline.gallery.retention import apply_retention
from reid_pipeline.gallery.store import REPORT, Store, open_store
from reid_pipeline.gallery.without_expired import read_run


@contextmanager
def open_run(folder: Path) -> Iterator[Store]:
    """A reader. Neither this nor `keep_to_retention` is for use while another store of the run is open."""
    keep_to_retention(folder)
    with read_run(folder) as store:
        yield store


def keep_to_retention(folder: Path) -> None:
    had_report = (folder / REPORT).exists()
    was_due = apply_retention(folder)
    if had_report and (was_due or not (folder / REPORT).exists()):
        write_own_report(folder)


def write_own_report(folder: Path) -> None:
    """From a reader, so that a live run can go on writing."""
    from reid_pipeline.reports.export import export_store

    with open_store(folder) as store:
        export_store(store, "html", folder / REPORT)
