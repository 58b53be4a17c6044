"""Ultralytics YOLO detectors."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from reid_pipeline.core.records import Detections, Floats, ModelRecord, Pixels
from reid_pipeline.detectors.base import LEAST_SCORE, scores_from_logits, without_duplicates
from reid_pipeline.runtime.blueprint import Blueprint, Quantisation
from reid_pipeline.runtime.network import load_network
from reid_pipeline.runtime.sample_photo import sample_scenes
from reid_pipeline.runtime.weights import file_sha256, remembered

if TYPE_CHECKING:
    import torch

CALIBRATION_SIZE = (384, 512)
PADDING_GREY = (114, 114, 114)  # As in training.
FLOAT_LAYERS = (r".*\.sides.*",)
LEAST_INT8_AGREEMENT = 0.97
LEAST_LOGIT = np.log(LEAST_SCORE / (1 - LEAST_SCORE))


class YoloDetector:
    def __init__(self, path: Path, device: str, precision: str) -> None:
        self.source, sha256 = str(path), file_sha256(path)
        self._strides = tuple(json.loads(remembered(f"strides {sha256}", partial(_strides, path))))
        samples = partial(sample_scenes, size=CALIBRATION_SIZE)
        blueprint = Blueprint(
            label=path.name,
            key=f"yolo {sha256}",
            source=partial(_module, path),
            size=CALIBRATION_SIZE,
            any_size=True,
            quantisation=Quantisation(samples, FLOAT_LAYERS, _scores_agree),
            gpu_batch=16,
            replayable=True,
            least_score=float(LEAST_LOGIT),
        )
        self._network = load_network(blueprint, device, precision)
        self.record = ModelRecord(path.name, sha256, device, self._network.precision)

    def detect(self, images: Sequence[Pixels]) -> list[Detections]:
        height, width = images[0].shape[:2]
        below, right = -height % max(self._strides), -width % max(self._strides)
        padded = [cv2.copyMakeBorder(x, 0, below, 0, right, cv2.BORDER_CONSTANT, value=PADDING_GREY) for x in images]
        cells = _cells(height + below, width + right, self._strides)
        return [_decode(output, cells, (height, width)) for output in self._network.run(padded)]  # type: ignore[arg-type]


def _module(path: Path) -> torch.nn.Module:
    from reid_pipeline.detectors.yolo_module import load_yolo

    return load_yolo(path)[0]


def _strides(path: Path) -> str:
    from reid_pipeline.detectors.yolo_module import load_yolo

    return json.dumps(load_yolo(path)[1])


@cache
def _cells(height: int, width: int, strides: tuple[int, ...]) -> Floats:
    """Centre x, centre y and stride of every output cell."""
    levels = []
    for stride in strides:
        y, x = (np.mgrid[0:height:stride, 0:width:stride] + stride / 2).reshape(2, -1)
        levels.append(np.column_stack([x, y, np.full_like(x, stride)]))
    return np.concatenate(levels)


def _decode(output: Floats, cells: Floats, size: tuple[int, int]) -> Detections:
    if output.shape[1] > 5:  # A GPU has left the unlikely cells out.
        cells = cells[output[:, 5].astype(int)]
    likely = output[:, 4] > LEAST_LOGIT
    output, centres, strides = output[likely], cells[likely, :2], cells[likely, 2:]
    boxes = np.hstack([centres - output[:, :2] * strides, centres + output[:, 2:4] * strides])
    return without_duplicates(boxes, scores_from_logits(output[:, 4]), size)


def _scores_agree(exact: list[Floats], quantised: list[Floats]) -> bool:
    first, second = (scores_from_logits(np.stack(outputs)[..., 4]) for outputs in (exact, quantised))
    return bool(2 * (first * second).sum() > LEAST_INT8_AGREEMENT * ((first**2).sum() + (second**2).sum()))
