"""What the tests of erasing share."""

import json

import numpy as np

import reid_pipeline
from reid_pipeline.gallery.crops import read_crops
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store
from reid_pipeline.gallery.tracklets import tracklet_ids
from tests.staging import OUTFITS, walk

PAIR = walk([(0, 0, 0.4), (1, 1, 1.0)], 6)
"""Outfit 0 walks in the upper lane, and outfit 1 a little later in the lower."""


def analyse(folder, site=None, **camera):
    """Run on one camera, whose source is the folder `door` unless given."""
    cameras = {"cameras": [{"id": "door", "source": "door", **camera}], **(site or {})}
    (folder / "cams.yaml").write_text(json.dumps(cameras))
    return reid_pipeline.run(cameras=folder / "cams.yaml", out=folder / "run").results


def results_of(run):
    with open_store(run) as store:
        return read_results(store)


def pixels_in(pixels, colour):
    return int((np.abs(pixels.astype(int) - colour).max(-1) < 50).sum())


def stored_outfits(run):
    """Those that any stored crop shows, whether or not it belongs to a person."""
    with open_store(run) as store:
        crops = [crop.pixels() for crop in read_crops(store, tracklet_ids(store))]
    return {
        number
        for pixels in crops
        for number, outfit in enumerate(OUTFITS[:2])
        if all(pixels_in(pixels, colour) > 20 for colour in outfit)
    }
