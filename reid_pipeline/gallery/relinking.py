"""Ask the linker for its opinion of a gallery's tracklets, and store it."""

from collections.abc import Collection
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
from sqlalchemy import select

from reid_pipeline.appearance.projection import fit_projection
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import keys_of, rows_of
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.adopting import Changes, adopt
from reid_pipeline.gallery.crops import read_crops
from reid_pipeline.gallery.kept_people import kept_sightings
from reid_pipeline.gallery.kinds import SAME, MemberKind
from reid_pipeline.gallery.observations import read_embeddings, read_observations, read_views
from reid_pipeline.gallery.people.history import held_sightings, read_decisions
from reid_pipeline.gallery.people.opinion import Opinion, ProposedLink, linked_inputs, read_inputs
from reid_pipeline.gallery.person_lookup import partings
from reid_pipeline.gallery.store import Store, among
from reid_pipeline.gallery.tracklets import last_tracklet_id
from reid_pipeline.linking.glimpses import glimpses
from reid_pipeline.linking.linker import Linked, Linker
from reid_pipeline.linking.merge import Verdicts
from reid_pipeline.linking.overlap import Overlap
from reid_pipeline.linking.site_knowledge import ignored
from reid_pipeline.linking.stills import still_rows

__all__ = ["Changes", "Opinion", "adopt", "form_opinion", "ignored_tracklets_of", "link_embedded", "link_gallery"]

UNLIKE = -1.5
SUREST = 0.999
"""No link is shown as certain."""


def link_gallery(store: Store, without: Collection[str] = (), afresh: bool = False) -> Changes:
    """With no new tracklets, settings or weights it changes nothing, unless asked to link `afresh`."""
    now, linked = read_inputs(store.db, sorted(without)), linked_inputs(store.db)
    if not afresh and now.digest == linked.digest and now.last_tracklet <= linked.last_tracklet:
        return Changes([], {})
    return adopt(store, form_opinion(store, without))


def form_opinion(
    store: Store,
    without: Collection[str] = (),
    latest: int | None = None,
    long_shots: float | None = None,
    use_zones: bool = True,
) -> Opinion:
    """Link all tracklets, or only the `latest`. Writes nothing.

    With `long_shots`, possible links go down to that probability.
    """
    after_id = max(last_tracklet_id(store) - latest, 0) if latest else 0
    every, held = read_observations(store, after_id), frozenset(held_sightings(store.db) | kept_sightings(store))
    inputs = None if after_id else read_inputs(store.db, sorted(without))
    kinds, groups = np.full(len(every), MemberKind.IGNORED, object), every.ids.copy()
    links, overlaps, rows = list[ProposedLink](), list[dict[str, Any]](), np.arange(len(every))
    if len(rows) and use_zones:
        rows = rows[~ignored(every, store.site)]
    if len(rows):
        seen = _rows_of(every, rows)
        is_held = _people_in(store, seen, held)[0] > 0
        for still in still_rows(seen, partial(read_crops, store)):
            if not is_held[still].any():  # Whoever an analyst has named or ruled on is a person.
                kinds[rows[still]], groups[rows[still]] = MemberKind.STILL, seen.ids[still[0]]
        rows = rows[kinds[rows] == MemberKind.IGNORED]
    if len(rows):
        seen = _rows_of(every, rows)
        projection = fit_projection(seen.weight, lambda rows: read_views(store, seen.ids[rows]))
        vectors = read_embeddings(store, seen.ids, projection.basis)
        linked = link_embedded(store, seen, vectors, projection.damping, without)
        group = linked.merged.group
        is_person = ~glimpses(seen, group) | np.isin(group, group[linked.kept])
        kinds[rows], groups[rows] = MemberKind.GLIMPSE, seen.ids[group]
        kinds[rows[is_person]] = MemberKind.PERSON
        links = _links(seen, linked.merged.confident, True) + _links(
            seen, _not_by_chance(linked.merged.possible), False
        )
        links += _links(seen, linked.merged.unlikely(long_shots), False) if long_shots else []
        overlaps = list(map(_describe, linked.overlaps))
    return Opinion(every, list(map(MemberKind, kinds)), groups.tolist(), links, overlaps, held, inputs)


