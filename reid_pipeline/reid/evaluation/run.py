"""Run an embedder over a data set or a list of image files."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import get_args

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.records import Floats
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.datasets import open_dataset
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.reid.evaluation.embedding import CropEmbedder, Sampling, embed_crops
from reid_pipeline.reid.evaluation.scoring import score_embedder
from reid_pipeline.reid.outputs import new_file


def evaluate(
    root: str | Path,
    dataset: str = "market1501",
    embedder: str | Path | None = None,
    *,
    split: int = 0,
    rerank: bool = False,
    sampling: Sampling = "dense",
    picture: str | Path | None = None,
    overwrite: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> dict[str, float]:
    """rank1, rank3, rank5, rank10, rank20, mAP and mINP, in percent, under the data set's published protocol."""
    if sampling not in get_args(Sampling):
        raise ReidError(f"unknown sampling '{sampling}': choose from {', '.join(get_args(Sampling))}")
    trials = open_dataset(dataset, root, split).trials()
    with new_file(Path(picture), (".png", ".jpg"), overwrite) if picture else nullcontext() as draft:
        loaded = Embedder(embedder, device, precision)
        network: CropEmbedder = loaded
        if loaded.spec.frame_pooling == "gem" and any(len(query.crops) > 1 for query in trials[0].queries):
            from reid_pipeline.reid.evaluation.whole_clips import WholeClipEmbedder

            network = WholeClipEmbedder(resolve_embedder(embedder), loaded.record.device)
        return score_embedder(network, trials, rerank, sampling, draft)


def embed_images(
    images: str | Path | Sequence[str | Path],
    embedder: str | Path | None = None,
    *,
    infrared: bool = False,
    device: str = "auto",
    precision: str = "auto",
) -> Floats:
    """One float32 unit vector for each image of a person, in order: (N, D). Dot products are cosine similarities."""
    paths = [Path(image) for image in ([images] if isinstance(images, str | Path) else images)]
    if not paths:
        raise ReidError("there are no images to embed")
    for path in paths:
        if not path.is_file():
            raise ReidError(f"{path} is not a file")
    return unit(embed_crops(Embedder(embedder, device, precision), paths, infrared))
