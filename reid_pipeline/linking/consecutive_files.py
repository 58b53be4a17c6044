"""Whether one recording carries on from another, where no clock says so."""

import re

import numpy as np

from reid_pipeline.core.geometry import to_centre_size
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import grouped
from reid_pipeline.core.records import Ints
from reid_pipeline.linking.timing import frame_periods_s

AT_SEAM_S = 0.5
MOST_SHIFT, MOST_SHIFT_PER_S = 0.3, 0.8
"""Of a box's centre and size across the seam, in body heights. The second holds where frames are far apart."""
_LAST_NUMBER = re.compile(r"(.*?)([0-9]+)([^0-9]*)\.[^.]+", re.DOTALL)


def carried_on(seen: Observations) -> set[int]:
    """The recordings that have the next number after the one before, and begin with its people where it left them.

    Numbers alone prove nothing: motion-triggered clips are numbered too, and lie hours apart.
    """
    rows, found = grouped(seen.recording), set()
    periods_s = frame_periods_s(seen)
    for index in rows.keys() & {before + 1 for before in rows}:
        before, after = seen.recordings[index - 1], seen.recordings[index]
        if before.start or after.start or before.camera != after.camera or not _is_next(before.name, after.name):
            continue
        period_s = periods_s[rows[index - 1][0]]
        ending = rows[index - 1][seen.end_s[rows[index - 1]] >= before.duration_s - max(AT_SEAM_S, 1.01 * period_s)]
        starting = rows[index][seen.start_s[rows[index]] <= AT_SEAM_S]
        if len(ending) and len(starting) and _most_stay(seen, ending, starting, period_s):
            found.add(index)
    return found


def _is_next(before: str, after: str) -> bool:
    first, second = _LAST_NUMBER.fullmatch(before), _LAST_NUMBER.fullmatch(after)
    return bool(first and second and first.group(1, 3) == second.group(1, 3) and int(first[2]) + 1 == int(second[2]))


def _most_stay(seen: Observations, ending: Ints, starting: Ints, period_s: float) -> bool:
    last = to_centre_size(seen.steps["box"][seen.bounds[ending + 1] - 1])[:, None]
    first = to_centre_size(seen.steps["box"][seen.bounds[starting]])
    near = np.abs(last - first).max(-1) <= max(MOST_SHIFT, MOST_SHIFT_PER_S * period_s) * first[:, 3]
    return bool(near.any(0).sum() + near.any(1).sum() > (len(ending) + len(starting)) / 2)
