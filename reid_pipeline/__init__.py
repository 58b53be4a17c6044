"""Follow people across cameras."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reid_pipeline.errors import ReidError
from reid_pipeline.runtime.environment import restrain_dependencies

if TYPE_CHECKING:
    from reid_pipeline.api import Run, demo, export, link, run

__all__ = ["ReidError", "Run", "demo", "export", "link", "run"]

restrain_dependencies()


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` stays quick."""
    if name in __all__:
        return getattr(import_module("reid_pipeline.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
