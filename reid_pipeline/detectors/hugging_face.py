"""Detectors from the Hugging Face hub, or from a folder that transformers saved."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Sequence
from functools import partial
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from reid_pipeline.core.geometry import to_corners
from reid_pipeline.core.records import Detections, ModelRecord, Pixels
from reid_pipeline.detectors.base import without_duplicates
from reid_pipeline.runtime.blueprint import Blueprint
from reid_pipeline.runtime.network import Network, load_network, settle_float_precision
from reid_pipeline.runtime.weights import file_sha256, hub_file, remembered

if TYPE_CHECKING:
    import torch

SIZE_STEP = 32
# Unlike YOLO, DETR sees people who are not there in images far smaller than those it was trained on.
LEAST_SHARE_OF_USUAL_SIZE = 0.48


class HuggingFaceDetector:
    def __init__(self, source: str, device: str, precision: str) -> None:
        self.source, weights = source, fingerprint(source)
        self.record = ModelRecord(source, weights, device, settle_float_precision(device, precision))
        self._preprocessing = json.loads(remembered(f"preprocessing {weights}", partial(_preprocessing, source)))
        self._networks: dict[tuple[int, int], Network] = {}
        self._lock = threading.Lock()

    def detect(self, images: Sequence[Pixels]) -> list[Detections]:
        height, width = images[0].shape[:2]
        zoom = max(1, LEAST_SHARE_OF_USUAL_SIZE * self._preprocessing["usual_short_side"] / min(height, width))
        size = self._preprocessing["fixed_size"] or [ceil(zoom * s / SIZE_STEP) * SIZE_STEP for s in (height, width)]
        resized = [np.asarray(cv2.resize(image, size[::-1]), np.uint8) for image in images]
        return [
            without_duplicates(to_corners(output[:, :4]) * ([width, height] * 2), output[:, 4], (height, width))
            for output in self._network((size[0], size[1])).run(resized)
        ]

    def _network(self, size: tuple[int, int]) -> Network:
        """One for each input size, because tracing fixes these networks' position embeddings."""
        with self._lock:
            if size not in self._networks:
                blueprint = Blueprint(
                    label=f"{self.source} at {size[1]}x{size[0]}",
                    key=f"transformers {self.record.fingerprint}",
                    source=partial(_module, self.source),
                    size=size,
                    mean=self._preprocessing["mean"],
                    std=self._preprocessing["std"],
                )
                self._networks[size] = load_network(blueprint, self.record.device, self.record.precision)
            return self._networks[size]


def _module(source: str) -> torch.nn.Module:
    from reid_pipeline.detectors.hugging_face_module import PersonQueries

    return PersonQueries(source)


def _preprocessing(source: str) -> str:
    from reid_pipeline.detectors.hugging_face_module import describe_preprocessing

    _module(source)  # Unusable weights are refused before any video is read.
    return json.dumps(describe_preprocessing(source))


def config_path(source: str) -> Path:
    return Path(source, "config.json") if Path(source).is_dir() else hub_file(source, "config.json")


def fingerprint(source: str) -> str:
    if not Path(source).is_dir():
        return config_path(source).parent.name  # The hub's cache names a snapshot after its commit.
    files = sorted(path for path in Path(source).iterdir() if path.is_file())
    return hashlib.sha256("".join(map(file_sha256, files)).encode()).hexdigest()
