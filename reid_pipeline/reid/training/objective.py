"""What training minimises. The trainer knows only `Objective`, so other objectives can use it too."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import SGD, Adam, Optimizer

from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.training.batches import Batches
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.losses import CentreLoss, weighted_triplet_loss


class Objective(nn.Module):
    """A network, and whatever else is needed to score it on a batch.

    A subclass's `forward(images, labels)` returns named scalars, of which "loss" is minimised and all are logged.
    It must not read values back from the device, or a CUDA graph cannot capture it.
    """

    by_sample = False
    """Whether its labels are the numbers of the samples, and not of their people."""
    targets_digest = ""
    """Of what it teaches, where that is worked out anew at each start and may come out differently."""

    def __init__(self, model: ReidModel, config: TrainingConfig) -> None:
        super().__init__()
        self.model = model
        self.config = config
        self.features = torch.compile(self._features, dynamic=False) if config.compute.compile else self._features

    def _features(self, images: Tensor) -> Tensor:
        """What enters the BNNeck, for each image or clip. A two-stream batch has its infrared half last."""
        model = self.model
        if model.infrared_stem is None:
            stems = model.stem(images)
        else:
            visible, infrared = images.chunk(2)
            stems = torch.cat((model.stem(visible), model.infrared_stem(infrared)))
        return model.pool(model.trunk(stems), model.spec.clip_length)

    def head_parameters(self) -> list[nn.Parameter]:
        """Those that learn at `head_rate_factor` times the rate."""
        return list(self.model.bottleneck.parameters())

    def scheduled_optimiser(self) -> Optimizer:
        """Of the network and the head. Its rates follow the schedule."""
        settings = self.config.optimiser
        head = self.head_parameters()
        body = [value for name, value in self.model.named_parameters() if not name.startswith("bottleneck.")]
        groups = [
            {"params": body, "lr": settings.rate},
            {"params": head, "lr": settings.rate * settings.head_rate_factor},
        ]
        if settings.kind == "sgd":
            return SGD(groups, momentum=0.9, nesterov=True, weight_decay=settings.weight_decay, fused=True)
        return Adam(groups, weight_decay=settings.weight_decay, fused=True, capturable=body[0].is_cuda)

    def constant_optimisers(self) -> list[Optimizer]:
        """Any further optimisers, whose rates stay as they are."""
        return []

    def align_targets(self, batches: Batches) -> None:
        """Called on resuming, if the network has so far learned from targets with another digest."""


class AGWObjective(Objective):
    """Identity loss after the BNNeck; weighted triplet and centre losses before it."""

    sites: Tensor

    def __init__(self, model: ReidModel, config: TrainingConfig, sites: Tensor) -> None:
        """`sites` holds each person's site. People are told apart only from the others of their site."""
        super().__init__(model, config)
        self.register_buffer("sites", sites, persistent=False)
        people, width = len(sites), model.spec.embedding_width
        self.classifier = nn.Linear(width, people, bias=False)
        nn.init.normal_(self.classifier.weight, std=0.001)
        self.centre_loss = CentreLoss(people, width) if config.loss.centre_weight else None

    def forward(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        settings = self.config.loss
        features = self.features(images)
        with torch.autocast(images.device.type, enabled=False):  # Distances need more digits than bf16 has.
            logits = self.classifier(F.dropout(self.model.bottleneck(features), settings.dropout))
            sites = self.sites[labels]
            at_site = sites[:, None] == self.sites
            logits = logits.masked_fill(~at_site, -1e4)
            smoothed = torch.lerp(
                F.one_hot(labels, len(self.sites)).float(),
                at_site / at_site.sum(1, keepdim=True),
                settings.label_smoothing,
            )
            terms = {
                "identity": F.cross_entropy(logits, smoothed),
                "triplet": weighted_triplet_loss(features, labels, settings.triplet == "released", sites),
            }
            if self.centre_loss is not None:
                terms["centre"] = settings.centre_weight * self.centre_loss(features, labels)
        accuracy = (logits.argmax(1) == labels).float().mean()
        return {"loss": torch.stack(list(terms.values())).sum(), **terms, "accuracy": accuracy}

    def head_parameters(self) -> list[nn.Parameter]:
        return [*super().head_parameters(), *self.classifier.parameters()]

    def constant_optimisers(self) -> list[Optimizer]:
        if self.centre_loss is None:
            return []
        # The centres follow the unweighted loss, so the weight is divided out of their gradient.
        return [SGD(self.centre_loss.parameters(), lr=self.config.loss.centre_rate / self.config.loss.centre_weight)]
