"""Teach a small network to embed as a large one does. It needs no labels."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.model import AGW, normalise
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.objective import Objective

SIMILARITY_WEIGHT = 20.0
"""Brings the squared error of a cosine to the size of the other terms."""


class DistillationObjective(Objective):
    """The teacher sees the student's own augmented images, enlarged.

    Matching each region of the last feature map, and not only the embedding, gives dozens of lessons for each image.
    """

    def __init__(self, model: ReidModel, config: TrainingConfig, teacher: AGW) -> None:
        super().__init__(model, config)
        self.teacher = teacher.requires_grad_(False)
        self.widen = _adapter(model.spec.trunk_width, teacher.spec.trunk_width)
        reduced = model.spec.reduced_width or teacher.spec.reduced_width
        self.match = _adapter(model.spec.embedding_width, teacher.spec.embedding_width) if reduced else None
        self._maps, self._taught_maps = self._student_maps, self._teacher_maps
        if config.compute.compile:
            self._maps = torch.compile(self._maps, dynamic=False)
            self._taught_maps = torch.compile(self._taught_maps, dynamic=False, options={"freezing": True})

    def train(self, mode: bool = True) -> "DistillationObjective":
        super().train(mode).teacher.eval()
        return self

    def forward(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        maps = self._maps(images)
        with torch.no_grad():
            taught_maps = self._taught_maps(images)
        with torch.autocast(images.device.type, enabled=False):
            neck, power = self.teacher.bottleneck, self.teacher.global_pool.p
            # By the batch's statistics, as the student's BNNeck is in training.
            taught = F.batch_norm(self.teacher.pool(taught_maps), None, None, neck.weight, neck.bias, training=True)
            learnt = self.model.bottleneck(self.model.pool(maps))
            regions = F.adaptive_avg_pool2d(taught_maps.float().pow(power), (maps.shape[2], maps.shape[3])).pow(
                1 / power
            )
            wanted, found = regions.permute(0, 2, 3, 1), self.widen(maps.float().permute(0, 2, 3, 1))
            importance = neck.weight.square() / (neck.get_buffer("running_var") + neck.eps)
            if isinstance(self.teacher.reduction, nn.Linear):
                importance = importance @ self.teacher.reduction.weight.square()
            terms = {
                "regions": ((found - wanted).square() * importance).mean()
                / (wanted.var((0, 1, 2)) * importance).mean(),
                "embedding": 2 * (1 - F.cosine_similarity((self.match or self.widen)(learnt), taught)).mean(),
                "similarity": SIMILARITY_WEIGHT * F.mse_loss(_similarities(learnt), _similarities(taught)),
            }
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def head_parameters(self) -> list[nn.Parameter]:
        return [*super().head_parameters(), *self.widen.parameters(), *(self.match or nn.Identity()).parameters()]

    def _student_maps(self, images: Tensor) -> Tensor:
        return self.model.trunk(self.model.stem(images))

    def _teacher_maps(self, images: Tensor) -> Tensor:
        own, spec = self.model.spec, self.teacher.spec
        pixels = torch.stack([images[:, i] * own.std[i] + own.mean[i] for i in range(3)], dim=1)
        enlarged = F.interpolate(pixels, (spec.height, spec.width), mode="bilinear")
        return self.teacher.trunk(self.teacher.stem(normalise(enlarged, spec)))


def _adapter(own_width: int, teachers_width: int) -> nn.Module:
    return nn.Identity() if own_width == teachers_width else nn.Linear(own_width, teachers_width)


def _similarities(embeddings: Tensor) -> Tensor:
    directions = F.normalize(embeddings)
    return directions @ directions.T
