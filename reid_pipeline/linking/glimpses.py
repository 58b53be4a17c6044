"""Tell people from glimpses."""

import numpy as np

from reid_pipeline.core.observations import Observations
from reid_pipeline.core.records import USABLE_WEIGHT, Ints
from reid_pipeline.linking.timing import USUAL_PERIOD_S, frame_periods_s, speed_ups

LONGEST_GLIMPSE_S = 4.0


def glimpses(seen: Observations, group: Ints) -> np.ndarray:
    """Brief, with no usable crop: more often a second box on someone, or a part of them, than a person."""
    unseen_s = (frame_periods_s(seen) * (speed_up := speed_ups(seen)) - USUAL_PERIOD_S).clip(0)
    # At a low rate, much of a stay lies before its first detection and after its last.
    stay_s = (seen.end_s - seen.start_s) * speed_up + unseen_s
    weight, duration_s = np.bincount(group, seen.weight), np.bincount(group, stay_s)
    # So is one detection that the tracker took for part of a longer track, and that looks could not place.
    stray = (np.bincount(group, np.diff(seen.bounds))[group] == 1) & (np.bincount(seen.track)[seen.track] > 1)
    return stray | ((weight < USABLE_WEIGHT) & (duration_s < LONGEST_GLIMPSE_S))[group]
