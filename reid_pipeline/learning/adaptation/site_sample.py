"""The part of a gallery that adapting works on, and who the linker takes its tracklets for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reid_pipeline.appearance.projection import fit_projection
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import rows_of
from reid_pipeline.core.records import Crop, Floats, Ints
from reid_pipeline.core.together import seen_together
from reid_pipeline.gallery.crops import read_crops
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.person_lookup import confirmed_tracklets
from reid_pipeline.gallery.relinking import link_embedded
from reid_pipeline.gallery.results import still_tracklets
from reid_pipeline.gallery.store import Store
from reid_pipeline.learning.adaptation.more_crops import cut_more
from reid_pipeline.linking.site_knowledge import ignored
from reid_pipeline.linking.timelines import Timelines

STRETCH_S = 600.0
"""A large gallery is sampled in stretches of time, so that a person's way through the cameras stays whole."""
ENOUGH_CROPS = 600
CLEAR_QUALITY = 0.3
"""Poorer crops show half a person, or two."""


@dataclass(frozen=True)
class Labels:
    person: Ints
    """For each tracklet."""
    may_be_one: tuple[Ints, Ints]
    """Pairs of people with a possible link."""
    confirmed: Ints
    """Tracklets that an analyst joined."""


@dataclass(frozen=True)
class SiteSample:
    seen: Observations
    crops: list[Crop]
    row: Ints
    """Each crop's tracklet in `seen`. The crops are in that order."""

    @classmethod
    def read(cls, store: Store, most_crops: int, until_s: float) -> "SiteSample":
        """No more video is opened after `until_s`, on the monotonic clock."""
        seen = read_observations(store)
        unsuited = seen.infrared | np.isin(seen.ids, still_tracklets(store))
        if not len(seen) or not len(seen := seen.only(~ignored(seen, store.site) & ~unsuited)):
            raise ReidError(f"{store.folder} holds nobody who was seen in colour, so there is nothing to adapt to")
        start_s = Timelines(seen).start_s
        stretches, stretch = np.unique(start_s // STRETCH_S, return_inverse=True)
        order = np.lexsort((start_s, np.random.default_rng(0).permutation(len(stretches))[stretch]))
        # A tracklet has a crop at least, and at least as many as its weight.
        chosen = order[np.cumsum(np.ceil(seen.weight[order]).clip(1)) <= most_crops]
        seen = seen.only(np.isin(np.arange(len(seen)), chosen))
        row_of = {key: row for row, key in enumerate(seen.ids.tolist())}
        found = [(row_of[x.tracklet], Crop(x.offset_s, x.quality, x.pixels())) for x in read_crops(store, row_of)]
        if len(found) < ENOUGH_CROPS:
            more = cut_more(store, seen, ENOUGH_CROPS - len(found), until_s)
            found += [(row, crop) for row, crop in more if crop.quality >= CLEAR_QUALITY]
        found.sort(key=lambda each: each[0])
        return cls(seen, [crop for _, crop in found], np.array([row for row, _ in found]))

    @cached_property
    def cameras(self) -> list[str]:
        """Of each crop."""
        return [self.seen.cameras[number] for number in self.seen.camera[self.row]]

    @cached_property
    def clear(self) -> np.ndarray:
        return np.array([crop.quality for crop in self.crops]) >= CLEAR_QUALITY

    @cached_property
    def together(self) -> Ints:
        """(2, pairs): tracklets that one camera saw at once."""
        return np.array(rows_of(seen_together(self.seen)))

    def by_tracklet(self, embeddings: Floats, used: np.ndarray | slice = slice(None)) -> list[Floats]:
        return np.split(embeddings[used], np.flatnonzero(np.diff(self.row[used])) + 1)

    def label(self, store: Store, embeddings: Floats) -> Labels:
        """Link as a run does: by looks, motion, time and place, and bound by who was seen together and by decisions."""
        seen, views = self.seen, self.by_tracklet(embeddings)
        projection = fit_projection(seen.weight, lambda rows: [views[row] for row in rows])
        vectors = unit(np.stack([each.mean(0) for each in views])) @ projection.basis
        merged = link_embedded(store, seen, vectors, projection.damping).merged
        first, second = rows_of(merged.possible.candidates["origin"])
        joined = np.flatnonzero(np.isin(seen.ids, list(confirmed_tracklets(store))))
        return Labels(merged.group, (merged.group[first], merged.group[second]), joined)
