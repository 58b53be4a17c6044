"""Link a gallery's tracklets, and store the result."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise, product
from typing import Any

import numpy as np
from sqlalchemy import and_, bindparam, delete, func, insert, or_, select, update

from reid_pipeline.appearance.projection import fit_projection
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import keys_of, rows_of
from reid_pipeline.core.records import USABLE_WEIGHT, Floats, Ints
from reid_pipeline.core.times import later
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kept_people import kept_links, kept_people
from reid_pipeline.gallery.observations import read_embeddings, read_observations, read_views
from reid_pipeline.gallery.person_ids import assign_ids
from reid_pipeline.gallery.rulings import DIFFERENT, SAME, decided_link, read_rulings
from reid_pipeline.gallery.stills import find_stills
from reid_pipeline.gallery.store import Store
from reid_pipeline.linking.linker import Linked, Linker
from reid_pipeline.linking.merge import Verdicts
from reid_pipeline.linking.overlap import Overlap
from reid_pipeline.linking.site_knowledge import ignored
from reid_pipeline.linking.timing import USUAL_PERIOD_S, frame_periods_s, speed_ups

LONGEST_GLIMPSE_S = 4.0
UNLIKE = -1.5
SUREST = 0.999
"""No link is shown as certain."""


@dataclass(frozen=True)
class Seen:
    person: int
    camera: str
    start: datetime | None
    end: datetime | None


@dataclass(frozen=True)
class Changes:
    seen: list[Seen]
    """For each person and camera, the tracklets that had no person before."""
    merged: dict[int, int]


@dataclass(frozen=True)
class Opinion:
    after_id: int
    """It is about the tracklets that were stored after this one."""
    seen: Observations
    linked: Linked | None
    stills: list[list[int]] = field(default_factory=list)
    """The tracklet ids of each thing that never moves. They are not in `seen`."""


def link_gallery(store: Store, without: Collection[str] = ()) -> Changes:
    return adopt(store, form_opinion(store, without))


def form_opinion(store: Store, without: Collection[str] = (), latest: int | None = None) -> Opinion:
    """Link all tracklets, or only the `latest`. Writes nothing."""
    after_id = max((store.db.scalar(select(func.max(schema.tracklets.c.id))) or 0) - latest, 0) if latest else 0
    site, seen = store.site, read_observations(store, after_id)
    if not len(seen) or not len(seen := seen.only(~ignored(seen, site))):
        return Opinion(after_id, seen, None)
    stills = [seen.ids[rows].tolist() for rows in find_stills(store, seen)]
    if stills and not len(seen := seen.only(~np.isin(seen.ids, np.concatenate(stills)))):
        return Opinion(after_id, seen, None, stills)
    projection = fit_projection(seen.weight, lambda rows: read_views(store, seen.ids[rows]))
    vectors = read_embeddings(store, seen.ids, projection.basis)
    return Opinion(after_id, seen, link_embedded(store, seen, vectors, projection.damping, without), stills)


def link_embedded(
    store: Store, seen: Observations, vectors: Floats, damping: Floats, without: Collection[str] = ()
) -> Linked:
    """By these projected embeddings, under the gallery's site and decisions."""
    two_stream = store.fact("models")["embedder"]["two_stream"]
    same = [pair for a, b in ruled_rows(store, seen, SAME) for pair in pairwise(a + b)]
    # A sighting that was ruled on stays whole, as the analyst saw it.
    whole = [a for a, _ in ruled_rows(store, seen, DIFFERENT)] + [b for _, b in ruled_rows(store, seen, ["reject"])]
    same += [pair for rows in whole for pair in pairwise(rows)]
    different = [pair for a, b in ruled_rows(store, seen, DIFFERENT) for pair in product(a, b)]
    joined, parted = (keys_of(*np.array(pairs, int).reshape(-1, 2).T).tolist() for pairs in (same, different))
    kept = kept_people(store, seen.ids)
    return Linker(seen, vectors, damping, store.site, two_stream, without, joined, parted, kept).link()


def ruled_rows(store: Store, seen: Observations, kinds: Collection[str]) -> list[tuple[list[int], list[int]]]:
    """The rows on the two sides of each such decision."""
    row_of = {key: row for row, key in enumerate(seen.ids.tolist())}
    sides = (
        [[row_of[key] for key in side if key in row_of] for side in each.sides] for each in read_rulings(store, kinds)
    )
    return [(first, second) for first, second in sides]


