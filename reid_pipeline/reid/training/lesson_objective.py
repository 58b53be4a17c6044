"""Teach a network to give, for a degraded picture, the stored target of the clean one."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid_pipeline.reid.datasets.samples import Sample, read_crop
from reid_pipeline.reid.model import AGW, ReidModel, normalise
from reid_pipeline.reid.spec import resize_crop
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.hardware import has_fast_bf16
from reid_pipeline.reid.training.objective import Objective

TEMPERATURE = 0.07
RANKING_WEIGHT = 0.5
PICTURES_TO_FIT = 4096
RIDGE = 0.1
"""As a share of the features' mean variance."""
_USUAL_WEIGHT = 0.02


class LessonObjective(Objective):
    """Matches the target itself, and how it ranks the other pictures of its site, which stresses look-alikes."""

    by_sample = True
    targets: Tensor
    sites: Tensor

    def __init__(self, model: ReidModel, config: TrainingConfig, targets: Tensor, sites: Tensor) -> None:
        """`targets` and `sites` have a row for each sample."""
        super().__init__(model, config)
        self.register_buffer("targets", targets, persistent=False)
        self.register_buffer("sites", sites, persistent=False)

    def forward(self, images: Tensor, samples: Tensor) -> dict[str, Tensor]:
        features = self.features(images)
        with torch.autocast(images.device.type, enabled=False):
            learnt, taught = F.normalize(self.model.bottleneck(features)), self.targets[samples]
            left_out = (self.sites[samples, None] != self.sites).scatter(1, samples[:, None], True)
            found, wanted = (
                (each @ self.targets.T / TEMPERATURE).masked_fill(left_out, -30).log_softmax(1)
                for each in (learnt, taught)
            )
            embedding = (learnt - taught).square().sum(1).mean()
            ranking = RANKING_WEIGHT * F.kl_div(found, wanted, reduction="batchmean", log_target=True)
        return {"loss": embedding + ranking, "embedding": embedding, "ranking": ranking}


@torch.no_grad()
def fit_reduction(model: ReidModel, samples: Sequence[Sample], targets: Tensor, device: torch.device) -> None:
    """Start the last linear layer at its least-squares best. From a random start it would wreck the trunk's weights."""
    assert isinstance(model, AGW) and isinstance(model.reduction, nn.Linear)
    chosen = torch.linspace(0, len(samples) - 1, min(len(samples), PICTURES_TO_FIT)).long()
    model.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    pooled = []
    for some in chosen.split(32):
        pixels = np.stack([resize_crop(read_crop(samples[number].crops[0]), model.spec) for number in some])
        images = normalise(torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 255, model.spec)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device)):
            pooled.append(model.global_pool(model.trunk(model.stem(images))))
    features, wanted = torch.cat(pooled), targets[chosen].to(device)
    centred = (features - features.mean(0)).double()
    scatter = centred.T @ centred
    scatter.diagonal().add_(RIDGE * scatter.diagonal().mean())
    weight = torch.linalg.solve(scatter, centred.T @ wanted.double()).T.float()
    # The BNNeck undoes any scale, so each row gets the one at which the usual learning rates suit it.
    model.reduction.weight.copy_(F.normalize(weight) * _USUAL_WEIGHT * weight.shape[1] ** 0.5)
    neck, outputs = model.bottleneck, model.reduction(features)
    neck.get_buffer("running_mean").copy_(outputs.mean(0))
    neck.get_buffer("running_var").copy_(outputs.var(0))
    neck.weight.copy_((centred.float() @ weight.T).std(0))
    neck.weight.div_(neck.weight.square().mean().sqrt())
    neck.bias.zero_()
