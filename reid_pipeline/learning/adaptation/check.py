"""Compare two embedders on tracklets that neither was tuned on, with no labels."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reid_pipeline.geometry import unit
from reid_pipeline.learning.adaptation.material import Labels, Material
from reid_pipeline.records import Floats, Ints
from reid_pipeline.reid.datasets.samples import Sample, Trial
from reid_pipeline.reid.evaluation.metrics import distance_rows, score_trial

HELD_OUT_EVERY = 5
MANY_PEOPLE = 25
"""From this many on, whole people are held out, which shows what happens to people who come later."""
LEAST_QUERIES = 10


@dataclass(frozen=True)
class Candidate:
    embeddings: Floats
    labels: Labels


@dataclass(frozen=True)
class Comparison:
    before: float
    after: float
    """mAP, in percent."""
    queries: int
    across_cameras: bool


def hold_out(material: Material, labels: Labels) -> np.ndarray:
    """For each crop, whether it is kept from training."""
    person = labels.person[material.row]
    owner = person if len(set(person[material.clear])) >= MANY_PEOPLE else material.row
    owners = np.random.default_rng(0).permutation(np.unique(owner[material.clear]))
    return np.isin(owner, owners[::HELD_OUT_EVERY])


def compare(material: Material, held_out: np.ndarray, before: Candidate, after: Candidate) -> Comparison | None:
    """How well held-out crops find their person. None if too few have anyone to find.

    Either side's own links would flatter it, so the links of both count as true.
    """
    crops = np.flatnonzero(material.clear)
    person = _joined(before.labels.person, after.labels.person)[material.row[crops]]
    # A query ignores what shares its person and place: its camera if that leaves enough to find, else its tracklet.
    for across_cameras, place in ((True, material.seen.camera[material.row[crops]]), (False, material.row[crops])):
        places = np.bincount(np.unique([person, place], axis=1)[0], minlength=len(material.seen))
        queries = np.flatnonzero(held_out[crops] & (places[person] > 1))
        if len(queries) >= LEAST_QUERIES:
            samples = [Sample((), *pair) for pair in zip(person.tolist(), place.tolist(), strict=True)]
            trial = Trial([samples[query] for query in queries], samples)
            sides = (unit(side.embeddings[crops]) for side in (before, after))
            first, second = (score_trial(trial, distance_rows(each[queries], each))["mAP"] for each in sides)
            return Comparison(first, second, len(queries), across_cameras)
    return None


def _joined(first: Ints, second: Ints) -> Ints:
    """Both give each row the lowest row of its person."""
    rows = np.tile(np.arange(len(first)), 2)
    graph = coo_array((np.ones(len(rows)), (rows, np.r_[first, second])), shape=(len(first), len(first)))
    return connected_components(graph, directed=False)[1]
