"""Tracklets and their embeddings in, groups and links out. Knows nothing of the store."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from reid_pipeline.appearance.calibration import calibrate, lenient_toward
from reid_pipeline.appearance.neighbours import nearest_neighbours
from reid_pipeline.config.settings import Site
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import best_of_each, distinct, grouped, keys_of, rows_of, summed
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.core.together import seen_together
from reid_pipeline.linking import traffic
from reid_pipeline.linking.continuity import continuations
from reid_pipeline.linking.merge import Merged, Rules, merge, new_candidates
from reid_pipeline.linking.overlap import Footprints, Overlap, find_overlap, place_evidence
from reid_pipeline.linking.site_knowledge import SiteKnowledge
from reid_pipeline.linking.timelines import Timelines

log = logging.getLogger(__name__)

NEIGHBOURS = 12
LEARNING_ROUNDS = 2
CUES = ("camera bias", "pose", "motion", "rivals", "traffic", "travel time", "place")
"""Each can be left out, to measure what it adds."""


@dataclass(frozen=True)
class Linked:
    merged: Merged
    overlaps: list[Overlap]
    kept: np.ndarray
    """Whether each tracklet stayed with its kept person."""


class Linker:
    """Joins tracklets into passages by motion, drafts people by looks, learns the site from those, and starts over."""

    def __init__(
        self,
        seen: Observations,
        vectors: Floats,
        damping: Floats,
        site: Site,
        compares_infrared: bool = False,
        without: Collection[str] = (),
        same: Sequence[int] = (),
        different: Sequence[int] = (),
        kept: Ints | None = None,
    ) -> None:
        """`same` and `different` are the keys of pairs that an analyst ruled on. `kept` is as in `Rules`."""
        self._seen, self._without = seen, without
        self._timelines = Timelines(seen)
        self._knowledge = SiteKnowledge(site, self._timelines)
        together = seen_together(seen)
        damping = np.eye(len(damping), dtype=np.float32) if "pose" in without else damping
        self._looks = calibrate(seen, vectors, damping, rows_of(together), "camera bias" not in without)
        apart = distinct(np.concatenate([together, self._knowledge.too_quick(), np.array(different, np.int64)]))
        kept = np.zeros(len(seen), int) if kept is None else kept
        one, other = (kept[rows] for rows in rows_of(apart))
        kept = np.where(np.isin(kept, one[one == other]), 0, kept)  # Whoever cannot be one person is linked anew.
        ruled_same = np.array(same, np.int64)
        self._rules = Rules(seen.camera, apart, compares_infrared, "rivals" not in without, ruled_same, kept)
        before, after, odds = continuations(seen, self._timelines)
        used = slice(0 if "motion" in without else None)
        self._moving, self._moving_odds = keys_of(before, after)[used], odds[used]

    def link(self) -> Linked:
        seen = self._seen
        candidates = self._candidates([])
        candidates["prior"] = -50  # Nothing but motion may join anything yet.
        moved = self._merge(candidates, replace(self._rules, kept=np.zeros(len(seen), int)))
        passages = traffic.Passages.from_groups(moved.group, self._timelines, seen.weight)

        alike = self._alike(passages)
        candidates = self._candidates([alike])
        candidates["prior"] = traffic.first_priors(seen.camera, passages, candidates["key"])
        draft = self._merge(candidates, self._rules)

        prints = Footprints(seen, self._timelines)
        overlaps = [] if "place" in self._without else self._find_overlaps(prints, draft)
        placed = [(keys_of(a, b), odds) for a, b, odds in (place_evidence(prints, each) for each in overlaps)]
        candidates = self._candidates([alike, *(keys for keys, _ in placed)])
        keys, returns = candidates["key"], traffic.FIRST_GUESS_RETURNS
        for placed_keys, odds in placed:
            candidates["place"][np.searchsorted(keys, placed_keys)] = odds
        candidates["prior"] = traffic.first_priors(seen.camera, passages, keys)
        for _ in range(LEARNING_ROUNDS):
            if "traffic" not in self._without:
                candidates["prior"], returns = traffic.learned_priors(seen.camera, passages, draft, keys)
            if "travel time" not in self._without:
                learned = traffic.travel_evidence(self._timelines, passages, draft.group, keys)
                candidates["time"] = self._knowledge.with_usual_times(learned, passages, keys)
            looks = lenient_toward(self._looks, seen.camera, self._unlinked_cameras(draft))
            draft = merge(looks, candidates, self._rules, returns)
        return Linked(draft, overlaps, self._rules.kept > 0)

    def _merge(self, candidates: np.ndarray, rules: Rules) -> Merged:
        return merge(self._looks, candidates, rules, traffic.FIRST_GUESS_RETURNS)

    def _unlinked_cameras(self, draft: Merged) -> Ints:
        first, second = (self._seen.camera[rows] for rows in rows_of(draft.confident.candidates["origin"]))
        return np.setdiff1d(self._seen.camera, np.r_[first[first != second], second[first != second]])

    def _candidates(self, keys: list[Ints]) -> np.ndarray:
        candidates = new_candidates(distinct(np.concatenate([self._moving, *keys])))
        candidates["continuity"][np.searchsorted(candidates["key"], self._moving)] = self._moving_odds
        return candidates

    def _alike(self, passages: traffic.Passages) -> Ints:
        """Keys of look-alike passages, each stood for by its best tracklet."""
        best = best_of_each(passages.of, self._seen.weight)
        neighbours = nearest_neighbours(unit(summed(self._looks.sums, passages.of)), NEIGHBOURS + 1)
        own, place = np.nonzero((neighbours >= 0) & (neighbours != np.arange(len(best))[:, None]))
        return keys_of(best[own], best[neighbours[own, place]])

    def _find_overlaps(self, prints: Footprints, draft: Merged) -> list[Overlap]:
        overlaps = []
        for (a, b), people in self._seemingly_shared(draft).items():
            pair = self._timelines.all[a], self._timelines.all[b]
            known = self._knowledge.neighbours(*pair)
            if pair[0].camera != pair[1].camera and known.overlap is not False:
                overlap = find_overlap(prints, pair, people, bool(known.overlap), known.homography)
                surveyed = known.homography is not None
                if not overlap and surveyed and (overlap := find_overlap(prints, pair, people, bool(known.overlap))):
                    cameras = pair[0].camera, pair[1].camera
                    log.warning(
                        "The ground points of %s and %s do not fit how people walk, and were not used.", *cameras
                    )
                overlaps.append(overlap)
        return [overlap for overlap in overlaps if overlap]

    def _seemingly_shared(self, draft: Merged) -> dict[tuple[int, int], list[tuple[Ints, Ints]]]:
        """For each pair of timelines, their tracklets that were linked, or are each other's best match."""
        timeline = self._timelines.of
        parts = grouped(draft.group.astype(np.int64) << 32 | timeline)
        shared = defaultdict(list)
        timelines_of = defaultdict(list)
        for key in parts:
            timelines_of[key >> 32].append(key & 0xFFFFFFFF)
        for group, timelines in timelines_of.items():
            for a, b in combinations(timelines[:30], 2):
                shared[a, b].append((parts[group << 32 | a], parts[group << 32 | b]))

        weight = np.bincount(draft.group, self._seen.weight)[draft.group]
        first, second = rows_of(draft.unmerged["origin"])
        usable = (timeline[first] != timeline[second]) & (np.minimum(weight[first], weight[second]) >= 1)
        order = np.flatnonzero(usable)[np.argsort(-draft.unmerged["appearance"][usable], kind="stable")]
        taken = {(group, other) for group, timelines in timelines_of.items() for other in timelines}
        # On a large site the surest few tell as much as all of them.
        for x, y in zip(first[order[:20_000]].tolist(), second[order[:20_000]].tolist(), strict=True):
            (a, one), (b, other) = sorted((int(timeline[row]), int(draft.group[row])) for row in (x, y))
            if (one, b) not in taken and (other, a) not in taken:
                taken |= {(one, b), (other, a)}
                shared[a, b].append((parts[one << 32 | a], parts[other << 32 | b]))
        return shared
