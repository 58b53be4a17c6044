"""The plots of a flow study, as SVG."""

import io
import warnings
from datetime import datetime
from typing import Any

import matplotlib
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from reid_pipeline.gallery.results import timestamp

MOST_ROWS = 20
BLUE = "#1f63b5"
# Names are drawn as typed, in the viewer's fonts. Dollar signs would otherwise start a formula.
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}


def plot(name: str, table: pl.DataFrame) -> str | None:
    """None if the table has nothing to draw."""
    if (table := table.drop_nulls(pl.selectors.matches("^median_s$"))).is_empty():
        return None
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure, svg = Figure((8, 3.5), layout="constrained"), io.StringIO()
        axes = figure.add_subplot()
        axes.set_title(name.replace("_", " "), loc="left")
        if name == "origin_destination":
            _matrix(axes, table)
        elif name == "hourly_visitors":
            _hours(axes, table.filter(pl.col("camera").is_null()))
        else:
            _rows(axes, table)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def _label(name: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= 24 else text[:23] + "…"


def _set_height(axes: Axes, inches: float) -> None:
    if figure := axes.get_figure(root=True):
        figure.set_figheight(inches)


def _matrix(axes: Axes, table: pl.DataFrame) -> None:
    ends = table.unpivot(["origin", "destination"], index="people").group_by("value").agg(pl.col("people").sum())
    cameras = sorted(ends.sort("people", "value", descending=[True, False])["value"].head(MOST_ROWS))
    counts = np.zeros((len(cameras), len(cameras)), int)
    for origin, destination, people in table.select("origin", "destination", "people").rows():
        if origin in cameras and destination in cameras:
            counts[cameras.index(origin), cameras.index(destination)] = people
    axes.pcolormesh(counts, cmap="Blues", vmin=0, edgecolors="white")
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if counts[row, column] > 0.55 * counts.max() else "black"
        axes.text(column + 0.5, row + 0.5, str(counts[row, column]), ha="center", va="center", color=colour, size=9)
    middles, labels = np.arange(len(cameras)) + 0.5, list(map(_label, cameras))
    axes.set_xticks(middles, labels, rotation=35, ha="right")
    axes.set_yticks(middles, labels)
    axes.set(xlabel="people last seen at", ylabel="first seen at", ylim=(len(cameras), 0))
    _say_if_cut(axes, len(ends))
    _set_height(axes, 2.4 + 0.25 * len(cameras))


def _rows(axes: Axes, table: pl.DataFrame) -> None:
    """A row for each camera or pair of cameras, the busiest first."""
    names, count = table.select(pl.selectors.string()).columns, table.select(pl.selectors.integer()).columns[0]
    shown = table.sort(count, descending=True, maintain_order=True).head(MOST_ROWS)
    labels = [(" → " if "origin" in names else " and ").join(map(_label, row)) for row in shown.select(names).rows()]
    places = np.arange(len(shown))
    if "median_s" in shown.columns:
        axes.hlines(places, shown["p10_s"], shown["p90_s"], BLUE, linewidth=6, alpha=0.3)
        axes.plot(shown["median_s"], places, "o", color=BLUE)
        axes.set(xlabel="seconds: the median, and the 10th to 90th percentile")
        axes.set_xlim(0, 1.05 * max(*shown["p90_s"], 1))
    else:
        axes.barh(places, shown[count], 0.6, color=BLUE)
        axes.set(xlabel=count)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_yticks(places, labels)
    _say_if_cut(axes, len(table))
    axes.set_ylim(len(shown) - 0.4, -0.6)
    _set_height(axes, 1.1 + 0.27 * len(shown))


def _hours(axes: Axes, table: pl.DataFrame) -> None:
    starts_s = np.array([timestamp(datetime.fromisoformat(hour)) for hour in table["hour"]])
    places = (starts_s - starts_s[0]) / 3600
    whole = (table["analysed_s"] >= 0.9 * max(table["analysed_s"])).to_numpy()
    for chosen, alpha, label in ((whole, 1, None), (~whole, 0.35, "less footage than the fullest hour")):
        if chosen.any():
            axes.bar(places[chosen], table["visitors"].filter(chosen), color=BLUE, alpha=alpha, label=label)
    if not whole.all():
        axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1))
    step = -(-len(table) // 8)
    axes.set_xticks(places[::step], [f"{hour[11:16]}\n{hour[:10]}" for hour in table["hour"][::step]], size=8)
    axes.set(ylabel="unique visitors, all cameras", xlim=(-1.5, places[-1] + 1.5))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))


def _say_if_cut(axes: Axes, rows: int) -> None:
    if rows > MOST_ROWS:
        axes.set_title(f"the busiest {MOST_ROWS} of {rows}", loc="right", size=9)
