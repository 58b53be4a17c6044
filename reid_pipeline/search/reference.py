"""Fit the reference that searches compare by on a gallery's tracklets, and say when it must be fitted again."""

from functools import partial

import numpy as np

from reid_pipeline.appearance.looks import Looks
from reid_pipeline.appearance.reference import Reference
from reid_pipeline.core.observations import Observations
from reid_pipeline.gallery.observations import read_embeddings, read_observations, read_views
from reid_pipeline.gallery.results import still_tracklets
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklets import tracklet_ids
from reid_pipeline.linking.site_knowledge import ignored

STRETCHES, STRETCH_LENGTH = 100, 500
SETTLED, GROWTH = 200, 1.5


def is_outgrown(fitted_on: int, tracklets: int) -> bool:
    """A small site's reference is cheap to fit, and says little about the next person."""
    return tracklets > (fitted_on if fitted_on < SETTLED else GROWTH * fitted_on)


def read_sample(store: Store) -> Observations:
    """All tracklets, or evenly spread stretches of them, in which people seen together stay together."""
    if len(ids := tracklet_ids(store)) <= STRETCHES * STRETCH_LENGTH:
        return read_observations(store)
    # The end of each part, so that the oldest tracklets can expire without taking the reference with them.
    sample = np.concatenate([part[-STRETCH_LENGTH:] for part in np.array_split(ids, STRETCHES)])
    return read_observations(store, ids=sample)


def fit_reference(store: Store, seen: Observations) -> Reference:
    """On those of these tracklets that show people."""
    if (kept := ~ignored(seen, store.site) & ~np.isin(seen.ids, still_tracklets(store))).any():
        seen = seen.only(kept)
    return Reference.fit(seen, partial(read_views, store), partial(read_embeddings, store))


def read_looks(store: Store, reference: Reference, seen: Observations) -> Looks:
    return reference.tracklets(seen, partial(read_embeddings, store))
