"""Keep our dependencies from reporting home, installing packages or unpickling freely."""

import os

_SWITCHES = {
    "YOLO_OFFLINE": "true",  # No analytics, crash reports or update checks. We download weights ourselves.
    "YOLO_AUTOINSTALL": "false",
    "ULTRALYTICS_SAFE_LOAD": "true",
    "OPENVINO_TELEMETRY_OPTOUT": "1",  # NNCF reports through the same package.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "true",  # Else transformers asks a web service to convert old files.
}
_most_cores: int | None = None


def restrain_dependencies() -> None:
    """Must run before those libraries are imported: they read the switches once."""
    os.environ.update(_SWITCHES)
    os.environ.setdefault("YOLO_VERBOSE", "false")
    # Idle OpenBLAS threads would spin for a tenth of a second after each call, on cores that other stages need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")


def limit_cores(cores: int) -> None:
    """For a process that has only a share of its machine. Must run before any network is loaded."""
    global _most_cores
    _most_cores = cores


def core_count() -> int:
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(present, _most_cores or present)
