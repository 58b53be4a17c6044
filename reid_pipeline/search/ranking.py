"""From looks to the probability that each person is the one who is sought."""

from dataclasses import dataclass, fields

import numpy as np

from reid_pipeline.gallery.linking.appearance import Looks
from reid_pipeline.pairs import best_of_each, summed
from reid_pipeline.records import Floats, Ints

LIKELY = 0.5
"""Below this, the answer is "no likely match"."""
SUREST = 0.99
ACROSS_LIGHT = 0.45
"""The most that infrared can say about colour, unless the embedder was trained for it."""
SHORTLIST = 200
LEAST_CROWD = 20
"""However few people a run holds, a photo could be of many more."""


@dataclass(frozen=True)
class Hit:
    person: int
    score: float
    """The probability that this is the person sought."""
    tracklet: int
    """Their best match among those that pass the filters."""


def pooled(rows: np.ndarray, labels: Ints) -> Looks:
    """One look for each label of these rows of the index, in rising order."""
    weight, sums, neutral, infrared = (summed(rows[key], labels) for key in ("weight", "vector", "neutral", "infrared"))
    return Looks(weight, sums, neutral, neutral, infrared)


def evidence(query: Looks, others: Looks, two_stream: bool) -> tuple[Floats, Floats]:
    """For each of `others`, the log-likelihood ratio of being the query, and the highest probability to claim."""
    both = Looks(*(np.concatenate([getattr(each, f.name) for each in (query, others)]) for f in fields(Looks)))
    first, second = np.zeros(len(others.weight), int), np.arange(len(others.weight)) + 1
    unsure = both.day_against_night(first, second) & (not two_stream)
    return both.evidence(first, second, np.zeros(len(first), bool)), np.where(unsure, ACROSS_LIGHT, SUREST)


def rank(query: Looks, rows: np.ndarray, person: Ints, admitted: np.ndarray, two_stream: bool, limit: int) -> list[Hit]:
    """`person` is 0 for the rows of the index that cannot be the answer. Filters change no probability."""
    likeness = rows["vector"] @ query.sums[0] / rows["weight"]
    everywhere, shown = (_best_rows(person, likeness, among & (person > 0)) for among in (person > 0, admitted))
    if not len(shown):
        return []
    people = np.union1d(person[everywhere], person[shown])
    theirs = np.isin(person, people)
    looks = pooled(rows[theirs], person[theirs])
    ratios, most = evidence(query, looks, two_stream)
    crowd = np.count_nonzero(np.bincount(person)[1:]) + LEAST_CROWD
    odds = np.exp(ratios.astype(float)) / crowd
    scores = odds / (1 + odds + _rivalry(looks, crowd) @ odds)
    places = np.searchsorted(people, person[shown])
    scores = (scores * most)[places]
    return [
        Hit(int(person[shown[i]]), float(scores[i]), int(rows["id"][shown[i]]))
        for i in np.argsort(-scores, kind="stable")[:limit]
    ]


def _best_rows(person: Ints, likeness: Floats, among: np.ndarray) -> Ints:
    """The best row of each of the most alike people."""
    rows = np.flatnonzero(among)
    best = rows[best_of_each(person[rows], likeness[rows])]
    return best[np.argsort(-likeness[best], kind="stable")[:SHORTLIST]]


def _rivalry(looks: Looks, crowd: int) -> Floats:
    """For each pair, the chance that they are two people. Two ids of one person do not compete."""
    count = len(looks.weight)
    first, second = np.triu_indices(count, 1)
    rivalry = np.zeros((count, count))
    rivalry[first, second] = 1 / (1 + np.exp(looks.evidence(first, second, np.zeros(len(first), bool))) / crowd)
    return rivalry + rivalry.T
