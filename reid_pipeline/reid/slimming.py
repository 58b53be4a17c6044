"""Drop the channels that training switched off, for faster inference and training with the same embeddings.

Adam with weight decay drives many of a ResNet's inner channels to zero: in the bundled weights, most of the last stage.
"""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn
from torchvision.models.resnet import Bottleneck

from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.layers import InstanceBatchNorm

_NEGLIGIBLE = 1e-6
_CHANNEL_MULTIPLE = 16  # What vector units work on. A few idle channels are kept to fill up to it.

Norm = nn.BatchNorm2d | nn.InstanceNorm2d


@torch.no_grad()
def slim(model: ReidModel) -> ReidModel:
    """Changes the model in place."""
    for writer, norm, reader, next_norm in _inner_layers(model):
        next_scale = next_norm.weight.abs() * next_norm.get_buffer("running_var").add(next_norm.eps).rsqrt()
        gains = (reader.weight.abs().sum((2, 3)) * next_scale[:, None]).amax(0)
        parts, kept = _parts(norm), []
        for part, own_gains in zip(parts, gains.split([part.num_features for part in parts]), strict=True):
            # A normalised channel is about as large as its scale plus its shift.
            effects = (part.weight.abs() + part.bias.abs()) * own_gains
            count = max(-(-int((effects > _NEGLIGIBLE).sum()) // _CHANNEL_MULTIPLE), 1) * _CHANNEL_MULTIPLE
            kept.append(effects.topk(min(count, len(effects))).indices.sort().values)
        _keep_channels(writer, parts, reader, kept)
    return model


@torch.no_grad()
def narrow_to(model: ReidModel, tensors: Mapping[str, Tensor]) -> ReidModel:
    """Give the model, in place, the inner widths of stored tensors, which may be those of a slim one."""
    names = {module: name for name, module in model.named_modules()}
    for writer, norm, reader, _ in _inner_layers(model):
        parts = _parts(norm)
        widths = [min(tensors.get(f"{names[part]}.weight", part.weight).numel(), part.num_features) for part in parts]
        if sum(widths) < writer.out_channels and all(widths):
            _keep_channels(writer, parts, reader, [torch.arange(width) for width in widths])
    return model


def _inner_layers(model: ReidModel) -> Iterator[tuple[nn.Conv2d, nn.Module, nn.Conv2d, nn.BatchNorm2d]]:
    """Each convolution whose channels only one other reads: itself, its norm, that reader and the reader's norm."""
    for block in model.modules():
        if isinstance(block, Bottleneck):
            yield block.conv2, block.bn2, block.conv3, block.bn3
            yield block.conv1, block.bn1, block.conv2, block.bn2


def _parts(norm: nn.Module) -> list[Norm]:
    return [
        part for part in (norm.children() if isinstance(norm, InstanceBatchNorm) else [norm]) if isinstance(part, Norm)
    ]


def _keep_channels(writer: nn.Conv2d, parts: list[Norm], reader: nn.Conv2d, kept: list[Tensor]) -> None:
    """`kept` numbers the channels within each part of the norm."""
    starts = [0, parts[0].num_features]
    channels = torch.cat([start + own for start, own in zip(starts, kept, strict=False)])
    for part, own in zip(parts, kept, strict=True):
        part.num_features = len(own)
        for tensor in (*part.parameters(), *part.buffers()):
            if tensor.ndim:
                tensor.data = tensor[own]
    writer.weight, reader.weight = nn.Parameter(writer.weight[channels]), nn.Parameter(reader.weight[:, channels])
    writer.out_channels = reader.in_channels = len(channels)
