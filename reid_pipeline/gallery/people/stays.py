"""When tracklets were in view, how they form sightings, and what a new sighting is called."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, func, insert, select

from reid_pipeline.core.records import STEP
from reid_pipeline.core.together import shared_time
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.database import among_texts

SIGHTING_GAP_S = 3.0
"""Someone hidden for longer than this starts a new sighting, unless frames are so few that the tracker kept them."""


class Stay(NamedTuple):
    """When a tracklet was in view."""

    tracklet: int
    recording: int
    start_s: float
    end_s: float
    follows: int | None = None
    """The tracklet that the tracker took for the same person just before."""


def read_stays(db: Connection, which: ColumnElement[bool]) -> dict[int, Stay]:
    """By rising tracklet id, and without `follows`."""
    table = schema.tracklets.c
    ends = func.substr(table.steps, 1, STEP.itemsize), func.substr(table.steps, -STEP.itemsize)
    rows = db.execute(select(table.id, table.recording, *ends).where(which).order_by(table.id)).all()
    starts_s, ends_s = (np.frombuffer(b"".join(row[x] for row in rows), STEP)["offset_s"].tolist() for x in (2, 3))
    return {row[0]: Stay(row[0], row[1], *times) for row, *times in zip(rows, starts_s, ends_s, strict=True)}


def stays_of_person(db: Connection, person: int) -> list[Stay]:
    """Also in zones to ignore."""
    own = select(schema.members.c.tracklet).join(schema.sightings).where(schema.sightings.c.person == person)
    return list(read_stays(db, schema.tracklets.c.id.in_(own)).values())


def together(stays: Sequence[Stay], chosen: slice = slice(None)) -> list[tuple[int, int]]:
    """Each chosen tracklet, with each other one that was in view at the same moment."""
    if len(stays) < 2:
        return []
    ids, recordings, starts_s, ends_s = (np.array([stay[x] for stay in stays]) for x in range(4))
    own, other, _ = shared_time(recordings, starts_s, ends_s, np.arange(len(ids))[chosen])
    return list(zip(ids[own].tolist(), ids[other].tolist(), strict=True))


def added_if_free(stays: list[Stay], stay: Stay) -> bool:
    """Add a stay to a person's, unless they are in view already."""
    if is_free := not together([stay, *stays], slice(1)):
        stays.append(stay)
    return is_free


def unbroken_parts(stays: Sequence[Stay]) -> Iterator[list[int]]:
    """The tracklets of each. The stays are one person's, by recording and then by start."""
    part, end_s, recording = list[int](), 0.0, 0
    for stay in stays:
        if part and (
            stay.recording != recording or (stay.follows != part[-1] and stay.start_s - end_s > SIGHTING_GAP_S)
        ):
            yield part
            part = []
        # The pieces of a still can overlap in time.
        end_s, recording = max(end_s, stay.end_s) if part else stay.end_s, stay.recording
        part.append(stay.tracklet)
    if part:
        yield part


def new_labels(db: Connection, prefixes: Sequence[str]) -> list[str]:
    """Each prefix, such as "12." or "glimpse ", with a number that it has never had."""
    if not prefixes:
        return []
    table, labels = schema.label_counts, []
    counts: Counter[str] = Counter(
        dict(db.execute(select(table).where(among_texts(table.c.prefix, set(prefixes)))).all())
    )
    for prefix in prefixes:
        counts[prefix] += 1
        labels.append(f"{prefix}{counts[prefix]}")
    db.execute(insert(table).prefix_with("OR REPLACE"), [{"prefix": x, "count": n} for x, n in counts.items()])
    return labels
