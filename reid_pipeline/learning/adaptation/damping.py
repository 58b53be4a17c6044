"""Shrink the directions in which one person's crops differ at a site: pose, background and changing light."""

import numpy as np
import torch
from torch import nn

from reid_pipeline.appearance.projection import fit_projection
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.records import Floats
from reid_pipeline.learning.adaptation.site_sample import SiteSample
from reid_pipeline.reid.model import AGW


def fit_damping(sample: SiteSample, embeddings: Floats, used: np.ndarray) -> Floats:
    """The linker's damping, as a square matrix for whole embeddings."""
    weight, views = sample.seen.weight[np.unique(sample.row[used])], sample.by_tracklet(embeddings, used)
    projection = fit_projection(weight, lambda rows: [views[row] for row in rows])
    basis, damping = projection.basis, projection.damping
    # Directions that these crops never showed stay as they are: later people will differ in them.
    change = basis @ (damping @ unit(damping.T) - np.eye(len(damping))) @ basis.T
    return (np.eye(len(basis)) + change).astype(np.float32)


@torch.no_grad()
def fold_damping(model: AGW, damping: Floats) -> None:
    """The BNNeck is affine, so this becomes a linear layer before it."""
    neck, matrix = model.bottleneck, torch.from_numpy(damping)
    mean, variance = neck.get_buffer("running_mean"), neck.get_buffer("running_var")
    scale = neck.weight / (variance + neck.eps).sqrt()
    weight = matrix.T * scale
    if isinstance(model.reduction, nn.Linear):
        weight = weight @ model.reduction.weight
    model.reduction = nn.Linear(weight.shape[1], len(weight), bias=False)
    model.reduction.weight.copy_(weight)
    mean.copy_((mean * scale - neck.bias) @ matrix)
    for tensor, value in ((variance, 1 - neck.eps), (neck.weight, 1), (neck.bias, 0)):
        tensor.fill_(value)
    model.spec = model.spec.model_copy(update={"reduced_width": len(weight)})
