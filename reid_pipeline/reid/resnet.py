"""ResNet stems and stages, built from torchvision's blocks."""

from collections import OrderedDict

from torch import nn
from torchvision.models.resnet import BasicBlock, Bottleneck

from reid_pipeline.reid.layers import InstanceBatchNorm
from reid_pipeline.reid.spec import ModelSpec

STAGE_BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}


def build_stem(spec: ModelSpec) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(inplace=True) if spec.stem_relu else nn.Identity(),
        maxpool=nn.MaxPool2d(3, 2, ceil_mode=True) if spec.stem_ceil_pool else nn.MaxPool2d(3, 2, padding=1),
    )
    return nn.Sequential(layers)


def build_stage(spec: ModelSpec, index: int) -> nn.Sequential:
    """Stage `index` (0-3), which checkpoints call layer1 to layer4."""
    block = Bottleneck if spec.depth >= 50 else BasicBlock
    planes = 64 << index
    out_channels = planes * block.expansion
    in_channels = out_channels // 2 if index else 64
    stride = (1, 2, 2, spec.last_stride)[index]

    shortcut = None
    if in_channels != out_channels:
        shortcut = nn.Sequential(
            nn.Conv2d(in_channels, out_channels, 1, stride, bias=False), nn.BatchNorm2d(out_channels)
        )
    blocks = [block(in_channels, planes, stride, shortcut)]
    blocks += [block(out_channels, planes) for _ in range(STAGE_BLOCKS[spec.depth][index] - 1)]
    if spec.ibn and index < 3:
        for each in blocks:
            each.bn1 = InstanceBatchNorm(planes)
    return nn.Sequential(*blocks)
