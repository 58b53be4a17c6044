"""Time functions and whole processes."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

COMMAND = [sys.executable, "-m", "reid_pipeline"]
MAXRSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e3


class Cost(NamedTuple):
    seconds: float
    processor_s: float
    peak_mb: float

    def cells(self) -> list[str]:
        return [f"{self.seconds:.2f}", f"{self.processor_s:.1f}", f"{self.peak_mb:.0f}"]


COST_HEADINGS = ["seconds", "processor seconds", "peak MB"]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(command: Sequence[object], **environment: str) -> Cost:
    """Run a command to its end. A child's peak memory starts at its parent's, so a tiny process stands between."""
    words = list(map(str, command))
    ended = subprocess.run(
        [sys.executable, "-I", "-S", __file__, *words], stdout=subprocess.PIPE, env=os.environ | environment
    )
    if ended.returncode:
        raise SystemExit(f"failed: {' '.join(words)}")
    return Cost(*map(float, ended.stdout.split()))


def median_cost(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def _print_cost(command: list[str]) -> int:
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / MAXRSS_PER_MB)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(_print_cost(sys.argv[1:]))
