from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from reid_pipeline.core.together import shared_time

TRACKLET = st.tuples(st.sampled_from([0, 1, 2, 99_999]), st.integers(0, 12), st.integers(0, 6), st.booleans())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(TRACKLET, max_size=12))
def test_tracklets_share_time_exactly_where_one_recording_shows_both(tracklets):
    recording, first_frame, frames, is_chosen = np.array(tracklets, int).reshape(-1, 4).T
    start_s, end_s, chosen = first_frame / 25, (first_frame + frames) / 25, np.flatnonzero(is_chosen)
    expected = [
        (a, b, min(end_s[a], end_s[b]) - max(start_s[a], start_s[b]))
        for a, b in product(chosen, range(len(tracklets)))
        if a != b and recording[a] == recording[b]
    ]
    found = zip(*shared_time(recording, start_s, end_s, chosen), strict=True)
    assert sorted(found) == [each for each in expected if each[2] >= 0]
