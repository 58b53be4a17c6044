"""Write a flow study: each table as CSV, Parquet and a plot, and a page that explains them."""

import base64
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery.results import Results
from reid_pipeline.gallery.shown import Shown
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.flow import VISIT_GAP_S, measure_flow
from reid_pipeline.reports.html import write_page
from reid_pipeline.reports.outputs import exporting, refuse_overwriting
from reid_pipeline.reports.plots import plot
from reid_pipeline.reports.tables import write_table

PAGE = "flow.html"
ROWS_LISTED = 200


def write_flow(store: Store, results: Results, folder: Path, anonymous: bool) -> None:
    flow = measure_flow(results)
    tables = flow.tables | {"visits": flow.visits}
    files = [folder / f"{name}.{suffix}" for name in tables for suffix in ("csv", "parquet", "svg")]
    refuse_overwriting(folder / PAGE, "flow", ".html")
    if not (folder / PAGE).exists() and (taken := [path for path in files if path.exists()]):
        raise ReidError(f"{taken[0]} exists and is not of an earlier flow export, so it is not overwritten")
    plots = {name: svg for name, table in flow.tables.items() if (svg := plot(name, table))}
    with exporting(store, folder / PAGE, "flow", shows=Shown()) as draft:
        write_page(
            "flow.html",
            draft,
            title=store.fact("title"),
            note=store.fact("note"),
            results=results,
            flow=flow,
            plots={name: base64.b64encode(svg.encode()).decode() for name, svg in plots.items()},
            anonymous=anonymous,
            visit_gap_s=VISIT_GAP_S,
            rows_listed=ROWS_LISTED,
        )
    for path in files:  # Or an anonymous study could hold the ids of an earlier one.
        path.unlink(missing_ok=True)
    for name, table in (flow.tables if anonymous else tables).items():
        shows = None if table is flow.visits else Shown()  # The other tables only count people.
        with exporting(store, folder / f"{name}.csv", "flow", shows=shows) as draft:
            write_table(draft, table.columns, table.iter_rows())
        with exporting(store, folder / f"{name}.parquet", "flow", shows=shows) as draft, draft.open("wb") as file:
            table.write_parquet(file)
    for name, svg in plots.items():
        with exporting(store, folder / f"{name}.svg", "flow", shows=Shown()) as draft:
            draft.write_text(svg, "utf-8")
