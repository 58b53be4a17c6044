"""Merge the images of concurrent callers into batches, and spread those over devices."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Floats, Pixels

log = logging.getLogger(__name__)

RunBatch = Callable[[Sequence[Pixels], int], Sequence[Floats]]
"""Runs images of one shape on one device, padded to the given batch size. Raises MemoryError if that does not fit."""

_Job = tuple[Pixels, Future[Floats]]


@dataclass(eq=False)
class _Device:
    run: RunBatch
    size: int
    busy: bool = False
    # Always the same thread, since PyTorch keeps cuDNN's plans per thread. It ends when the dispatcher is freed.
    thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, thread_name_prefix="gpu"))


class Dispatcher:
    """Never waits for a batch to fill: images gather by themselves while the devices are busy."""

    def __init__(self, label: str, devices: Sequence[RunBatch], batch_size: int) -> None:
        self._label = label
        self._devices = [_Device(run, batch_size) for run in devices]
        self._waiting: list[_Job] = []
        self._lock = threading.Lock()

    def run(self, images: Sequence[Pixels]) -> list[Floats]:
        jobs: list[_Job] = [(image, Future()) for image in images]
        try:
            with self._lock:
                self._waiting += jobs
                self._wake()
            return [output.result() for _, output in jobs]
        except BaseException:  # After an error or Ctrl-C, nobody wants the rest.
            unwanted = {output for _, output in jobs}
            with self._lock:
                self._waiting = [job for job in self._waiting if job[1] not in unwanted]
            raise

    def _wake(self) -> None:
        """A further device starts only for what the busy ones cannot take in their next batch."""
        left = len(self._waiting) - sum(device.size for device in self._devices if device.busy)
        for device in self._devices:
            if left > 0 and not device.busy:
                device.thread.submit(self._work, device)
                device.busy = True
                left -= device.size

    def _work(self, device: _Device) -> None:
        while batch := self._take(device):
            try:
                outputs = device.run([image for image, _ in batch], device.size)
                answers = list(zip(batch, outputs, strict=True))
            except MemoryError:
                self._shrink(device, batch)
            except BaseException as error:
                _fail(batch, error)
            else:
                for (_, output), answer in answers:
                    output.set_result(answer)

    def _take(self, device: _Device) -> list[_Job]:
        """The oldest image, and those of its shape that came next."""
        batch: list[_Job] = []
        rest: list[_Job] = []
        with self._lock:
            if device in self._devices:
                for job in self._waiting:
                    fits = len(batch) < device.size and job[0].shape == self._waiting[0][0].shape
                    (batch if fits else rest).append(job)
                self._waiting = rest
            device.busy = bool(batch)
        return batch

    def _shrink(self, device: _Device, batch: list[_Job]) -> None:
        with self._lock:
            if device.size > 1:
                device.size //= 2
                log.warning("A GPU is out of memory: %s goes on in batches of %d.", self._label, device.size)
            elif len(self._devices) > 1:
                self._devices.remove(device)
                log.warning("A GPU is out of memory: %s goes on without it.", self._label)
            else:
                _fail(batch, ReidError(f"the GPU has too little free memory for {self._label}"))
                return
            self._waiting[:0] = batch
            self._wake()


def _fail(batch: list[_Job], error: BaseException) -> None:
    for _, output in batch:
        output.set_exception(error)
