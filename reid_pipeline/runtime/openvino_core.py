"""The one place that imports OpenVINO, which would report the import to Intel."""

from functools import cache

from reid_pipeline.runtime.environment import restrained

with restrained():
    import openvino as ov
    from openvino import passes

__all__ = ["core", "ov", "passes"]


@cache
def core() -> ov.Core:
    """The only one. Each installs a signal stack, and if two are freed out of order, Ctrl-C crashes the process."""
    return ov.Core()
