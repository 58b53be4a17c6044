import threading
from contextlib import closing
from itertools import count

import pytest

from reid_pipeline.pipeline.workers import in_thread, in_threads


def test_each_stream_keeps_its_order():
    items = list(in_threads([range(0, 50), range(50, 100), range(100, 150)], workers=2, depth=1))
    assert sorted(items) == list(range(150))
    assert [item for item in items if 50 <= item < 100] == list(range(50, 100))


def test_a_failure_surfaces_and_stops_the_other_streams():
    def failing():
        yield 1
        raise KeyError("broken")

    before = threading.active_count()
    with pytest.raises(KeyError, match="broken"):
        list(in_threads([count(), in_thread(failing(), 1)], workers=2, depth=1))
    assert threading.active_count() == before


def test_a_stage_runs_no_further_ahead_than_its_queue():
    source = count()
    with closing(in_thread(source, depth=3)) as items:
        next(items)
    assert next(source) <= 5