def link_embedded(
    store: Store, seen: Observations, vectors: Floats, damping: Floats, without: Collection[str] = ()
) -> Linked:
    """By these projected embeddings, under the gallery's site and decisions."""
    two_stream = store.fact("models")["embedder"]["two_stream"]
    person, rows_in = _people_in(store, seen, held_sightings(store.db) | kept_sightings(store))
    confirmed = [pair for each in read_decisions(store.db, schema.decisions.c.kind.in_(SAME)) for pair in each.pairs]
    same = [pair for a, b in confirmed for pair in pairwise(rows_in.get(a, []) + rows_in.get(b, []))]
    row_of = {key: row for row, key in enumerate(person.tolist())}
    ruled, different = partings(store), list[tuple[int, ...]]()
    _, rows_in = _people_in(store, seen, [key for each in ruled for key in each.sightings])
    for each in ruled:
        # Any one row stands for a held person. Of anyone else, the sighting that the analyst saw stays whole.
        ends = zip(each.people, each.sightings, strict=True)
        sides = [[row_of[own]] if own in row_of else rows_in.get(key, []) for own, key in ends]
        same += [pair for side in sides for pair in pairwise(side)]
        different += product(*sides)
    joined, parted = (keys_of(*np.array(pairs, int).reshape(-1, 2).T).tolist() for pairs in (same, different))
    return Linker(seen, vectors, damping, store.site, two_stream, without, joined, parted, person).link()


def ignored_tracklets_of(store: Store, tracklets: Collection[int]) -> set[int]:
    """The tracklets in zones to ignore that the linker would join to these if there were no zones."""
    seen = read_observations(store)
    if not len(seen) or not (in_zone := ignored(seen, store.site)).any():
        return set()
    groups = np.array(form_opinion(store, use_zones=False).groups)
    return set(seen.ids[in_zone & np.isin(groups, groups[np.isin(seen.ids, list(tracklets))])].tolist())


def _rows_of(seen: Observations, rows: Ints) -> Observations:
    return seen if len(rows) == len(seen) else seen.only(np.isin(np.arange(len(seen)), rows))


def _people_in(store: Store, seen: Observations, keys: Collection[int]) -> tuple[Ints, dict[int, list[int]]]:
    """For each row of these sightings its person, with 0 for other rows. And for each sighting its rows."""
    members, sightings = schema.members.c, schema.sightings.c
    found = select(members.tracklet, sightings.id, sightings.person).join(schema.sightings)
    person, rows_in = np.zeros(len(seen), int), dict[int, list[int]]()
    row_of = {key: row for row, key in enumerate(seen.ids.tolist())} if keys else {}
    for tracklet, sighting, own in store.db.execute(found.where(among(sightings.id, keys))):
        if tracklet in row_of:
            person[row_of[tracklet]] = own
            rows_in.setdefault(sighting, []).append(row_of[tracklet])
    return person, rows_in


def _not_by_chance(possible: Verdicts) -> Verdicts:
    """In a crowd, tracks often start near where others ended. If the two look unlike, that is no possible link."""
    each = possible.candidates
    return possible[~(np.isfinite(each["continuity"]) & (each["appearance"] < UNLIKE) & (each["place"] <= 0))]


def _links(seen: Observations, verdicts: Verdicts, confident: bool) -> list[ProposedLink]:
    first, second = (seen.ids[rows].tolist() for rows in rows_of(verdicts.candidates["origin"]))
    scores = np.minimum(verdicts.probability, SUREST).tolist()
    return [
        ProposedLink(a, b, confident, score, reasons)
        for a, b, score, reasons in zip(first, second, scores, verdicts.reasons(), strict=True)
    ]


def _describe(overlap: Overlap) -> dict[str, Any]:
    return {
        "cameras": [overlap.first.camera, overlap.second.camera],
        "recordings": [overlap.first.name, overlap.second.name],
        "offset_s": round(overlap.offset_s, 1) + 0.0,
    }
