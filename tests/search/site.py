import numpy as np

from reid_pipeline.core.records import ModelRecord
from reid_pipeline.search.searcher import Filters
from tests.gallery.made_up import MadeUp


class Site(MadeUp):
    """Also stands in for the embedder: a photo shows whichever look was asked for."""

    record = ModelRecord("none", "", "cpu", "")

    def embed(self, crops, infrared=False, cameras=()):
        return (self.sought + 0.4 * self.look() + self.bias)[None].astype(np.float32)

    def find(self, look, **filters):
        self.sought = look
        colours = self.rng.integers(0, 255, (64, 32, 3), np.uint8)
        return self.searcher.by_crops([colours], Filters(**filters))

    def sighting(self, who):
        return next(s for person in self.results.people for s in person.sightings if self.who(s) == who)
