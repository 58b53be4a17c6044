"""DETR with its COCO weights, cut down for speed. It is the detector wherever YOLO cannot be downloaded."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import cv2
import numpy as np

from reid_pipeline.core.geometry import to_corners
from reid_pipeline.core.records import Detections, Floats, ModelRecord, Pixels
from reid_pipeline.detectors.base import scores_from_logits, without_duplicates
from reid_pipeline.detectors.hugging_face import SIZE_STEP, config_path, fingerprint
from reid_pipeline.runtime.blueprint import Blueprint, Quantisation
from reid_pipeline.runtime.network import load_network
from reid_pipeline.runtime.sample_photo import sample_scenes

if TYPE_CHECKING:
    import torch

WEIGHTS = "model.safetensors"
COCO_LABELS = 91
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DECODER_LAYERS = 3
"""Of six. Each was trained to give boxes, and the later ones mostly remove duplicates, which we do anyway."""
LEAST_PIXELS = 384 * 512
"""Smaller frames are enlarged to this, because DETR misses and invents people in them."""
WIDTH_SHARE = 0.75
"""Narrowing a frame loses fewer upright people than shrinking both sides to the same area."""
EVEN_ODDS_HEIGHT = 900
"""The odds that a box is a person are DETR's own, times the box's height in input pixels over this."""
CALIBRATION_SIZE, CALIBRATION_SAMPLES = (320, 320), 8
# Attention and normalisation stay in floating point, and so does whatever gives positions.
FLOAT_LAYERS = (r".*coder.*/aten::(?!linear).*", r".*(position_embedding|predictor|classifier).*")
LEAST_INT8_AGREEMENT = 0.9


def is_coco_detr(source: str) -> bool:
    """By content, since a cluster's workers get the weights as a folder. A DETR that was trained further is not one."""
    try:
        config = json.loads(config_path(source).read_bytes())
        return config["model_type"] == "detr" and len(config["id2label"]) == COCO_LABELS
    except (OSError, ValueError, KeyError, TypeError):
        return False


class DetrDetector:
    def __init__(self, source: str, device: str, precision: str) -> None:
        self.source, weights = source, fingerprint(source)
        samples = partial(sample_scenes, size=CALIBRATION_SIZE, count=CALIBRATION_SAMPLES)
        blueprint = Blueprint(
            label=source,
            key=f"detr {weights} {DECODER_LAYERS}",
            source=partial(_module, source),
            size=CALIBRATION_SIZE,
            any_size=True,
            mean=MEAN,
            std=STD,
            quantisation=Quantisation(samples, FLOAT_LAYERS, _people_agree),
        )
        self._network = load_network(blueprint, device, precision)
        self.record = ModelRecord(source, weights, device, self._network.precision)

    def detect(self, images: Sequence[Pixels]) -> list[Detections]:
        size = images[0].shape[:2]
        height, width = input_size(*size)
        interpolation = cv2.INTER_CUBIC if height > size[0] else cv2.INTER_LINEAR
        resized = [np.asarray(cv2.resize(x, (width, height), interpolation=interpolation), np.uint8) for x in images]
        return [_decode(output, height, size) for output in self._network.run(resized)]


def input_size(height: int, width: int) -> tuple[int, int]:
    steps = max(1, math.sqrt(LEAST_PIXELS / (height * width))) / SIZE_STEP
    return SIZE_STEP * max(round(height * steps), 1), SIZE_STEP * max(round(width * steps * WIDTH_SHARE), 1)


def _module(source: str) -> torch.nn.Module:
    from reid_pipeline.detectors.hugging_face_module import ShortDetr

    folder = config_path(source).parent  # Given a name, transformers would ask the hub each time.
    return ShortDetr(str(folder) if (folder / WEIGHTS).exists() else source, DECODER_LAYERS)


def _decode(output: Floats, input_height: int, size: tuple[int, ...]) -> Detections:
    logits = output[:, 4] + np.log(np.maximum(output[:, 3] * input_height, 1) / EVEN_ODDS_HEIGHT)
    return without_duplicates(to_corners(output[:, :4]) * (size[::-1] * 2), scores_from_logits(logits), size)


def _people_agree(exact: list[Floats], quantised: list[Floats]) -> bool:
    """Compares where people are found. Neighbouring queries swap people at the slightest change, so rows cannot be."""
    first, second = (np.stack([_score_map(output) for output in outputs]) for outputs in (exact, quantised))
    return bool(2 * (first * second).sum() >= LEAST_INT8_AGREEMENT * ((first**2).sum() + (second**2).sum()))


def _score_map(output: Floats) -> Floats:
    found, scores = _decode(output, CALIBRATION_SIZE[0], CALIBRATION_SIZE), np.zeros(CALIBRATION_SIZE)
    for (x0, y0, x1, y1), score in zip(found.boxes[::-1].astype(int), found.scores[::-1], strict=True):
        scores[y0:y1, x0:x1] = score
    return scores
