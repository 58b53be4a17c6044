"""What every trainable embedding network has in common."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from reid_pipeline.reid.spec import ModelSpec


class ReidModel(nn.Module, ABC):
    """A stem, a trunk and pooling, followed by a BNNeck."""

    stem: nn.Module
    infrared_stem: nn.Module | None

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.bottleneck = nn.BatchNorm1d(spec.embedding_width)
        self.bottleneck.bias.requires_grad_(False)

    def forward(self, images: Tensor, infrared: bool = False) -> Tensor:
        """Embed normalised images (N, 3, H, W) as BNNeck outputs (N, D), not scaled to unit length."""
        return self.bottleneck(self.pool(self.trunk(self.stem_for(infrared)(images))))

    def stem_for(self, infrared: bool) -> nn.Module:
        """A one-stream network uses its only stem for everything."""
        return self.infrared_stem if infrared and self.infrared_stem is not None else self.stem

    @abstractmethod
    def trunk(self, x: Tensor) -> Tensor:
        """From a stem's output to the last feature map."""

    @abstractmethod
    def pool(self, maps: Tensor, clip_length: int = 1) -> Tensor:
        """The feature maps of N * clip_length images to the features (N, D) that enter the BNNeck, in float32."""
