"""SigLIP 2's image encoder with a BNNeck. It is too slow to run on footage, and makes a good teacher for AGW."""

import re
from collections.abc import Mapping

import torch
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.spec import ModelSpec

HUB_NAME = "google/siglip2-base-patch16-224"
# The early blocks describe edges and textures, which need no tuning. Leaving them saves a sixth of the work.
FROZEN_BLOCKS = 3

_RENAMED = {
    r"embeddings\.patch_embedding": "patch_embed.proj",
    r"encoder\.layers": "blocks",
    "layer_norm": "norm",
    "post_layernorm": "norm",
    "self_attn": "attn",
    r"head\.(attention\.)?": "attn_pool.",
    "layernorm": "norm",
    "out_proj": "proj",
    "probe": "latent",
}


class Siglip(ReidModel):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.stem, self.infrared_stem = nn.Identity(), None
        self.encoder = VisionTransformer(
            img_size=(spec.height, spec.width),
            num_classes=0,
            global_pool="map",
            class_token=False,
            act_layer="gelu_tanh",
            patch_drop_rate=spec.patch_dropout,
            weight_init="skip",
        )
        frozen = ("pos_embed", "patch_embed.", *(f"blocks.{block}." for block in range(FROZEN_BLOCKS)))
        for name, parameter in self.encoder.named_parameters():
            parameter.requires_grad_(not name.startswith(frozen))

    def trunk(self, x: Tensor) -> Tensor:
        return self.encoder.forward_features(x)

    def pool(self, maps: Tensor, clip_length: int = 1) -> Tensor:
        return self.encoder.forward_head(maps).float().unflatten(0, (-1, clip_length)).mean(1)

    def load_published(self, published: Mapping[str, Tensor]) -> None:
        """Take the image encoder's tensors, named as on Hugging Face, and stretch its positions to this input."""
        tensors = {}
        for name, tensor in published.items():
            for old, new in _RENAMED.items():
                name = re.sub(old, new, name)
            tensors[name] = tensor
        for kind in ("weight", "bias"):
            for block in range(len(self.encoder.blocks)):
                parts = [tensors.pop(f"blocks.{block}.attn.{part}_proj.{kind}") for part in "qkv"]
                tensors[f"blocks.{block}.attn.qkv.{kind}"] = torch.cat(parts)
            query, *others = tensors.pop(f"attn_pool.in_proj_{kind}").chunk(3)
            tensors[f"attn_pool.q.{kind}"], tensors[f"attn_pool.kv.{kind}"] = query, torch.cat(others)
        positions = tensors.pop("embeddings.position_embedding.weight")[None]
        grid = list(self.encoder.patch_embed.grid_size)
        tensors["pos_embed"] = resample_abs_pos_embed(positions, grid, num_prefix_tokens=0)
        self.encoder.load_state_dict(tensors)
