"""Rank the people of a shortlist, by their rows in the search index."""

from dataclasses import dataclass

import numpy as np

from reid_pipeline.appearance.looks import Looks
from reid_pipeline.appearance.query import Query
from reid_pipeline.core.pairs import best_of_each, summed
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.gallery.index_files import Columns

LIKELY = 0.5
"""Below this, the answer is "no likely match"."""
SHORTLIST = 200


@dataclass(frozen=True)
class Hit:
    person: int
    score: float
    """The probability that this is the person sought."""
    tracklet: int
    """Their best match among those that pass the filters."""


def pooled(rows: Columns, labels: Ints) -> Looks:
    """One look for each label of these rows of the index, in rising order."""
    weight, sums, neutral, infrared = (summed(rows[key], labels) for key in ("weight", "vector", "neutral", "infrared"))
    return Looks(weight, sums, neutral, neutral, infrared)


def rank(query: Query, rows: Columns, person: Ints, admitted: np.ndarray, people: int, two_stream: bool) -> list[Hit]:
    """`rows` are the shortlist's, out of `people` who could be the answer. Filters change no probability."""
    if not admitted.any():
        return []
    likeness = np.vecdot(rows["vector"], query.look.sums[0]) / rows["weight"]
    _, label = np.unique(person, return_inverse=True)
    shown, looks = _best_rows(label, likeness, admitted), pooled(rows, label)
    scores, log_odds = query.chances_among(looks, rows["vector"][best_of_each(label, likeness)], people, two_stream)
    scores, log_odds = scores[label[shown]], log_odds[label[shown]]
    return [
        Hit(int(person[shown[i]]), float(scores[i]), int(rows["id"][shown[i]]))
        for i in np.lexsort((-log_odds, -scores))
    ]


def _best_rows(person: Ints, likeness: Floats, among: np.ndarray) -> Ints:
    """The best row of each of the most alike people."""
    rows = np.flatnonzero(among)
    best = rows[best_of_each(person[rows], likeness[rows])]
    return best[np.argsort(-likeness[best], kind="stable")[:SHORTLIST]]
