"""How much likelier two looks are to be one person's than two strangers'."""

from dataclasses import dataclass, fields

import numpy as np

from reid_pipeline.core.pairs import dots
from reid_pipeline.core.records import Floats, Ints

SLOPE = 20.0
"""The log-likelihood ratio is close to a straight line in the calibrated cosine, of much the same slope everywhere."""
UNLIKE_SHARE = 0.6
"""Unlike looks say less than like ones: a turn or a shadow changes anyone."""
MOST_LENIENT_ODDS = 1.5
HALF_KNOWN_WEIGHT = 0.5
"""The summed crop quality at which half of a look is signal."""


def signal(first: Floats, second: Floats) -> Floats:
    """The factor by which noise lowers the cosine of two looks with these weights."""
    return np.sqrt(first / (first + HALF_KNOWN_WEIGHT) * second / (second + HALF_KNOWN_WEIGHT))


@dataclass
class Looks:
    """One row for each tracklet or group of them. Every field is multiplied by the weight, so merging is adding."""

    weight: Floats
    sums: Floats
    """Calibrated unit vectors."""
    neutral: Floats
    """The cosine that says nothing either way, in the cameras that saw it."""
    lenient: Floats
    """A lower neutral cosine, enough to suggest a link across cameras and never to make one."""
    infrared: Floats

    def __post_init__(self) -> None:
        self.length = np.linalg.norm(self.sums, axis=1) + 1e-9

    def copy(self) -> "Looks":
        return Looks(*(getattr(self, field.name).copy() for field in fields(self)))

    def absorb(self, kept: Ints, gone: Ints) -> None:
        """No row may occur twice."""
        for values in (getattr(self, field.name) for field in fields(self)):
            values[kept] += values[gone]
        self.length[kept] = np.linalg.norm(self.sums[kept], axis=1) + 1e-9

    def evidence(self, first: Ints, second: Ints, across_cameras: np.ndarray) -> Floats:
        """Log-likelihood ratios."""
        cosines = dots(self.sums, first, second) / (self.length[first] * self.length[second])
        return self._evidence(cosines, [first], second, across_cameras)

    def evidence_of_all_pairs(self) -> Floats:
        """Square."""
        rows, vectors = np.arange(len(self.weight)), self.sums / self.length[:, None]
        return self._evidence(vectors @ vectors.T, [rows[:, None]], rows, np.zeros(1, bool))

    def evidence_if_merged(self, first: Ints, second: Ints, third: Ints, across_cameras: np.ndarray) -> Floats:
        """Of `first` and `second` as one, against `third`."""
        squared = self.length[first] ** 2 + self.length[second] ** 2 + 2 * dots(self.sums, first, second)
        products = dots(self.sums, first, third) + dots(self.sums, second, third)
        cosines = products / (np.sqrt(np.maximum(squared, 1e-12)) * self.length[third])
        return self._evidence(cosines, [first, second], third, across_cameras)

    def day_against_night(self, first: Ints, second: Ints) -> np.ndarray:
        return np.abs(self.infrared[first] / self.weight[first] - self.infrared[second] / self.weight[second]) > 0.9

    def _evidence(self, cosines: Floats, parts: list[Ints], other: Ints, across_cameras: np.ndarray) -> Floats:
        weight = np.sum([self.weight[rows] for rows in parts], 0)
        neutrals, lenients = (
            (sum(values[rows] for rows in parts) / weight, values[other] / self.weight[other])
            for values in (self.neutral, self.lenient)
        )
        clear, neutral = signal(weight, self.weight[other]), np.add(*neutrals) / 2
        allowance = np.maximum(neutrals[0] - lenients[0], neutrals[1] - lenients[1]) * across_cameras
        plain = SLOPE * clear * (cosines - clear * neutral)
        odds = np.maximum(plain, np.minimum(plain + SLOPE * clear**2 * allowance, MOST_LENIENT_ODDS))
        return np.where(odds < 0, UNLIKE_SHARE * odds, odds)
