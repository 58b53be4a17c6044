"""Evaluate the authors' released AGW+, whose pooling spans time and so cannot be put together from single frames."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from reid_pipeline.core.records import Floats, Pixels
from reid_pipeline.reid.checkpoints import load_model
from reid_pipeline.reid.model import normalise
from reid_pipeline.reid.spec import resize_crop


class WholeClipEmbedder:
    """Runs in PyTorch, in float32."""

    def __init__(self, path: Path, device: str) -> None:
        self._model = load_model(path).to(device)
        self._device = device
        self.spec = self._model.spec

    def embed(self, crops: Sequence[Pixels], infrared: bool = False) -> Floats:
        return np.stack([self.embed_clip([crop], infrared) for crop in crops])

    @torch.inference_mode()
    def embed_clip(self, frames: Sequence[Pixels], infrared: bool) -> Floats:
        pixels = torch.from_numpy(np.stack([resize_crop(frame, self.spec) for frame in frames])).to(self._device)
        images = normalise(pixels.permute(0, 3, 1, 2) / 255, self.spec)
        maps = self._model.trunk(self._model.stem_for(infrared)(images))
        return self._model.bottleneck(self._model.pool(maps, len(frames)))[0].cpu().numpy()
