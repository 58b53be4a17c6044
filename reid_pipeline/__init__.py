"""Follow people across cameras."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reid_pipeline.core.errors import ReidError

if TYPE_CHECKING:
    from reid_pipeline.api.cameras_file import init
    from reid_pipeline.api.checking import check
    from reid_pipeline.api.runs import Run, demo, erase, export, link, reembed, run, score
    from reid_pipeline.gallery import decisions
    from reid_pipeline.learning.adaptation.run import adapt
    from reid_pipeline.learning.dataset import write_dataset
    from reid_pipeline.reid.embedder import Embedder
    from reid_pipeline.reid.evaluation.run import embed_images, evaluate
    from reid_pipeline.reid.export import export_model
    from reid_pipeline.reid.training.run import train
    from reid_pipeline.review.server import serve_review
    from reid_pipeline.search.request import search_run

__all__ = [
    "Embedder",
    "ReidError",
    "Run",
    "adapt",
    "check",
    "decisions",
    "demo",
    "embed_images",
    "erase",
    "evaluate",
    "export",
    "export_model",
    "init",
    "link",
    "reembed",
    "run",
    "score",
    "search_run",
    "serve_review",
    "train",
    "write_dataset",
]

_HOMES = {
    "Embedder": "reid.embedder",
    "adapt": "learning.adaptation.run",
    "check": "api.checking",
    "embed_images": "reid.evaluation.run",
    "evaluate": "reid.evaluation.run",
    "export_model": "reid.export",
    "init": "api.cameras_file",
    "serve_review": "review.server",
    "search_run": "search.request",
    "train": "reid.training.run",
    "write_dataset": "learning.dataset",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` stays quick."""
    if name == "decisions":
        return import_module(f"{__name__}.gallery.decisions")
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.runs')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
