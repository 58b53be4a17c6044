"""Keep our dependencies from reporting home or installing packages, and leave the host program's settings alone."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
SWITCHES = {
    "YOLO_OFFLINE": "true",  # No analytics, crash reports or update checks. We download weights ourselves.
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "ULTRALYTICS_SAFE_LOAD": "true",
    "OPENVINO_TELEMETRY_OPTOUT": "1",  # NNCF reports through the same package.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "true",  # Else transformers asks a web service to convert old files.
}
_switching = threading.RLock()
_most_cores: int | None = None


def restrain_dependencies() -> None:
    """For a process that is ours alone. Must run before those libraries are imported: they read the switches once."""
    os.environ.update(SWITCHES)
    # Idle OpenBLAS threads would spin for a tenth of a second after each call, on cores that other stages need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")


@contextmanager
def restrained() -> Iterator[None]:
    """For importing such a library in someone else's process. Variables that the library sets are taken back too."""
    with _switching:
        before = os.environ.copy()
        os.environ.update(SWITCHES)
        try:
            yield
        finally:
            for name in os.environ.keys() - before.keys():
                del os.environ[name]
            os.environ.update(before.items() - os.environ.items())


def limit_cores(cores: int) -> None:
    """For a process that has only a share of its machine. Must run before any network is loaded."""
    global _most_cores
    _most_cores = cores


def core_count() -> int:
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(present, _most_cores or present)
