"""Tell a job that has hung from one that is slow."""

import threading
import time
from contextlib import suppress

import psutil

STALL_S = 120.0
"""How long a job may show no sign of progress in an idle worker."""
BUSY_PATIENCE = 10
"""It may take this many times as long in a busy one. Not for ever, because waiting for a hung GPU keeps a core busy."""
BUSY_CORES = 0.1
LOOK_EVERY_S = 1.0


class WatchedStop(threading.Event):
    """Readers ask it at every packet, which shows progress even while they pass over footage that is not wanted."""

    asked = False

    def is_set(self) -> bool:
        self.asked = True
        return super().is_set()


class StallWatch:
    """For the jobs of this process, by number."""

    def __init__(self) -> None:
        self._quiet_s: dict[int, float] = {}
        self._looked_s, self._cpu_s = time.monotonic(), cpu_seconds()

    def note_progress(self, number: int) -> None:
        self._quiet_s[number] = 0.0

    def forget(self, number: int) -> None:
        del self._quiet_s[number]

    def stalled(self) -> list[int]:
        """Only time during which this is asked often counts: otherwise the jobs are waiting for the driver."""
        if (passed_s := time.monotonic() - self._looked_s) < LOOK_EVERY_S:
            return []
        before_s, self._cpu_s, self._looked_s = self._cpu_s, cpu_seconds(), self._looked_s + passed_s
        busy = self._cpu_s - before_s > BUSY_CORES * passed_s
        for number in self._quiet_s:
            self._quiet_s[number] += LOOK_EVERY_S / (BUSY_PATIENCE if busy else 1)
        return [number for number, quiet_s in self._quiet_s.items() if quiet_s > STALL_S]


def cpu_seconds() -> float:
    """With that of child processes, in which networks are converted."""
    own, total_s = psutil.Process(), 0.0
    for process in (own, *own.children()):
        with suppress(psutil.Error):
            total_s += sum(process.cpu_times()[:2])
    return total_s
