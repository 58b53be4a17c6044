"""Run stages in threads joined by bounded queues. The stages themselves are plain iterators."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

_POLL_S = 0.1


@dataclass
class _Ended:
    error: BaseException | None


def in_threads(
    streams: Iterable[Iterable[Item]], workers: int, depth: int, on_failure: Callable[[], None] = lambda: None
) -> Generator[Item, None, None]:
    """Yield the items of all streams, of which `workers` run at a time, at most `depth` items ahead.

    A stream's exception is raised here. When this generator ends, for whatever reason, so do its threads.
    If it ends early, `on_failure` is called first, to wake any stream that waits for something else.
    """
    waiting = iter(streams)
    taking = threading.Lock()
    items: queue.Queue[Item | _Ended] = queue.Queue(depth)
    abandoned = threading.Event()

    def put(item: Item | _Ended) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                items.put(item, timeout=_POLL_S)
                return True
        return False

    def work() -> None:
        try:
            while not abandoned.is_set():
                with taking:
                    stream = next(waiting, None)
                if stream is None:
                    break
                try:
                    all(map(put, stream))
                finally:
                    if isinstance(stream, Generator):
                        stream.close()
            put(_Ended(None))
        except BaseException as error:
            put(_Ended(error))

    threads = [threading.Thread(target=work, daemon=True) for _ in range(workers)]
    for thread in threads:
        thread.start()
    try:
        while workers:
            item = items.get()
            if not isinstance(item, _Ended):
                yield item
            elif item.error:
                raise item.error
            else:
                workers -= 1
    finally:
        abandoned.set()
        if workers:
            on_failure()
        for thread in threads:
            thread.join()


def in_thread(stream: Iterable[Item], depth: int) -> Generator[Item, None, None]:
    return in_threads([stream], 1, depth)


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
