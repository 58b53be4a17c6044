"""Contrastive learning against a memory of cluster centres, as in OIM and Cluster Contrast, on unsure labels."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from reid_pipeline.core.geometry import unit
from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.objective import Objective

TEMPERATURE = 0.15
MEMORY_RATE = 0.1
"""How far each crop moves its cluster's centre."""
DISTRUSTED_SHARE = 0.1
"""This share of a batch, the crops that fit their labels worst, is taken to be mislabelled."""


class ContrastObjective(Objective):
    """A cluster is one person in one camera. A crop must pick its person's cluster in every camera that has one.

    Its rivals there are that camera's other people only. So a link that was missed never pushes two cameras apart.
    """

    centres: Tensor
    same: Tensor
    different: Tensor
    one_camera: Tensor
    trusted: Tensor

    def __init__(
        self,
        model: ReidModel,
        config: TrainingConfig,
        centres: np.ndarray,
        camera: np.ndarray,
        same: np.ndarray,
        different: np.ndarray,
        trusted: np.ndarray,
    ) -> None:
        """All have a row for each cluster. `same` and `different` are square; an unsure pair is neither."""
        super().__init__(model, config)
        tables = {"centres": unit(centres), "same": same, "different": different, "trusted": trusted}
        for name, table in (tables | {"one_camera": (camera[:, None] == camera).astype(np.float32)}).items():
            self.register_buffer(name, torch.tensor(table))
        # The early stages cost the most to train, and hold what carries over to people who were not seen.
        for part in (model.stem, model.layer1, model.layer2, model.NL_2, model.reduction):
            part.requires_grad_(False)

    def train(self, mode: bool = True) -> "ContrastObjective":
        super().train(mode).model.eval()  # The statistics of a few people's batches are not the site's.
        return self

    def forward(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        features = self.features(images)
        with torch.autocast(images.device.type, enabled=False):
            embeddings = F.normalize(self.model.bottleneck(features))
            odds = (embeddings @ self.centres.T.clone() / TEMPERATURE).exp()
            rivals = (odds * self.different[labels]) @ self.one_camera
            own = self.same[labels]
            losses = ((rivals / odds).log1p() * own).sum(1) / own.sum(1)
            believed = self.trusted[labels] | (losses <= losses.detach().quantile(1 - DISTRUSTED_SHARE))
            with torch.no_grad():
                pull = MEMORY_RATE * believed[:, None] * (embeddings - self.centres[labels])
                self.centres.copy_(F.normalize(self.centres.index_add(0, labels, pull)))
        return {"loss": (losses * believed).mean()}
