"""A transformers object detector, cut down to finding people."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoImageProcessor, AutoModelForObjectDetection
from transformers.utils.logging import set_tqdm_hook

from reid_pipeline.core.errors import ReidError, first_line
from reid_pipeline.detectors.base import PERSON_LABELS

# Networks with a "no object" class are far surer of themselves: their 0.92 is worth the others' 0.5.
SOFTMAX_SCORE_POWER = 8


class PersonQueries(nn.Module):
    """Gives (N, queries, 5): centre x, centre y, width and height as shares of the image, and a person score."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.model, loading = _load(AutoModelForObjectDetection, source, output_loading_info=True, dtype=torch.float32)
        if loading["missing_keys"]:
            raise ReidError(f"the detector {source} lacks weights such as {min(loading['missing_keys'])}")
        self.labels = self.model.config.id2label
        people = [index for index, name in self.labels.items() if name.lower() in PERSON_LABELS]
        if not people:
            raise ReidError(f"the detector {source} has no class named 'person'")
        self.person = people[0]
        self.requires_grad_(False).eval()

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(pixel_values=images)
        logits = output.logits.float()
        has_no_object_class = logits.shape[-1] > len(self.labels)
        scores = logits.softmax(-1) ** SOFTMAX_SCORE_POWER if has_no_object_class else logits.sigmoid()
        return torch.cat([output.pred_boxes.float(), scores[..., self.person, None]], -1)


class ShortDetr(PersonQueries):
    """DETR without the last layers of its decoder. In place of the score it gives the log-odds of a person."""

    def __init__(self, source: str, decoder_layers: int) -> None:
        super().__init__(source)
        del self.model.model.decoder.layers[decoder_layers:]

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(pixel_values=images)
        logits = output.logits.float()
        others = torch.cat([logits[..., : self.person], logits[..., self.person + 1 :]], -1)
        odds = logits[..., self.person] - others.logsumexp(-1)
        return torch.cat([output.pred_boxes.float(), odds[..., None]], -1)


def describe_preprocessing(source: str) -> dict[str, Any]:
    processor = _load(AutoImageProcessor, source)
    size = dict(processor.size)
    return {
        "mean": list(processor.image_mean) if processor.do_normalize else [0, 0, 0],
        "std": list(processor.image_std) if processor.do_normalize else [1, 1, 1],
        "fixed_size": [size["height"], size["width"]] if size.get("height") else None,
        "usual_short_side": size.get("shortest_edge") or 0,
    }


def _load(kind: Any, source: str, **options: Any) -> Any:
    try:
        with _quiet():
            return kind.from_pretrained(source, trust_remote_code=False, **options)
    except Exception as error:
        raise ReidError(f"cannot load the detector {source}: {first_line(error)}") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Transformers' own switch for progress bars cannot be undone exactly: it clears the hub client's settings."""
    logger = logging.getLogger("transformers")
    level, hook = logger.level, set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
        set_tqdm_hook(hook)
