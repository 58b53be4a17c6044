"""Learn from labels with no classifier to train first, which suits short runs from good weights."""

import torch
from torch import Tensor
from torch.nn import functional as F

from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.objective import Objective

TEMPERATURE = 0.05
MARGIN = 0.1
"""By how much an image's cosine with its own person should beat the others."""
KEPT_SHARE = 0.4
"""Of a person's prototype, each time that the person is in a batch."""


class PrototypeObjective(Objective):
    """Each image must pick its person among the running means of the site's people, and within its batch."""

    prototypes: Tensor
    sites: Tensor

    def __init__(self, model: ReidModel, config: TrainingConfig, sites: Tensor) -> None:
        """`sites` holds each person's site."""
        super().__init__(model, config)
        self.register_buffer("sites", sites, persistent=False)
        self.register_buffer("prototypes", torch.zeros(len(sites), model.spec.embedding_width))

    def forward(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        features = self.features(images)
        with torch.autocast(images.device.type, enabled=False):
            embeddings = F.normalize(self.model.bottleneck(features))
            prototype, batch = prototype_losses(embeddings, labels, self.prototypes, self.sites)
        return {"loss": prototype + batch, "prototype": prototype, "batch": batch}


def prototype_losses(embeddings: Tensor, labels: Tensor, prototypes: Tensor, sites: Tensor) -> tuple[Tensor, Tensor]:
    """Against the prototypes, which it then updates, and within the batch. `sites` holds each person's site."""
    site, same = sites[labels, None], labels[:, None] == labels

    is_own = F.one_hot(labels, len(sites)).bool()
    is_met = prototypes.any(1)
    prototype = _contrast(embeddings @ prototypes.clone().T, is_own & is_met, ~is_own & is_met & (site == sites))
    itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    batch = _contrast(embeddings @ embeddings.T, same & ~itself, ~same & (site == site.T))

    means = F.normalize(same.float() @ embeddings.detach())
    prototypes[labels] = F.normalize(torch.lerp(means, prototypes[labels], KEPT_SHARE))
    return prototype, batch


def _contrast(cosines: Tensor, right: Tensor, wrong: Tensor) -> Tensor:
    """The mean cross-entropy of each right pair against the wrong ones of its row."""
    rivals = (cosines / TEMPERATURE).masked_fill(~wrong, -1e4).logsumexp(1, keepdim=True)
    return (F.softplus(rivals - (cosines - MARGIN) / TEMPERATURE) * right).sum() / right.sum().clamp(min=1)
