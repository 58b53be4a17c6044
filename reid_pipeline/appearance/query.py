"""The look of someone who is sought, and the probability that another look is theirs."""

from dataclasses import dataclass, fields, replace

import numpy as np

from reid_pipeline.appearance.looks import Looks
from reid_pipeline.appearance.odds import MOST_BY_LOOKS_ACROSS_LIGHT, held_below, probability_of
from reid_pipeline.core.records import Floats, Ints

SUREST = 0.99
EASY_NEUTRAL = 0.28
"""Where strangers are more alike than this, some are as alike as two views of one person."""
CROWD_PER_PERSON, LEAST_CROWD = 2, 12
"""The prior odds are one to the crowd: someone sought is as often absent as not."""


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

    def chances_one_by_one(self, others: Looks, crowd: int, two_stream: bool) -> Floats:
        """That each is the one sought, where one in `crowd` is before looks are compared."""
        return self._probabilities(self.evidence(others) - np.log(crowd), others, two_stream)

    def chances_among(self, people: Looks, nearest: Floats, population: int, two_stream: bool) -> tuple[Floats, Floats]:
        """That each is the one sought, where they compete for it, and the log odds before those are held back.

        `people` are the likeliest of `population`. `nearest` has the vector of each one's most alike tracklet.
        """
        # A person's pooled look is steadier, and their nearest tracklet is more often from the side that a photo shows.
        evidence = (self.evidence(people) + self.evidence(replace(people, sums=nearest))).astype(float) / 2
        crowd = max(CROWD_PER_PERSON * max(population, len(evidence)), LEAST_CROWD)
        odds = np.exp(evidence) / crowd
        log_odds = np.log(odds / (1 + _rivalry(people, crowd) @ odds))
        return self._probabilities(log_odds, people, two_stream), log_odds

    def _probabilities(self, log_odds: Floats, others: Looks, two_stream: bool) -> Floats:
        """Held back where looks are known to prove less than they seem to."""
        trust = min(EASY_NEUTRAL * self.look.weight[0] / self.look.neutral[0], 1) ** 3
        both, first, second = self._beside(others)
        unsure = both.day_against_night(first, second) & (not two_stream)
        log_odds = held_below(np.minimum(log_odds, trust * log_odds), MOST_BY_LOOKS_ACROSS_LIGHT, unsure)
        return np.minimum(probability_of(log_odds), SUREST)

    def _beside(self, others: Looks) -> tuple[Looks, Ints, Ints]:
        both = Looks(*(np.concatenate([getattr(each, f.name) for each in (self.look, others)]) for f in fields(Looks)))
        return both, np.zeros(len(others.weight), int), np.arange(len(others.weight)) + 1


def _rivalry(looks: Looks, crowd: int) -> Floats:
    """For each pair, the chance that they are two people. Two ids of one person do not compete."""
    rivalry = probability_of(np.log(crowd) - looks.evidence_of_all_pairs())
    np.fill_diagonal(rivalry, 0)
    return rivalry