def adopt(store: Store, opinion: Opinion) -> Changes:
    """Replace what was thought of these tracklets, and leave earlier ones as they are."""
    members, links = schema.members, schema.links
    after_id, seen, linked = opinion.after_id, opinion.seen, opinion.linked
    dropped = delete(members).where(members.c.tracklet > after_id).returning(members.c.tracklet, members.c.person)
    earlier = {row.tracklet: row.person for row in store.db.execute(dropped)}
    # A possible link is between two people as they were, and they may be about to become one.
    newer = links.c.first > after_id, links.c.second > after_id
    store.db.execute(delete(links).where(or_(and_(*newer), and_(or_(*newer), ~links.c.confident))))
    # A still is stored as a glimpse with a negative number.
    if stills := [{"tracklet": key, "glimpse": -own[0]} for own in opinion.stills for key in own]:
        store.db.execute(insert(members), stills)
    if linked is None:
        return Changes([], {})
    group = linked.merged.group
    is_person = ~_glimpses(seen, group) | np.isin(group, group[linked.kept])
    ids, leaders = assign_ids(store, seen, group, is_person, earlier)
    rows = [
        {"tracklet": key, "person": ids.get(each), "glimpse": None if each in ids else int(seen.ids[each])}
        for key, each in zip(seen.ids.tolist(), group.tolist(), strict=True)
    ]
    store.db.execute(insert(members), rows)
    for verdicts, confident in ((linked.merged.confident, True), (_not_by_chance(linked.merged.possible), False)):
        first, second = rows_of(verdicts.candidates["origin"])
        if rows := _link_rows(seen, verdicts[is_person[first] & is_person[second]], confident):
            store.db.execute(insert(links), rows)
    if rows := kept_links(store, set(seen.ids[linked.kept].tolist())):
        store.db.execute(insert(links), rows)
    for a, b in ruled_rows(store, seen, SAME):
        if a and b:
            store.db.execute(insert(links), decided_link(int(seen.ids[a[0]]), int(seen.ids[b[0]])))
    if after_id:  # Links that reach back to earlier tracklets stand only while both ends are one person.
        one, other = (
            select(members.c.person).where(members.c.tracklet == end) for end in (links.c.first, links.c.second)
        )
        parted = one.scalar_subquery().is_distinct_from(other.scalar_subquery())
        store.db.execute(delete(links).where(or_(*newer), links.c.confident, parted))
    store.set_fact("overlaps", [_describe(overlap) for overlap in linked.overlaps])
    merged = _store_leaders(store, leaders)
    return Changes(_newly_seen(seen, [ids.get(each) for each in group.tolist()], earlier), merged)


def all_candidates(opinion: Opinion, least: float) -> list[dict[str, Any]]:
    """Every link that it gives at least this probability, as rows that `adopt` would store."""
    if opinion.linked is None:
        return []
    merged = opinion.linked.merged
    parts = merged.confident, _not_by_chance(merged.possible), merged.unlikely(least)
    return [row for verdicts in parts for row in _link_rows(opinion.seen, verdicts, False)]


def _not_by_chance(possible: Verdicts) -> Verdicts:
    """In a crowd, tracks often start near where others ended. If the two look unlike, that is no possible link."""
    each = possible.candidates
    return possible[~(np.isfinite(each["continuity"]) & (each["appearance"] < UNLIKE) & (each["place"] <= 0))]


def _store_leaders(store: Store, leaders: dict[int, int]) -> dict[int, int]:
    """Gives the merges that are new."""
    table = schema.people
    stored = select(table.c.id, table.c.leader).where(table.c.id >= min(leaders, default=0))
    changed = {
        key: leaders[key]
        for key, leader in store.db.execute(stored)
        if leaders.get(key, leader or key) != (leader or key)
    }
    if changed:
        rows = [{"key": key, "leader": leader if leader != key else None} for key, leader in changed.items()]
        store.db.execute(update(table).where(table.c.id == bindparam("key")), rows)
    return {key: leader for key, leader in changed.items() if leader != key}


def _newly_seen(seen: Observations, people: list[int | None], earlier: dict[int, int | None]) -> list[Seen]:
    found: dict[tuple[int, str], Seen] = {}
    for row, (tracklet, person) in enumerate(zip(seen.ids.tolist(), people, strict=True)):
        if person and not earlier.get(tracklet):
            recording = seen.recordings[seen.recording[row]]
            start, end = (
                recording.start and later(recording.start, times[row]) for times in (seen.start_s, seen.end_s)
            )
            first = found.setdefault((person, recording.camera), Seen(person, recording.camera, start, end))
            found[person, recording.camera] = replace(first, end=end)
    return list(found.values())


def _glimpses(seen: Observations, group: Ints) -> np.ndarray:
    """Brief, with no usable crop: more often a second box on someone, or a part of them, than a person."""
    unseen_s = (frame_periods_s(seen) * (speed_up := speed_ups(seen)) - USUAL_PERIOD_S).clip(0)
    # At a low rate, much of a stay lies before its first detection and after its last.
    stay_s = (seen.end_s - seen.start_s) * speed_up + unseen_s
    weight, duration_s = np.bincount(group, seen.weight), np.bincount(group, stay_s)
    # So is one detection that the tracker took for part of a longer track, and that looks could not place.
    stray = (np.bincount(group, np.diff(seen.bounds))[group] == 1) & (np.bincount(seen.track)[seen.track] > 1)
    return stray | ((weight < USABLE_WEIGHT) & (duration_s < LONGEST_GLIMPSE_S))[group]


def _link_rows(seen: Observations, verdicts: Verdicts, confident: bool) -> list[dict[str, Any]]:
    first, second = (seen.ids[rows].tolist() for rows in rows_of(verdicts.candidates["origin"]))
    scores = np.minimum(verdicts.probability, SUREST).tolist()
    return [
        {"first": a, "second": b, "confident": confident, "score": score, "reasons": reasons}
        for a, b, score, reasons in zip(first, second, scores, verdicts.reasons(), strict=True)
    ]


def _describe(overlap: Overlap) -> dict[str, Any]:
    return {
        "cameras": [overlap.first.camera, overlap.second.camera],
        "recordings": [overlap.first.name, overlap.second.name],
        "offset_s": round(overlap.offset_s, 1) + 0.0,
    }
