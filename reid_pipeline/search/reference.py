"""A sample of a site's tracklets, beside which the linker's calibration can be applied to any other look."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import cast

import numpy as np

from reid_pipeline.gallery.linking.appearance import Looks
from reid_pipeline.gallery.linking.calibration import calibrate
from reid_pipeline.gallery.linking.knowledge import ignored
from reid_pipeline.gallery.linking.projection import fit_projection, sample_rows
from reid_pipeline.gallery.linking.reels import Reels
from reid_pipeline.gallery.observations import Observations, read_embeddings, read_views
from reid_pipeline.gallery.store import Store
from reid_pipeline.geometry import unit
from reid_pipeline.pairs import rows_of
from reid_pipeline.records import Floats, Ints
from reid_pipeline.search.ranking import Query

MOST_TRACKLETS, MOST_PAIRS = 2000, 1000
GUEST_WEIGHT = 1e-4
"""So little that a row is calibrated without moving the calibration."""
CROP_WEIGHT = 0.8
"""A photo counts as a tracklet's good crop does."""
USUALLY_FAMILIAR = 0.8
"""The share of a calibrated look that lies within the basis, for a new photo of someone whom the site knows."""
SETTLED, GROWTH = 200, 1.5


def is_outgrown(fitted_on: int, tracklets: int) -> bool:
    """A small site's reference is cheap to fit, and says little about the next person."""
    return tracklets > (fitted_on if fitted_on < SETTLED else GROWTH * fitted_on)


@dataclass(frozen=True)
class Reference:
    basis: Floats
    damping: Floats
    cameras: np.ndarray
    """Their names."""
    vectors: Floats
    weight: Floats
    camera: Ints
    infrared: np.ndarray
    track: Ints
    strangers: Ints
    """(2, pairs): rows that were seen together."""

    @classmethod
    def fit(cls, store: Store, seen: Observations) -> "Reference":
        if (kept := ~ignored(seen, store.site)).any():
            seen = seen.only(kept)
        sample = sample_rows(seen.weight)
        projection = fit_projection(read_views(store, seen.ids[sample]), seen.weight[sample])
        together = Reels(seen).seen_together()
        pairs = np.array(rows_of(together[:: len(together) // MOST_PAIRS + 1]))
        rows = np.union1d(sample_rows(seen.weight, MOST_TRACKLETS), pairs)
        return cls(
            projection.basis,
            projection.damping,
            np.array(seen.cameras),
            read_embeddings(store, seen.ids[rows], projection.basis),
            seen.weight[rows],
            seen.camera[rows],
            seen.infrared[rows],
            seen.track[rows],
            np.searchsorted(rows, pairs),
        )

    def tracklets(self, store: Store, seen: Observations) -> Looks:
        numbers = {name: number for number, name in enumerate(dict.fromkeys([*self.cameras.tolist(), *seen.cameras]))}
        camera = np.array([numbers[name] for name in seen.cameras])[seen.camera]
        vectors = read_embeddings(store, seen.ids, self.basis)
        return self._calibrated(vectors, seen.weight, camera, seen.infrared)

    def photos(self, embeddings: Floats, infrared: bool) -> Query:
        """The look of someone in an unknown camera."""
        vector = unit(embeddings.mean(0, keepdims=True)) @ self.basis
        # What the basis misses gets a dimension of its own. Dropped, it would make a stranger a mix of those known.
        damping = np.pad(self.damping, (0, 1))
        damping[-1, -1] = 1
        wider = replace(self, vectors=np.pad(self.vectors, ((0, 0), (0, 1))), damping=damping)
        vector = np.c_[vector, np.sqrt(np.maximum(1 - np.vecdot(vector, vector), 0))]
        weight = np.array([CROP_WEIGHT * len(embeddings)])
        look = wider._calibrated(vector, weight, np.array([len(self.cameras)]), np.array([infrared]))
        look = replace(look, sums=look.sums[:, :-1])
        return Query(look, min(float(look.length[0] / weight[0]) / USUALLY_FAMILIAR, 1))

    def _calibrated(self, vectors: Floats, weight: Floats, camera: Ints, infrared: np.ndarray) -> Looks:
        # Guests share one track, so that what they have in common is never taken for a camera's bias.
        everyone = SimpleNamespace(
            weight=np.r_[self.weight, np.full(len(vectors), GUEST_WEIGHT)],
            camera=np.r_[self.camera, camera],
            infrared=np.r_[self.infrared, infrared],
            track=np.r_[self.track, np.full(len(vectors), self.track.max() + 1)],
        )
        strangers = self.strangers[0], self.strangers[1]
        looks = calibrate(cast(Observations, everyone), np.r_[self.vectors, vectors], self.damping, strangers)
        guests, weight = slice(len(self.vectors), None), weight.astype(np.float32)
        neutral = looks.neutral[guests] / GUEST_WEIGHT * weight
        return Looks(weight, unit(looks.sums[guests]) * weight[:, None], neutral, neutral, infrared * weight)
