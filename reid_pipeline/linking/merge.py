"""Join tracklets into people, surest first, under constraints that hold through chains of merges.

Each round joins the groups that are each other's best candidates, unless a rival explains one of them as well.
"""

from dataclasses import dataclass, replace

import numpy as np

from reid_pipeline.appearance.looks import Looks
from reid_pipeline.appearance.odds import MOST_WITH_TIMES_ACROSS_LIGHT, held_below, log_odds_of, probability_of
from reid_pipeline.core.pairs import among, best_of_each, distinct, keys_of, rows_of, starting_between
from reid_pipeline.core.records import Floats, Ints

CONFIDENT = 0.9
CONTINUED = 0.7
"""Enough to carry a track on through a brief occlusion."""
POSSIBLE = 0.05
MOST_RETURNS = 1.5
"""Someone who comes back tends to come back along the whole route, so further cameras cost no more."""
_FIRST_PASSES = (6.0, 4.0)
"""Log odds. The surest merges go first, because they remove rivals and sharpen looks."""

CANDIDATE = np.dtype(
    [
        ("key", "i8"),  # The two groups.
        ("origin", "i8"),  # The two tracklets that speak most for it.
        ("pairs", "f4"),  # How many pairs of tracklets it stands for.
        ("prior", "f4"),  # Log odds that two people in these cameras are one.
        ("continuity", "f4"),  # Log odds that one track carries on the other.
        ("time", "f4"),  # This and the rest are log-likelihood ratios.
        ("place", "f4"),
        ("appearance", "f4"),
        ("return", "f4"),  # For having been in one camera twice.
    ]
)


@dataclass(frozen=True)
class Verdicts:
    candidates: np.ndarray
    rivals: Floats
    """What third parties take off the log odds by competing, or add by matching both."""
    probability: Floats

    def __getitem__(self, rows: np.ndarray) -> "Verdicts":
        return Verdicts(self.candidates[rows], self.rivals[rows], self.probability[rows])

    def reasons(self) -> list[dict[str, float]]:
        """Log odds that add up to about each probability's."""
        each = self.candidates
        unseen = each["prior"] + each["return"]
        by_motion = each["continuity"] > unseen + each["time"]
        columns = {
            "appearance": each["appearance"],
            "time": np.where(by_motion, 0, each["time"]),
            "place": each["place"],
            "motion": np.where(by_motion, each["continuity"], 0),
            "others": self.rivals,
            "prior": np.where(by_motion, 0, unseen),
        }
        table = np.column_stack(list(columns.values())).astype(float).round(1) + 0.0
        return [dict(zip(columns, row, strict=True)) for row in table.tolist()]


@dataclass(frozen=True)
class Rules:
    camera: Ints
    apart: Ints
    """Sorted keys of the pairs that are never one person."""
    compares_infrared: bool
    weighs_rivals: bool
    together: Ints
    """Keys of the pairs that an analyst found to be one person."""
    kept: Ints
    """For each tracklet, a number that it shares with the rest of a person who is to stay as they are, or 0."""


@dataclass(frozen=True)
class Merged:
    group: Ints
    """For each tracklet, the lowest row in its group."""
    confident: Verdicts
    possible: Verdicts
    unmerged: np.ndarray
    unmerged_odds: Floats

    def unlikely(self, least: float) -> Verdicts:
        """The candidates left over that have this probability before rivals are weighed, held below possible."""
        rows = np.flatnonzero(self.unmerged_odds >= log_odds_of(least))
        probability = np.minimum(probability_of(self.unmerged_odds[rows]), POSSIBLE - 0.001)
        return Verdicts(self.unmerged[rows], np.zeros(len(rows)), probability)


def new_candidates(keys: Ints) -> np.ndarray:
    candidates = np.zeros(len(keys), CANDIDATE)
    candidates["key"] = candidates["origin"] = keys
    candidates["pairs"], candidates["continuity"] = 1, -np.inf
    return candidates


def merge(looks: Looks, candidates: np.ndarray, rules: Rules, returns: float) -> Merged:
    """`returns` is the share of people who come back to a camera."""
    return _Merger(looks.copy(), candidates, rules, returns).run()


