"""The cheap half: tracklets in, people out."""

import heapq
from dataclasses import dataclass

import numpy as np
from sqlalchemy import delete, insert

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.index import nearest_neighbours
from reid_pipeline.gallery.observations import Observations, read_embeddings, read_observations
from reid_pipeline.gallery.store import Store
from reid_pipeline.geometry import unit
from reid_pipeline.records import Floats, Ints

NEIGHBOURS = 30
LEAST_SIMILARITY = 0.45
TRACKER_BONUS = 0.25


@dataclass(frozen=True)
class Link:
    first: int
    second: int
    """Rows of the observations."""
    confident: bool
    score: float
    reasons: dict[str, float]


def link_gallery(store: Store) -> None:
    seen = read_observations(store)
    store.db.execute(delete(schema.members))
    store.db.execute(delete(schema.links))
    if not len(seen):
        return
    groups, links = _cluster(seen, unit(read_embeddings(store, seen.ids)))
    ids = seen.ids.tolist()
    person: dict[int, int] = {}
    for row in np.lexsort((seen.start_s, seen.recording)):
        person.setdefault(groups[row], len(person) + 1)
    store.db.execute(
        insert(schema.members), [{"tracklet": i, "person": person[g]} for i, g in zip(ids, groups, strict=True)]
    )
    if links:
        rows = [vars(link) | {"first": ids[link.first], "second": ids[link.second]} for link in links]
        store.db.execute(insert(schema.links), rows)


def _cluster(seen: Observations, vectors: Floats) -> tuple[Ints, list[Link]]:
    """Average linkage over likely pairs, never joining two tracklets that one camera saw at once."""
    groups = np.arange(len(seen))
    members = {row: [row] for row in range(len(seen))}
    sums, weights = vectors * seen.weight[:, None], seen.weight.copy()

    def similarity(a: int, b: int) -> float:
        first, second = groups[a], groups[b]
        bonus = TRACKER_BONUS * (1 - seen.doubt[b]) * (seen.follows[b] == a)
        return float(sums[first] @ sums[second] / weights[first] / weights[second] + bonus)

    pairs = {
        (min(a, b), max(a, b)) for a, row in enumerate(nearest_neighbours(vectors, NEIGHBOURS).tolist()) for b in row
    }
    pairs |= {(a, b) for b, a in enumerate(seen.follows.tolist()) if a >= 0}
    heap = sorted((-similarity(a, b), a, b) for a, b in pairs)
    links = []
    while heap:
        earlier, a, b = heapq.heappop(heap)
        first, second = groups[a], groups[b]
        if first == second or (score := similarity(a, b)) < LEAST_SIMILARITY:
            continue
        if score < -earlier - 1e-6:
            heapq.heappush(heap, (-score, a, b))
        elif not _seen_together(seen, members[first], members[second]):
            links.append(Link(a, b, True, min(score, 1.0), {"appearance": score}))
            groups[members[second]] = first
            members[first] += members.pop(second)
            sums[first] += sums[second]
            weights[first] += weights[second]
    return groups, links


def _seen_together(seen: Observations, first: list[int], second: list[int]) -> bool:
    a, b = np.array(first)[:, None], np.array(second)
    at_once = (seen.start_s[a] <= seen.end_s[b]) & (seen.start_s[b] <= seen.end_s[a])
    return bool((at_once & (seen.recording[a] == seen.recording[b])).any())
