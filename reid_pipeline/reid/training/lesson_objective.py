"""Teach a network to give, for a degraded picture, the stored target of the clean one."""

import hashlib
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.model import AGW, normalise
from reid_pipeline.reid.training.batches import Batches, clean_images
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.hardware import has_fast_bf16
from reid_pipeline.reid.training.objective import Objective
from reid_pipeline.reid.training.prototypes import prototype_losses

TEMPERATURE = 0.07
RANKING_WEIGHT = 0.5
PICTURES_TO_FIT = 4096
RIDGE = 0.1
"""As a share of the features' mean variance."""
_USUAL_WEIGHT = 0.02


class LessonObjective(Objective):
    """Matches the target itself, and how it ranks the other pictures of its site, which stresses look-alikes.

    Where labels train the embedding, it need not lie in the teachers' space: a layer that is not kept leads there.
    """

    by_sample = True
    targets: Tensor
    people: Tensor
    sites: Tensor
    prototypes: Tensor

    def __init__(self, model: ReidModel, config: TrainingConfig, targets: Tensor, batches: Batches) -> None:
        """`targets` has a row for each of the batches' samples."""
        super().__init__(model, config)
        self.register_buffer("targets", targets, persistent=False)
        self.targets_digest = hashlib.sha256(targets.numpy().tobytes()).hexdigest()
        self.register_buffer("people", torch.as_tensor(batches.people), persistent=False)
        self.register_buffer("sites", batches.sites, persistent=False)
        if config.loss.beside_teachers:
            self.register_buffer("prototypes", torch.zeros(len(batches.sites), model.spec.embedding_width))
        width = targets.shape[1]
        self.to_targets = (
            None
            if model.spec.reduced_width
            else nn.Sequential(nn.Linear(model.spec.trunk_width, width, bias=False), nn.BatchNorm1d(width))
        )

    def forward(self, images: Tensor, samples: Tensor) -> dict[str, Tensor]:
        features = self.features(images)
        with torch.autocast(images.device.type, enabled=False):
            embeddings, taught = F.normalize(self.model.bottleneck(features)), self.targets[samples]
            learnt = F.normalize(self.to_targets(features)) if self.to_targets else embeddings
            sites = self.sites[self.people]
            left_out = (sites[samples, None] != sites).scatter(1, samples[:, None], True)
            found, wanted = (
                (each @ self.targets.T / TEMPERATURE).masked_fill(left_out, -30).log_softmax(1)
                for each in (learnt, taught)
            )
            terms = {
                "embedding": (learnt - taught).square().sum(1).mean(),
                "ranking": RANKING_WEIGHT * F.kl_div(found, wanted, reduction="batchmean", log_target=True),
            }
            if weight := self.config.loss.beside_teachers:
                prototype, batch = prototype_losses(embeddings, self.people[samples], self.prototypes, self.sites)
                terms["labels"] = weight * (prototype + batch)
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def head_parameters(self) -> list[nn.Parameter]:
        return [*super().head_parameters(), *(self.to_targets or nn.Identity()).parameters()]

    def fit_head(self, samples: Sequence[Sample], device: torch.device) -> None:
        """Start the last linear layer at its least-squares best. From a random start it would wreck the trunk."""
        assert isinstance(self.model, AGW)
        linear, neck = self.to_targets or (self.model.reduction, self.model.bottleneck)
        assert isinstance(linear, nn.Linear) and isinstance(neck, nn.BatchNorm1d)
        _fit(self.model, linear.to(device), neck.to(device), samples, self.targets, device)

    @torch.no_grad()
    def align_targets(self, batches: Batches) -> None:
        """Rotate the targets to where the network has learned to point, which keeps all their distances.

        Their axes are eigenvectors, so the least change of a teacher or of the arithmetic can flip or swap them.
        """
        assert isinstance(self.model, AGW)
        self.eval()
        chosen, pooled = _pooled_features(self.model, batches.samples, batches.device)
        learnt = self.to_targets(pooled) if self.to_targets else self.model.bottleneck(self.model.reduction(pooled))
        left, _, right = torch.linalg.svd(self.targets[chosen].double().T @ F.normalize(learnt).double())
        self.targets.copy_(self.targets @ (left @ right).float())
        self.targets_digest = "rotated"
        self.train()


@torch.no_grad()
def _pooled_features(model: AGW, samples: Sequence[Sample], device: torch.device) -> tuple[Tensor, Tensor]:
    """The numbers of some evenly spaced samples, and what their clean pictures give before the last linear layer."""
    chosen = torch.linspace(0, len(samples) - 1, min(len(samples), PICTURES_TO_FIT)).long()
    model.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    pooled = []
    for some in chosen.split(32):
        images = normalise(clean_images((samples[number] for number in some), model.spec, device), model.spec)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device)):
            pooled.append(model.global_pool(model.trunk(model.stem(images))))
    return chosen, torch.cat(pooled)


@torch.no_grad()
def _fit(
    model: AGW,
    linear: nn.Linear,
    neck: nn.BatchNorm1d,
    samples: Sequence[Sample],
    targets: Tensor,
    device: torch.device,
) -> None:
    chosen, features = _pooled_features(model, samples, device)
    wanted = targets[chosen].to(device)
    centred = (features - features.mean(0)).double()
    scatter = centred.T @ centred
    scatter.diagonal().add_(RIDGE * scatter.diagonal().mean())
    weight = torch.linalg.solve(scatter, centred.T @ wanted.double()).T.float()
    # The BNNeck undoes any scale, so each row gets the one at which the usual learning rates suit it.
    linear.weight.copy_(F.normalize(weight) * _USUAL_WEIGHT * weight.shape[1] ** 0.5)
    outputs = linear(features)
    neck.get_buffer("running_mean").copy_(outputs.mean(0))
    neck.get_buffer("running_var").copy_(outputs.var(0))
    neck.weight.copy_((centred.float() @ weight.T).std(0))
    neck.weight.div_(neck.weight.square().mean().sqrt())
    neck.bias.zero_()
