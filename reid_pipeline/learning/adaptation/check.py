"""Compare two embedders on tracklets that neither was tuned on, with no labels."""

from dataclasses import dataclass

import numpy as np

from reid_pipeline.core.geometry import unit
from reid_pipeline.core.pairs import grouped
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.learning.adaptation.site_sample import Labels, SiteSample
from reid_pipeline.reid.datasets.samples import Sample, Trial
from reid_pipeline.reid.evaluation.metrics import score_trial

HELD_OUT_EVERY = 5
MANY_PEOPLE = 25
"""From this many on, whole people are held out, which shows what happens to people who come later."""
LEAST_QUERIES, MOST_QUERIES = 10, 2000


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


def hold_out(sample: SiteSample, labels: Labels) -> np.ndarray:
    """For each crop, whether it is kept from training."""
    rows = np.unique(sample.row[sample.clear])
    people = np.unique(labels.person[rows])
    if len(people) >= MANY_PEOPLE:
        return np.isin(labels.person[sample.row], np.random.default_rng(0).permutation(people)[::HELD_OUT_EVERY])
    # Otherwise some tracklets of everyone who has several, so that no one person decides.
    chosen = [rows[own[1::HELD_OUT_EVERY]] for own in grouped(labels.person[rows]).values()]
    return np.isin(sample.row, np.concatenate([rows[:0], *chosen]))


def compare(sample: SiteSample, held_out: np.ndarray, before: Candidate, after: Candidate) -> Comparison | None:
    """How well held-out crops find their person. None if too few have anyone to find.

    Only the links from before count as true, or an embedder could gain by confusing strangers.
    """
    crops = np.flatnonzero(sample.clear)
    rows, known = sample.row[crops], before.labels.person
    person, camera = known[rows], sample.seen.camera[rows]
    new_links = np.array([np.arange(len(known)), after.labels.person])
    may_be_one = known[np.hstack([np.array(before.labels.may_be_one), new_links])]
    # A query ignores what shares its person and place: its camera if that leaves enough to find, else its tracklet.
    for across_cameras, place in ((True, camera), (False, rows)):
        places = np.bincount(np.unique([person, place], axis=1)[0], minlength=len(known))
        queries = np.flatnonzero(held_out[crops] & (places[person] > 1))
        if len(queries := queries[:: len(queries) // MOST_QUERIES + 1]) < LEAST_QUERIES:
            continue
        unknown = []
        for own in person[queries]:
            # Finding someone who may be this person too is no mistake, as in a camera that missed their link.
            stranger = np.isin(person, _partners(own, known[sample.together]))
            if across_cameras:
                stranger |= np.isin(camera, camera[person == own]) & ~np.isin(person, _partners(own, may_be_one))
            unknown.append(~stranger & (person != own))
        samples = [Sample((), *pair) for pair in zip(person.tolist(), place.tolist(), strict=True)]
        trial, scores = Trial([samples[query] for query in queries], samples), []
        for vectors in (unit(side.embeddings[crops]) for side in (before, after)):
            scores.append(score_trial(trial, np.where(unknown, np.inf, -vectors[queries] @ vectors.T))["mAP"])
        return Comparison(scores[0], scores[1], len(queries), across_cameras)
    return None


def linked_cameras(sample: SiteSample, labels: Labels) -> set[int]:
    """Those that share someone with another."""
    person, camera = np.unique([labels.person, sample.seen.camera], axis=1)
    return set(camera[np.bincount(person)[person] > 1].tolist())


def _partners(own: int, pairs: Ints) -> Ints:
    return pairs[::-1][pairs == own]
