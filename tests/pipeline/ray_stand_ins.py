"""The stand-in networks inside Ray's workers. They report to their node's working folder."""

import json
import os
import time
from pathlib import Path

from reid_pipeline.pipeline.cluster import stalls, worker
from reid_pipeline.runtime.environment import core_count
from tests.staging import BlockDetector, ColourEmbedder

SITECUSTOMIZE = """
import sys
if any(argument.endswith("default_worker.py") for argument in sys.orig_argv):
    import tests.pipeline.ray_stand_ins as stand_ins
    stand_ins.install()
"""


class HeldDetector(BlockDetector):
    """Stands still in mid-recording for as long as its node has a file named `hold`.

    One named `impatient` makes its worker take that for a hang.
    """

    def __init__(self, weights, *_):
        super().__init__()
        with Path("loads").open("a") as file:
            print(json.dumps({"pid": os.getpid(), "weights": str(weights), "cores": core_count()}), file=file)

    def detect(self, images):
        while self.images_seen > 60 and Path("hold").exists():
            Path("held").touch()
            if Path("impatient").exists():
                stalls.STALL_S = 1
            time.sleep(0.05)
        return super().detect(images)


def install():
    worker.load_detector, worker.Embedder = HeldDetector, lambda *_: ColourEmbedder()
