"""A second stand-in embedder, for a gallery to move to."""

from pathlib import Path

import numpy as np

from reid_pipeline.core.records import ModelRecord
from reid_pipeline.pipeline import reembed, run
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.search import models
from tests.staging import ColourEmbedder, use_stand_ins


class WideEmbedder:
    """Its file's text is its fingerprint. The last number of an embedding tells whether the camera was `hall`."""

    WIDTH = 25

    def __init__(self, path):
        self.record = ModelRecord(Path(path).name, Path(path).read_text(), "cpu", "fp32")
        self.spec = ModelSpec(reduced_width=self.WIDTH)

    def embed(self, crops, infrared=False, cameras=()):
        colours = np.tile(ColourEmbedder().embed(crops)[:, ::-1], self.WIDTH // 8)
        in_hall = [0.01 * (camera == "hall") for camera in cameras] or np.zeros(len(crops))
        return np.column_stack([colours, in_hall]).astype(np.float32)


def write_weights(path, fingerprint="wide"):
    path.write_text(fingerprint)
    return path


def use_two_embedders(set_attribute=setattr):
    """Gives the detector."""

    def load(name, *_):
        return ColourEmbedder() if name in (None, "default") else WideEmbedder(name)

    detector = use_stand_ins(set_attribute)
    for module in (run, reembed, models):
        set_attribute(module, "Embedder", load)
    return detector
