"""The AGW network (Ye et al., arXiv 2001.04193), written once for images, clips and infrared."""

import torch
from torch import Tensor, nn

from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.layers import GeM, NonLocal
from reid_pipeline.reid.resnet import build_stage, build_stem
from reid_pipeline.reid.spec import ModelSpec

# How many blocks at the end of stages 2 and 3 are followed by a non-local block.
_ATTENDED_BLOCKS = {18: (1, 1), 34: (2, 3), 50: (2, 3), 101: (2, 9)}


class AGW(ReidModel):
    """ResNet with non-local blocks, GeM pooling and a BNNeck. The classifier belongs to the training loss."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.stem = build_stem(spec)
        self.infrared_stem = build_stem(spec) if spec.two_stream else None
        self.layer1, self.layer2, self.layer3, self.layer4 = (build_stage(spec, i) for i in range(4))
        self.NL_2 = _non_local_blocks(spec, spec.trunk_width // 4, _ATTENDED_BLOCKS[spec.depth][0])
        self.NL_3 = _non_local_blocks(spec, spec.trunk_width // 2, _ATTENDED_BLOCKS[spec.depth][1])
        self.global_pool = GeM(spec.gem_power, spec.learn_gem_power)
        self.reduction = (
            nn.Linear(spec.trunk_width, spec.reduced_width, bias=False) if spec.reduced_width else nn.Identity()
        )

    def trunk(self, x: Tensor) -> Tensor:
        x = self.layer1(x)
        x = _run_attended(self.layer2, self.NL_2, x)
        x = _run_attended(self.layer3, self.NL_3, x)
        return self.layer4(x)

    def pool(self, maps: Tensor, clip_length: int = 1) -> Tensor:
        features = self.global_pool(maps)
        if clip_length > 1:
            frames = features.unflatten(0, (-1, clip_length))
            # A GeM of per-frame GeMs equals one GeM over time and space.
            by_gem = self.spec.frame_pooling == "gem"
            features = self.global_pool(frames.transpose(1, 2)[..., None]) if by_gem else frames.mean(1)
        return self.reduction(features).float()


def build_model(spec: ModelSpec) -> ReidModel:
    if spec.architecture == "siglip2":
        from reid_pipeline.reid.transformer import Siglip

        return Siglip(spec)
    return AGW(spec)


def normalise(pixels: Tensor, spec: ModelSpec) -> Tensor:
    """RGB (N, 3, H, W) in 0-1 to network input. Uses scalars only, so it copies nothing to the device."""
    channels = [(pixels[:, i] - spec.mean[i]) / spec.std[i] for i in range(3)]
    return torch.stack(channels, dim=-1).permute(0, 3, 1, 2)


def _non_local_blocks(spec: ModelSpec, channels: int, count: int) -> nn.ModuleList:
    width = channels // 2 if spec.non_local_width == "half" else spec.non_local_width
    return nn.ModuleList(NonLocal(channels, width) for _ in range(count if width else 0))


def _run_attended(stage: nn.Sequential, attention: nn.ModuleList, x: Tensor) -> Tensor:
    first_attended = len(stage) - len(attention)
    for index, block in enumerate(stage):
        x = block(x)
        if index >= first_attended:
            x = attention[index - first_attended](x)
    return x
