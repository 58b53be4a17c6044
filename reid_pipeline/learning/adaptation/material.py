"""The part of a gallery that adapting works on, and who the linker takes its tracklets for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reid_pipeline.errors import ReidError
from reid_pipeline.gallery.crops import StoredCrop, read_crops
from reid_pipeline.gallery.linking.gallery import link_embedded, ruled_rows
from reid_pipeline.gallery.linking.knowledge import ignored
from reid_pipeline.gallery.linking.projection import fit_projection, sample_rows
from reid_pipeline.gallery.linking.reels import Reels
from reid_pipeline.gallery.observations import Observations, read_observations, read_views
from reid_pipeline.gallery.rulings import SAME
from reid_pipeline.gallery.store import Store
from reid_pipeline.geometry import unit
from reid_pipeline.pairs import rows_of
from reid_pipeline.records import Floats, Ints

STRETCH_S = 600.0
"""A large gallery is sampled in stretches of time, so that a person's way through the cameras stays whole."""
CLEAR_QUALITY = 0.3
"""Poorer crops show half a person, or two."""


@dataclass(frozen=True)
class Labels:
    person: Ints
    """For each tracklet."""
    may_be_one: tuple[Ints, Ints]
    """Pairs of people with a possible link."""
    confirmed: Ints
    """People whom an analyst joined."""


@dataclass(frozen=True)
class Material:
    seen: Observations
    crops: list[StoredCrop]
    row: Ints
    """Each crop's tracklet in `seen`. The crops are in that order."""
    stored: Floats
    """The crops' embeddings, as the gallery has them."""

    @classmethod
    def read(cls, store: Store, most_crops: int) -> "Material":
        seen = read_observations(store)
        if not len(seen) or not len(seen := seen.only(~ignored(seen, store.site) & ~seen.infrared)):
            raise ReidError(f"{store.folder} holds nobody who was seen in colour, so there is nothing to adapt to")
        start_s = Reels(seen).start_s
        stretches, stretch = np.unique(start_s // STRETCH_S, return_inverse=True)
        order = np.lexsort((start_s, np.random.default_rng(0).permutation(len(stretches))[stretch]))
        # A tracklet has a crop at least, and at least as many as its weight.
        chosen = order[np.cumsum(np.ceil(seen.weight[order]).clip(1)) <= most_crops]
        seen = seen.only(np.isin(np.arange(len(seen)), chosen))
        row_of = {key: row for row, key in enumerate(seen.ids.tolist())}
        crops = sorted(read_crops(store, row_of), key=lambda crop: row_of[crop.tracklet])
        rows = np.array([row_of[crop.tracklet] for crop in crops])
        return cls(seen, crops, rows, np.concatenate(read_views(store, seen.ids)))

    @cached_property
    def cameras(self) -> list[str]:
        """Of each crop."""
        return [self.seen.cameras[number] for number in self.seen.camera[self.row]]

    @cached_property
    def clear(self) -> np.ndarray:
        return np.array([crop.quality for crop in self.crops]) >= CLEAR_QUALITY

    def label(self, store: Store, embeddings: Floats) -> Labels:
        """Link as a run does: by looks, motion, time and place, and bound by who was seen together and by decisions."""
        seen, views = self.seen, np.split(embeddings, np.flatnonzero(np.diff(self.row)) + 1)
        sample = sample_rows(seen.weight)
        projection = fit_projection([views[row] for row in sample], seen.weight[sample])
        vectors = unit(np.stack([each.mean(0) for each in views])) @ projection.basis
        merged = link_embedded(store, seen, vectors, projection.damping).merged
        first, second = rows_of(merged.possible.candidates["origin"])
        joined = [row for sides in ruled_rows(store, seen, SAME) for side in sides for row in side]
        return Labels(merged.group, (merged.group[first], merged.group[second]), merged.group[np.array(joined, int)])
