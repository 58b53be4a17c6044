"""The layers that AGW adds to a ResNet. Attribute names follow the published checkpoints."""

import torch
from torch import Tensor, nn


class NonLocal(nn.Module):
    """Dot-product attention over all positions, with no softmax. It starts as the identity."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.theta = nn.Conv2d(channels, width, 1)
        self.phi = nn.Conv2d(channels, width, 1)
        self.g = nn.Conv2d(channels, width, 1)
        norm = nn.BatchNorm2d(channels)
        nn.init.zeros_(norm.weight)
        self.W = nn.Sequential(nn.Conv2d(width, channels, 1), norm)

    def forward(self, x: Tensor) -> Tensor:
        theta, phi, g = self.theta(x), self.phi(x), self.g(x)
        # Without a softmax the product is associative, so the positions x positions matrix is never needed.
        if self.width == 1:
            attended = theta * (phi * g).mean((2, 3), keepdim=True)
        else:
            context = g.flatten(2) @ phi.flatten(2).transpose(1, 2) / (x.shape[2] * x.shape[3])
            attended = (context @ theta.flatten(2)).view_as(theta)
        return x + self.W(attended)


class GeM(nn.Module):
    """Generalised-mean pooling of (N, C, H, W) to (N, C), in float32 because cubes overflow half precision."""

    def __init__(self, power: float, learn: bool) -> None:
        super().__init__()
        self.p = nn.Parameter(torch.tensor([float(power)]), requires_grad=learn)

    def forward(self, x: Tensor) -> Tensor:
        return x.float().clamp(min=1e-6).pow(self.p).mean((2, 3)).pow(1 / self.p)


class InstanceBatchNorm(nn.Module):
    """IBN-a (Pan et al. 2018): instance norm on the first half of the channels, batch norm on the rest."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.IN = nn.InstanceNorm2d(channels // 2, affine=True)
        self.BN = nn.BatchNorm2d(channels // 2)

    def forward(self, x: Tensor) -> Tensor:
        first, second = x.split([self.IN.num_features, self.BN.num_features], dim=1)
        return torch.cat((self._instance_norm(first), self.BN(second)), dim=1)

    def _instance_norm(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.IN(x)  # One operation, which exporters recognise.
        # PyTorch's kernel would copy out of channels-last layout and back, in both passes.
        variance, mean = torch.var_mean(x.float(), (2, 3), correction=0, keepdim=True)
        scale = self.IN.weight[:, None, None] * torch.rsqrt(variance + self.IN.eps)
        return ((x - mean) * scale + self.IN.bias[:, None, None]).to(x.dtype)
