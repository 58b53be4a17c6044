"""Write a run's results in a chosen format."""

from pathlib import Path
from typing import Literal, get_args

from reid_pipeline.errors import ReidError
from reid_pipeline.gallery.results import Results, read_results
from reid_pipeline.gallery.store import DATABASE, Store
from reid_pipeline.reports.html import write_html
from reid_pipeline.reports.tables import write_csv, write_json, write_mot
from reid_pipeline.runtime.weights import appearing_whole

Format = Literal["html", "json", "csv", "mot"]
REPORT = "report.html"


def export_store(store: Store, format: str, to: Path) -> Results:
    if format not in get_args(Format):
        raise ReidError(f"unknown format '{format}': choose from {', '.join(get_args(Format))}")
    if to.name.startswith(DATABASE):
        raise ReidError(f"{to} would overwrite a gallery")
    if to.exists() and to.is_dir() != (format == "mot"):
        raise ReidError(f"{to} is a {'folder' if to.is_dir() else 'file'}, which the {format} export cannot be")
    if to.is_file() and to.suffix.lower() != f".{format}":
        raise ReidError(f"{to} exists and is not a .{format} file, so it is not overwritten")
    if to.name == REPORT and (to.parent / DATABASE).exists() and not to.parent.samefile(store.folder):
        raise ReidError(f"{to} is the report of another run")
    results = read_results(store)
    if format == "mot":
        to.mkdir(parents=True, exist_ok=True)
        write_mot(results, to)
        return results
    with appearing_whole(to) as draft:
        if format == "html":
            write_html(store, results, draft)
        else:
            (write_json if format == "json" else write_csv)(results, draft)
    return results
