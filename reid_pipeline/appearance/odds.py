"""From evidence to probability. The linker, search and the watch list all end here."""

import numpy as np

from reid_pipeline.core.records import Floats

MOST_BY_LOOKS_ACROSS_LIGHT = 0.45
MOST_WITH_TIMES_ACROSS_LIGHT = 0.8
"""The most that looks alone, and looks with times, can say about an infrared and a colour sighting."""


def log_odds_of(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))


def probability_of(log_odds: Floats | float) -> Floats:
    """The logistic function, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(np.asarray(log_odds, float) / 2)


def held_below(log_odds: Floats, probability: float, where: np.ndarray) -> Floats:
    return np.where(where, np.minimum(log_odds, log_odds_of(probability)), log_odds)
