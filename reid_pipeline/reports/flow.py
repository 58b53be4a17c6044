"""Tables for flow studies. Whatever needs an order or an hour comes only from footage on one known clock."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any

import polars as pl

from reid_pipeline.gallery.results import Results, Sighting, timestamp
from reid_pipeline.reports.coverage import analysed_stretches

VISIT_GAP_S = 10.0
"""Someone who is back in a view within this long never left."""
HOUR_S = 3600
_VISIT = {
    "person": pl.Int64,
    "camera": pl.String,
    "recording": pl.String,
    "offset_s": pl.Float64,
    "start_s": pl.Float64,
    "duration_s": pl.Float64,
}


@dataclass(frozen=True)
class Flow:
    tables: dict[str, pl.DataFrame]
    """They hold counts and times, and no ids."""
    visits: pl.DataFrame
    untimed_visits: int
    untimed_cameras: list[str]
    """With footage that is not on the common clock."""


class _Clock:
    """Local time of an unknown zone cannot be compared with true time, so the kind with more footage is used."""

    def __init__(self, results: Results) -> None:
        starts = [(start, each.duration_s) for each in results.recordings if (start := results.start_of(each))]
        self._zoned = sum(length_s if start.tzinfo else -length_s for start, length_s in starts) >= 0
        zones = [start.tzinfo for start, _ in starts if start.tzinfo and self._zoned]
        self._zone: tzinfo = zones[0] if zones else UTC

    def seconds(self, moment: datetime | None) -> float | None:
        return timestamp(moment) if moment and bool(moment.tzinfo) == self._zoned else None

    def text(self, time_s: float, timespec: str) -> str:
        moment = datetime.fromtimestamp(time_s, self._zone)
        return (moment if self._zoned else moment.replace(tzinfo=None)).isoformat(timespec=timespec)

    def hours(self, start_s: float, duration_s: float) -> Iterator[tuple[int, float]]:
        """When each local hour that a stretch touches began, and how much of the stretch lies in it."""
        local = datetime.fromtimestamp(int(start_s), self._zone)
        end_s = start_s + duration_s
        for hour_s in range(int(start_s) - 60 * local.minute - local.second, math.ceil(end_s + 1e-6), HOUR_S):
            if (within_s := min(end_s, hour_s + HOUR_S) - max(start_s, hour_s)) > 0 or not duration_s:
                yield hour_s, within_s


def measure_flow(results: Results) -> Flow:
    clock = _Clock(results)
    rows = [row for person in results.people for row in _visits(person.sightings, clock)]
    visits = pl.DataFrame(rows, _VISIT, orient="row")
    timed = visits.drop_nulls("start_s").sort("person", "start_s", "camera")
    trips = timed.select(
        "person",
        origin=pl.col("camera").shift().over("person"),
        destination="camera",
        travel_s=pl.col("start_s") - (pl.col("start_s") + pl.col("duration_s")).shift().over("person"),
    ).filter(pl.col("origin") != pl.col("destination"))
    tables = {
        "origin_destination": _origin_destination(timed, trips),
        "shared_visitors": _shared_visitors(visits),
        "travel_times": _travel_times(trips),
        "dwell": visits.group_by("camera")
        .agg(*_spread(pl.col("duration_s")), visits=pl.len(), people=pl.col("person").n_unique())
        .select("camera", "visits", "people", pl.selectors.ends_with("_s"))
        .sort("camera"),
        "hourly_visitors": _hourly_visitors(results, timed, clock),
    }
    starts = [None if time_s is None else clock.text(time_s, "milliseconds") for time_s in visits["start_s"]]
    listed = visits.with_columns(pl.Series("start", starts, pl.String), pl.col("offset_s", "duration_s").round(3))
    untimed = [each.camera for each in results.recordings if clock.seconds(results.start_of(each)) is None]
    return Flow(tables, listed.drop("start_s"), len(visits) - len(timed), list(dict.fromkeys(untimed)))


def _visits(sightings: list[Sighting], clock: _Clock) -> list[list[Any]]:
    """Sightings joined over brief absences, and over the seams between files where clocks are known."""
    visits: list[list[Any]] = []
    latest: dict[tuple[str, str | None], tuple[float, list[Any]]] = {}
    for each in sightings:
        start_s, duration_s = clock.seconds(each.start), each.duration_s or 0
        timeline, at_s = (
            ((each.camera, each.recording), each.offset_s) if start_s is None else ((each.camera, None), start_s)
        )
        began_s, visit = latest.get(timeline, (-math.inf, [0]))
        if at_s - began_s - visit[-1] <= VISIT_GAP_S:
            visit[-1] = max(visit[-1], at_s + duration_s - began_s)
        else:
            visits.append([each.person, each.camera, each.recording, each.offset_s, start_s, duration_s])
            latest[timeline] = at_s, visits[-1]
    return visits


def _origin_destination(timed: pl.DataFrame, trips: pl.DataFrame) -> pl.DataFrame:
    ends = timed.group_by("person").agg(
        origin=pl.col("camera").first(),
        destination=pl.col("camera").sort_by(pl.col("start_s") + pl.col("duration_s"), maintain_order=True).last(),
    )
    pair = ["origin", "destination"]
    whole, direct = ends.group_by(pair).len("people"), trips.group_by(pair).len("trips")
    return whole.join(direct, pair, "full", coalesce=True).fill_null(0).sort(pair)


def _shared_visitors(visits: pl.DataFrame) -> pl.DataFrame:
    seen = visits.select("person", "camera").unique()
    pairs = seen.join(seen.rename({"camera": "other_camera"}), "person").filter(
        pl.col("camera") < pl.col("other_camera")
    )
    return pairs.group_by("camera", "other_camera").len("people").sort("camera", "other_camera")


def _travel_times(trips: pl.DataFrame) -> pl.DataFrame:
    travel_s = pl.col("travel_s")
    counts = pl.len().alias("trips"), (travel_s < 0).sum().alias("overlapping")
    ways = trips.group_by("origin", "destination").agg(*counts, *_spread(travel_s.filter(travel_s >= 0)))
    return ways.sort("origin", "destination")


def _spread(seconds: pl.Expr) -> list[pl.Expr]:
    shares = {"p10_s": 0.1, "median_s": 0.5, "p90_s": 0.9}
    return [seconds.quantile(share, "linear").round(1).alias(name) for name, share in shares.items()]


def _hourly_visitors(results: Results, timed: pl.DataFrame, clock: _Clock) -> pl.DataFrame:
    """An hour with no analysed footage has no row, so that a zero always means that nobody was seen."""
    analysed_s = defaultdict[tuple[int, str | None], float](float)
    for recording, offset_s, duration_s in analysed_stretches(results):
        if (start_s := clock.seconds(results.start_of(recording))) is not None:
            for hour_s, within_s in clock.hours(start_s + offset_s, duration_s):
                analysed_s[hour_s, recording.camera] += within_s
                analysed_s[hour_s, None] += within_s
    present = {
        (hour_s, place, person)
        for person, camera, start_s, duration_s in timed.select("person", "camera", "start_s", "duration_s").rows()
        for hour_s, _ in clock.hours(start_s, duration_s)
        for place in (camera, None)
    }
    visitors = Counter((hour_s, place) for hour_s, place, _ in present)
    rows = [
        (clock.text(hour_s, "seconds"), camera, visitors[hour_s, camera], round(analysed_s[hour_s, camera], 1))
        for hour_s, camera in sorted(analysed_s, key=lambda key: (key[0], key[1] or ""))
    ]
    columns = {"hour": pl.String, "camera": pl.String, "visitors": pl.UInt32, "analysed_s": pl.Float64}
    return pl.DataFrame(rows, columns, orient="row")
