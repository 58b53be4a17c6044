"""The linker's calibration, fitted on a sample of a site's tracklets so that it can be applied to any other look."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from reid_pipeline.appearance.calibration import Calibration, fit_calibration
from reid_pipeline.appearance.looks import Looks
from reid_pipeline.appearance.projection import fit_projection, sample_rows
from reid_pipeline.appearance.query import Query
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import rows_of
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.core.together import seen_together

MOST_TRACKLETS, MOST_PAIRS = 2000, 1000
CROP_WEIGHT = 0.8
"""A photo counts as a tracklet's good crop does."""
USUALLY_FAMILIAR = 0.8
"""The share of a calibrated look that lies within the basis, for a new photo of someone whom the site knows."""

ViewsOf = Callable[[Ints], Iterable[Floats]]
"""From tracklet ids to the embeddings of each one's crops."""
EmbeddingsOf = Callable[[Ints, Floats], Floats]
"""From tracklet ids and a basis to their embeddings, scaled to unit length and projected on it."""


@dataclass(frozen=True)
class Reference:
    basis: Floats
    cameras: np.ndarray
    """Their names."""
    sources: Ints
    """The rising ids of the tracklets whose embeddings it was fitted on."""
    calibration: Calibration

    @classmethod
    def fit(cls, seen: Observations, views_of: ViewsOf, embeddings_of: EmbeddingsOf) -> "Reference":
        projection = fit_projection(seen.weight, lambda rows: views_of(seen.ids[rows]))
        together = seen_together(seen)
        pairs = np.array(rows_of(together[:: len(together) // MOST_PAIRS + 1]))
        rows = np.union1d(sample_rows(seen.weight, MOST_TRACKLETS), pairs)
        some = seen.only(np.isin(np.arange(len(seen)), rows))
        vectors, (first, second) = embeddings_of(some.ids, projection.basis), np.searchsorted(rows, pairs)
        # Leaving rows out has cut the chains that say which of them are one track.
        _, starts, track = np.unique(seen.track[rows], return_index=True, return_inverse=True)
        calibration = fit_calibration(
            replace(some, follows=starts[track]), vectors, projection.damping, (first, second)
        )
        used = np.union1d(seen.ids[sample_rows(seen.weight)], some.ids)
        return cls(projection.basis, np.array(seen.cameras), used, calibration)

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Reference":
        calibration = Calibration(*(arrays[field.name] for field in fields(Calibration)))
        return cls(arrays["basis"], arrays["cameras"], arrays["sources"], calibration)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"basis": self.basis, "cameras": self.cameras, "sources": self.sources, **vars(self.calibration)}

    def tracklets(self, seen: Observations, embeddings_of: EmbeddingsOf) -> Looks:
        numbers = {name: number for number, name in enumerate(self.cameras.tolist())}
        camera = np.array([numbers.get(name, len(numbers)) for name in seen.cameras])[seen.camera]
        return self.calibration.looks(embeddings_of(seen.ids, self.basis), seen.weight, camera, seen.infrared)

    def photos(self, embeddings: Floats, infrared: bool) -> Query:
        """The look of someone in an unknown camera."""
        vector = unit(embeddings.mean(0, keepdims=True)) @ self.basis
        # What the basis misses gets a dimension of its own. Dropped, it would make a stranger a mix of those known.
        own = self.calibration
        centre, damping, bias = (np.pad(each, (0, 1)) for each in (own.centre, own.damping, own.bias))
        damping[-1, -1] = 1
        wider = Calibration(centre, damping, bias, own.neutral)
        vector = np.c_[vector, np.sqrt(np.maximum(1 - np.vecdot(vector, vector), 0))]
        weight = np.array([CROP_WEIGHT * len(embeddings)])
        look = wider.looks(vector, weight, np.array([len(self.cameras)]), np.array([infrared]))
        look = replace(look, sums=look.sums[:, :-1])
        return Query(look, min(float(look.length[0] / weight[0]) / USUALLY_FAMILIAR, 1))