class _Merger:
    def __init__(self, looks: Looks, candidates: np.ndarray, rules: Rules, returns: float) -> None:
        self._looks, self._rules, self._return_odds = looks, rules, np.log(returns)
        camera, self._apart = rules.camera, rules.apart
        self._group = np.arange(len(camera))
        # One bit for each camera that saw the group.
        self._cameras = np.zeros((len(camera), camera.max() // 64 + 1), np.uint64)
        self._cameras[self._group, camera // 64] = np.uint64(1) << (camera % 64).astype(np.uint64)
        self._is_kept = rules.kept > 0
        self._open = self._scored(candidates[~among(candidates["key"], self._apart)])

    def run(self) -> Merged:
        self._join_kept_people()
        for pair in zip(*rows_of(self._rules.together), strict=True):
            if len(groups := np.unique(self._group[list(pair)])) == 2:
                self._join(groups[:1], groups[1:])
        joined = [self._judge(np.zeros(0, int), self._odds(self._open))]
        for least_odds in (*_FIRST_PASSES, 0.0):
            while len((sure := self._next_merges(least_odds)).probability):
                joined.append(sure)
                self._join(*rows_of(sure.candidates["key"]))
        odds = self._odds(self._open)
        possible = self._judge(np.flatnonzero(odds >= log_odds_of(POSSIBLE)), odds)
        possible = replace(possible, probability=np.minimum(possible.probability, CONFIDENT - 0.01))
        parts = zip(*((each.candidates, each.rivals, each.probability) for each in joined), strict=True)
        confident = Verdicts(*map(np.concatenate, parts))
        return Merged(self._group, confident, possible[possible.probability >= POSSIBLE], self._open, odds)

    def _join_kept_people(self) -> None:
        """Each round joins a person's groups in pairs."""
        person = self._rules.kept
        rows = np.flatnonzero(person)[np.argsort(person[person > 0], kind="stable")]
        while (second := (np.arange(len(rows)) - np.searchsorted(person[rows], person[rows])) % 2 == 1).any():
            self._join(rows[np.flatnonzero(second) - 1], rows[second])
            rows = rows[~second]

    def _next_merges(self, least_odds: float) -> Verdicts:
        odds = self._odds(self._open)
        rows = np.flatnonzero(odds >= least_odds)
        rows = rows[~np.logical_and(*(self._is_kept[each] for each in rows_of(self._open["key"][rows])))]
        while True:
            # Mutual best candidates. One that its rivals hold back makes way for the next best.
            twice = np.repeat(rows, 2)
            best = twice[best_of_each(np.column_stack(rows_of(self._open["key"][rows])).ravel(), odds[twice])]
            best.sort()
            mutual = best[1:][best[1:] == best[:-1]]
            verdicts = self._judge(mutual, odds)
            continued = verdicts.candidates["continuity"] > 0
            needed = np.maximum(np.where(continued, CONTINUED, CONFIDENT), probability_of(least_odds))
            sure = verdicts.probability >= needed
            if sure.any() or not len(mutual) or least_odds in _FIRST_PASSES:
                return verdicts[sure]
            rows = np.setdiff1d(rows, mutual, assume_unique=True)

    def _judge(self, rows: Ints, odds: Floats) -> Verdicts:
        """Weigh these candidates against every other one that wants either of their groups."""
        likely = np.flatnonzero((odds > -2) & self._rules.weighs_rivals)
        first, second = rows_of(self._open["key"][likely])
        wanted, suitor, rival = np.r_[first, second], np.r_[second, first], np.r_[likely, likely]
        first, second = rows_of(self._open["key"][rows])
        own, partner = np.r_[first, second], np.r_[second, first]
        side, other = starting_between(wanted, own, own)
        contested = suitor[other] != partner[side]
        side, third, rival = side[contested], suitor[other][contested], rival[other][contested]
        # A rival that would join the merged group just as gladly is no rival.
        after = odds[rival] - self._open["appearance"][rival]
        across = self._shared_cameras(own[side], third) == 0
        after = after + self._looks.evidence_if_merged(own[side], partner[side], third, across)
        after[among(keys_of(partner[side], third), self._apart)] = -np.inf
        harm, judged = np.logaddexp(0, odds[rival]) - np.logaddexp(0, after), side % max(len(rows), 1)
        support = np.zeros(len(rows))
        np.maximum.at(support, judged, -harm)
        rivals = support - np.log1p(np.bincount(judged, np.expm1(harm.clip(0, 80)), len(rows)))
        return Verdicts(self._open[rows], rivals, probability_of(odds[rows] + rivals))

    def _odds(self, candidates: np.ndarray) -> Floats:
        unseen = candidates["prior"] + candidates["return"] + candidates["time"] + candidates["appearance"]
        if not self._rules.compares_infrared and self._looks.infrared.any():
            unsure = self._looks.day_against_night(*rows_of(candidates["key"]))
            unseen = held_below(unseen, MOST_WITH_TIMES_ACROSS_LIGHT, unsure)
        return np.logaddexp(unseen, candidates["continuity"] + candidates["appearance"]) + candidates["place"]

    def _join(self, kept: Ints, gone: Ints) -> None:
        self._looks.absorb(kept, gone)
        self._cameras[kept] |= self._cameras[gone]
        self._is_kept[kept] |= self._is_kept[gone]
        renamed = np.arange(len(self._group))
        renamed[gone] = kept
        self._group = renamed[self._group]
        self._apart = distinct(keys_of(*(renamed[rows] for rows in rows_of(self._apart))))
        changed = np.zeros(len(renamed), bool)
        changed[kept] = changed[gone] = True
        first, second = rows_of(self._open["key"])
        touched = changed[first] | changed[second]
        moved, first, second = self._open[touched], renamed[first[touched]], renamed[second[touched]]
        moved["key"] = keys_of(first, second)
        moved = moved[(first != second) & ~among(moved["key"], self._apart)]
        self._open = np.concatenate([self._open[~touched], self._scored(_pooled(moved, self._odds(moved)))])

    def _scored(self, candidates: np.ndarray) -> np.ndarray:
        first, second = rows_of(candidates["key"])
        revisited = self._shared_cameras(first, second)
        candidates["appearance"] = self._looks.evidence(first, second, revisited == 0)
        candidates["return"] = self._return_odds * np.minimum(revisited, MOST_RETURNS)
        return candidates

    def _shared_cameras(self, first: Ints, second: Ints) -> Ints:
        return np.bitwise_count(self._cameras[first] & self._cameras[second]).sum(1)


def _pooled(candidates: np.ndarray, odds: Floats) -> np.ndarray:
    """One candidate for each pair of groups."""
    labels = np.unique(candidates["key"], return_inverse=True)[1]
    pooled = candidates[best_of_each(labels, odds)]
    pairs = np.bincount(labels, candidates["pairs"])
    for shared in ("prior", "time"):  # Every pair of tracklets tells the same story here.
        pooled[shared] = np.bincount(labels, candidates[shared] * candidates["pairs"]) / pairs
    pooled["pairs"], pooled["place"] = pairs, np.bincount(labels, candidates["place"])
    pooled["continuity"] = candidates["continuity"][best_of_each(labels, candidates["continuity"])]
    return pooled
