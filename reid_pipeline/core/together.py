"""Who was seen together. Two tracklets that one recording shows at once are two people."""

import numpy as np

from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import distinct, keys_of, overlapping
from reid_pipeline.core.records import Floats, Ints


def seen_together(seen: Observations) -> Ints:
    """Sorted keys of the pairs of rows. Where two files of a camera overlap, their tracklets may be one person."""
    first, second, _ = shared_time(seen.recording, seen.start_s, seen.end_s, np.arange(len(seen)))
    return distinct(keys_of(first, second))


def shared_time(recording: Ints, start_s: Floats, end_s: Floats, chosen: Ints) -> tuple[Ints, Ints, Floats]:
    """Each chosen row, each other row that its recording shows at the same moment, and for how many seconds."""
    # Recordings one after another, so that one sorted search serves them all.
    shift_s = recording * (float(end_s.max(initial=0)) + 1)
    starts, ends = start_s + shift_s, end_s + shift_s
    places, other = overlapping((starts[chosen], ends[chosen]), (starts, ends))
    own = chosen[places]
    own, other = own[own != other], other[own != other]
    return own, other, np.minimum(end_s[own], end_s[other]) - np.maximum(start_s[own], start_s[other])
