"""Score an embedder on a data set."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import Progress

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets.samples import Trial
from reid_pipeline.reid.evaluation.embedding import CropEmbedder, Sampling, embed_samples
from reid_pipeline.reid.evaluation.metrics import distance_rows, score_trial
from reid_pipeline.reid.evaluation.picture import RankedLists
from reid_pipeline.reid.evaluation.reranking import reranked_distance_rows


def score_embedder(
    embedder: CropEmbedder,
    trials: Sequence[Trial],
    rerank: bool = False,
    sampling: Sampling = "dense",
    picture: Path | None = None,
) -> dict[str, float]:
    """The mean of the trials' scores. The picture shows the first trial."""
    if not all(trial.queries and trial.gallery for trial in trials):
        raise ReidError("the data set has no queries or no gallery")
    samples = list(dict.fromkeys(sample for trial in trials for sample in (*trial.queries, *trial.gallery)))
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Embedding", total=len(samples))
        embeddings = embed_samples(embedder, samples, sampling, lambda count: progress.advance(bar, count))
    if not all(np.isfinite(embedding).all() for embedding in embeddings.values()):
        raise ReidError("the embedder gave values that are not finite: try fp32 precision")

    measure = reranked_distance_rows if rerank else distance_rows
    lists = RankedLists(trials[0])
    scores = []
    for trial in trials:
        rows = measure(*(np.stack([embeddings[sample] for sample in side]) for side in (trial.queries, trial.gallery)))
        scores.append(score_trial(trial, lists.watch(rows) if picture and trial is trials[0] else rows))
    if picture:
        lists.save(picture)
    return {name: float(np.mean([each[name] for each in scores])) for name in scores[0]}
