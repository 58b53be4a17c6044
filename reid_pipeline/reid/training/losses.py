"""AGW's metric losses. The identity loss is PyTorch's cross-entropy with label smoothing."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_RELEASED_SOFTMAX_EPSILON = 1e-6


def weighted_triplet_loss(
    features: Tensor, labels: Tensor, as_released: bool = True, sites: Tensor | None = None
) -> Tensor:
    """The weighted regularisation triplet (WRT) loss of features (N, D). An anchor is among its own positives.

    The released code adds 1e-6 to the denominator of the negatives' softmax, which fades them out beyond a distance
    of about 15. Every published figure was trained that way; `as_released=False` is the paper's equation.
    With `sites` (N,), an anchor's negatives are those of its own site.
    """
    squares = features.square().sum(1)
    distances = (squares[:, None] + squares - 2 * features @ features.T).clamp(min=1e-12).sqrt()
    same = labels[:, None] == labels
    positive = (distances.masked_fill(~same, -math.inf).softmax(1) * distances).sum(1)
    closeness = (-distances).masked_fill(same if sites is None else same | (sites[:, None] != sites), -math.inf)
    negative = (closeness.softmax(1) * distances).sum(1)
    if as_released:
        negative = negative * torch.sigmoid(closeness.logsumexp(1) - math.log(_RELEASED_SOFTMAX_EPSILON))
    return F.softplus(positive - negative).mean()


class CentreLoss(nn.Module):
    """The mean squared distance of each feature from a learned centre for its person."""

    def __init__(self, people: int, width: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.randn(people, width))

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        return (features - self.centres.index_select(0, labels)).square().sum(1).mean()
