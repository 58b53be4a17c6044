import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from reid_pipeline import ReidError
from reid_pipeline.runtime.dispatcher import Dispatcher


class Device:
    """Answers each image with its level, once it is let go."""

    def __init__(self, room=99, held=False):
        self.room, self.batches, self.threads = room, [], set()
        self.entered, self.go = threading.Event(), threading.Event()
        if not held:
            self.go.set()

    def __call__(self, images, size):
        self.threads.add(threading.current_thread())
        self.entered.set()
        assert self.go.wait(60)
        if size > self.room:
            raise MemoryError
        levels = np.stack(images)[:, 0, 0, 0].tolist()
        self.batches.append(levels)
        if 13 in levels:
            raise ValueError("unlucky")
        return levels


def images(*levels, side=2):
    return [np.full((side, side, 3), level, np.uint8) for level in levels]


def queued_behind_a_busy_device(device, size, calls):
    dispatcher = Dispatcher("net", [device], size)
    with ThreadPoolExecutor(1 + len(calls)) as callers:
        callers.submit(dispatcher.run, images(0))
        assert device.entered.wait(60)
        answers = []
        for call in calls:
            waiting = len(dispatcher._waiting)
            answers.append(callers.submit(dispatcher.run, call))
            while len(dispatcher._waiting) == waiting:
                time.sleep(0.001)
        device.go.set()
    return dispatcher, answers


def test_calls_of_one_shape_share_batches_and_the_oldest_goes_first():
    device = Device(held=True)
    _, answers = queued_behind_a_busy_device(device, 4, [images(1, 2), images(3, side=4), images(4), images(5, 6)])
    assert [answer.result() for answer in answers] == [[1, 2], [3], [4], [5, 6]]
    assert device.batches == [[0], [1, 2, 4, 5], [3], [6]]


def test_an_error_reaches_every_caller_in_its_batch_and_no_other():
    dispatcher, answers = queued_behind_a_busy_device(Device(held=True), 2, [images(13), images(1), images(2)])
    assert [str(answer.exception()) for answer in answers[:2]] == ["unlucky", "unlucky"]
    assert answers[2].result() == [2]
    assert dispatcher.run(images(3)) == [3]


def test_a_second_device_takes_only_what_the_first_cannot():
    first, second = Device(held=True), Device(held=True)
    dispatcher = Dispatcher("net", [first, second], 2)
    with ThreadPoolExecutor(1) as caller:
        answer = caller.submit(dispatcher.run, images(1, 2, 3, 4))
        assert first.entered.wait(60) and second.entered.wait(60)
        first.go.set()
        second.go.set()
    assert answer.result() == [1, 2, 3, 4]
    spare = Device()
    assert Dispatcher("net", [Device(), spare], 2).run(images(1, 2)) == [1, 2]
    assert not spare.threads


def test_lack_of_memory_shrinks_the_batch_then_drops_the_device_then_is_an_error():
    tight = Device(room=2)
    assert Dispatcher("net", [Device(room=0), tight], 8).run(images(1, 2, 3)) == [1, 2, 3]
    assert max(map(len, tight.batches)) == 2
    with pytest.raises(ReidError, match="too little free memory for net"):
        Dispatcher("net", [Device(room=0), Device(room=0)], 8).run(images(1, 2, 3))


@pytest.mark.slow
def test_many_callers_get_their_own_answers_and_no_thread_is_left():
    devices = [Device(), Device(room=2), Device(room=0)]
    dispatcher = Dispatcher("net", devices, 4)
    rng = np.random.default_rng(0)
    calls = [rng.integers(20, 256, rng.integers(12)).tolist() for _ in range(400)]
    with ThreadPoolExecutor(24) as callers:
        answers = callers.map(dispatcher.run, [images(*levels, side=1 + len(levels) % 3) for levels in calls])
        assert list(answers) == calls
    del dispatcher
    gc.collect()
    for thread in set().union(*(device.threads for device in devices)):
        thread.join(60)
        assert not thread.is_alive()
