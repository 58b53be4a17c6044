"""The odds that a tracklet carries on where another ended, in the same camera."""

import numpy as np

from reid_pipeline.core.geometry import at_edge, to_centre_size
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.linking.timelines import Timelines
from reid_pipeline.linking.timing import frame_periods_s, speed_ups

LONGEST_HIDDEN_S, LONGEST_HIDDEN_FRAMES = 4.0, 2.5
SPEED_S, MOST_SPEED_STEPS = 1.0, 5
"""A tracklet's speed at either end is measured over this long."""
PERFECT_ODDS = 6.0
"""Log odds for a tracklet that starts just when and where another was heading."""
# Spreads, in body heights.
PLACE_SPREAD, PLACE_SPREAD_PER_S, SPEED_SPREAD, HEIGHT_SPREAD = 0.12, 0.15, 0.5, 0.15
UNKNOWN_SPEED_SPREAD = 0.3
LEFT_THE_VIEW_COST = 2.0
MOST_TRACKER_ODDS = 12.0
LEAST_ODDS = -5.0


def continuations(seen: Observations, timelines: Timelines) -> tuple[Ints, Ints, Floats]:
    """Earlier rows, later rows, and the log odds from motion alone."""
    speed_up = speed_ups(seen)
    period_s = frame_periods_s(seen) * speed_up
    before, after = timelines.soon_after(np.maximum(LONGEST_HIDDEN_S, LONGEST_HIDDEN_FRAMES * period_s) / speed_up)
    steps = (SPEED_S / period_s.clip(1e-3)).round().clip(1, MOST_SPEED_STEPS).astype(int)
    first, last = seen.bounds[:-1], seen.bounds[1:] - 1
    end, end_speed = _state(seen, last, np.maximum(last - steps, first), speed_up)
    start, start_speed = _state(seen, first, np.minimum(first + steps, last), speed_up)
    hidden_s = (timelines.start_s[after] - timelines.end_s[before]) * speed_up[after]
    height = (end[before, 3:] + start[after, 3:]) / 2
    # A single detection shows no speed, and at low rates many tracklets are no more than that.
    speeds = (last > first)[before].astype(int) + (last > first)[after]
    heading = (end_speed[before] + start_speed[after]) * (hidden_s / speeds.clip(1))[:, None]
    spread = PLACE_SPREAD + np.where(speeds, PLACE_SPREAD_PER_S, UNKNOWN_SPEED_SPREAD) * hidden_s
    error = (((start[after, :2] - end[before, :2] - heading) / height) ** 2).sum(1) / spread**2
    error += (((start_speed[after] - end_speed[before]) / height) ** 2).sum(1) / SPEED_SPREAD**2
    error += np.log(start[after, 3] / end[before, 3]) ** 2 / HEIGHT_SPREAD**2
    odds = PERFECT_ODDS - 4.5 * np.log1p(error / 4) - 2 * np.log(spread / PLACE_SPREAD)

    leaving = at_edge(seen.steps["box"][last], seen.frame_size)[:, 0]
    odds -= LEFT_THE_VIEW_COST * (leaving[before] & (hidden_s > 1))
    doubt = seen.doubt[after].clip(1e-9, 1 - 1e-9)
    tracker_odds = np.minimum(np.log((1 - doubt) / doubt), MOST_TRACKER_ODDS)
    odds = np.where(seen.follows[after] == before, np.logaddexp(odds, tracker_odds) + 1, odds)
    likely = odds > LEAST_ODDS
    return before[likely], after[likely], odds[likely]


def _state(seen: Observations, step: Ints, other: Ints, speed_up: Floats) -> tuple[Floats, Floats]:
    """The box at `step` as centre and size, and the speed between the two steps, damped if they are close in time."""
    here, there = (to_centre_size(seen.steps["box"][each]) for each in (step, other))
    dt = ((seen.steps["offset_s"][step] - seen.steps["offset_s"][other]) * speed_up)[:, None]
    return here, (here - there)[:, :2] * dt / (dt**2 + 0.1)
