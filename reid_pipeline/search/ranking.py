"""From looks to the probability that each person is the one who is sought."""

from dataclasses import dataclass, fields, replace

import numpy as np

from reid_pipeline.appearance.looks import Looks
from reid_pipeline.core.pairs import best_of_each, summed
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.gallery.index_files import Columns

LIKELY = 0.5
"""Below this, the answer is "no likely match"."""
SUREST = 0.99
ACROSS_LIGHT = 0.45
"""The most that infrared can say about colour, unless the embedder was trained for it."""
EASY_NEUTRAL = 0.28
"""Where strangers are more alike than this, some are as alike as two views of one person."""
CROWD_PER_PERSON, LEAST_CROWD = 2, 12
"""The prior odds are one to the crowd: someone sought is as often absent as not."""
SHORTLIST = 200


@dataclass(frozen=True)
class Hit:
    person: int
    score: float
    """The probability that this is the person sought."""
    tracklet: int
    """Their best match among those that pass the filters."""


@dataclass(frozen=True)
class Query:
    look: Looks
    """One row."""
    familiar: float = 1.0
    """Its cosines are multiplied by this, since the part of a photo that is new to the site resembles nobody there."""

    def evidence(self, others: Looks) -> Floats:
        """Log-likelihood ratios."""
        both, first, second = self._beside(others)
        both.length[0] /= self.familiar
        return both.evidence(first, second, np.zeros(len(first), bool))

    def probabilities(self, log_odds: Floats, others: Looks, two_stream: bool) -> Floats:
        """Held back where looks are known to prove less than they seem to."""
        trust = min(EASY_NEUTRAL * self.look.weight[0] / self.look.neutral[0], 1) ** 3
        scores = 1 / (1 + np.exp(-np.minimum(log_odds, trust * log_odds)))
        both, first, second = self._beside(others)
        return np.minimum(
            scores, np.where(both.day_against_night(first, second) & (not two_stream), ACROSS_LIGHT, SUREST)
        )

    def _beside(self, others: Looks) -> tuple[Looks, Ints, Ints]:
        both = Looks(*(np.concatenate([getattr(each, f.name) for each in (self.look, others)]) for f in fields(Looks)))
        return both, np.zeros(len(others.weight), int), np.arange(len(others.weight)) + 1


def pooled(rows: Columns, labels: Ints) -> Looks:
    """One look for each label of these rows of the index, in rising order."""
    weight, sums, neutral, infrared = (summed(rows[key], labels) for key in ("weight", "vector", "neutral", "infrared"))
    return Looks(weight, sums, neutral, neutral, infrared)


def rank(query: Query, rows: Columns, person: Ints, admitted: np.ndarray, people: int, two_stream: bool) -> list[Hit]:
    """`rows` are the shortlist's, out of `people` who could be the answer. Filters change no probability."""
    if not admitted.any():
        return []
    likeness = np.vecdot(rows["vector"], query.look.sums[0]) / rows["weight"]
    ids, label = np.unique(person, return_inverse=True)
    shown, looks = _best_rows(label, likeness, admitted), pooled(rows, label)
    # A person's pooled look is steadier, and their nearest tracklet is more often from the side that a photo shows.
    nearest = replace(looks, sums=rows["vector"][best_of_each(label, likeness)])
    crowd = max(CROWD_PER_PERSON * max(people, len(ids)), LEAST_CROWD)
    odds = np.exp((query.evidence(looks) + query.evidence(nearest)).astype(float) / 2) / crowd
    log_odds = np.log(odds / (1 + _rivalry(looks, crowd) @ odds))
    places = label[shown]
    scores = query.probabilities(log_odds, looks, two_stream)[places]
    return [
        Hit(int(person[shown[i]]), float(scores[i]), int(rows["id"][shown[i]]))
        for i in np.lexsort((-log_odds[places], -scores))
    ]


def _best_rows(person: Ints, likeness: Floats, among: np.ndarray) -> Ints:
    """The best row of each of the most alike people."""
    rows = np.flatnonzero(among)
    best = rows[best_of_each(person[rows], likeness[rows])]
    return best[np.argsort(-likeness[best], kind="stable")[:SHORTLIST]]


def _rivalry(looks: Looks, crowd: int) -> Floats:
    """For each pair, the chance that they are two people. Two ids of one person do not compete."""
    rivalry = 1 / (1 + np.exp(looks.evidence_of_all_pairs()) / crowd)
    np.fill_diagonal(rivalry, 0)
    return rivalry
