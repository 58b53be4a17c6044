"""Drop the channels that training switched off, for faster inference with the same embeddings.

Adam with weight decay drives many of a ResNet's inner channels to zero: in the bundled weights, most of the last stage.
"""

import torch
from torch import Tensor, nn
from torchvision.models.resnet import Bottleneck

from reid_pipeline.reid.layers import InstanceBatchNorm
from reid_pipeline.reid.model import AGW

_NEGLIGIBLE = 1e-6
_CHANNEL_MULTIPLE = 16  # What vector units work on. A few idle channels are kept to fill up to it.

Norm = nn.BatchNorm2d | nn.InstanceNorm2d


@torch.no_grad()
def slim(model: AGW) -> AGW:
    """Changes the model in place. It no longer has the shapes of its spec, so do not train it or save it."""
    for block in model.modules():
        if isinstance(block, Bottleneck):
            _slim_between(block.conv2, block.bn2, block.conv3, block.bn3)
            _slim_between(block.conv1, block.bn1, block.conv2, block.bn2)
    return model


def _slim_between(writer: nn.Conv2d, norm: nn.Module, reader: nn.Conv2d, next_norm: nn.BatchNorm2d) -> None:
    """Remove each channel of `writer` whose effect on the output of `next_norm` is negligible."""
    next_scale = next_norm.weight.abs() * next_norm.get_buffer("running_var").add(next_norm.eps).rsqrt()
    gains = (reader.weight.abs().sum((2, 3)) * next_scale[:, None]).amax(0)
    kept, start = [], 0
    for part in (norm.IN, norm.BN) if isinstance(norm, InstanceBatchNorm) else (norm,):
        assert isinstance(part, Norm)
        end = start + part.num_features
        # A normalised channel is about as large as its scale plus its shift.
        effects = (part.weight.abs() + part.bias.abs()) * gains[start:end]
        count = max(-(-int((effects > _NEGLIGIBLE).sum()) // _CHANNEL_MULTIPLE), 1) * _CHANNEL_MULTIPLE
        channels = effects.topk(count).indices.sort().values
        _keep_channels(part, channels)
        kept.append(start + channels)
        start = end
    channels = torch.cat(kept)
    writer.weight, reader.weight = nn.Parameter(writer.weight[channels]), nn.Parameter(reader.weight[:, channels])
    writer.out_channels = reader.in_channels = len(channels)


def _keep_channels(norm: Norm, channels: Tensor) -> None:
    norm.num_features = len(channels)
    for tensor in (*norm.parameters(), *norm.buffers()):
        if tensor.ndim:
            tensor.data = tensor[channels]
