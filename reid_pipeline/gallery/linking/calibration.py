"""Adapt embeddings to a site with no labels. People seen together show how alike strangers are there."""

from dataclasses import replace

import numpy as np

from reid_pipeline.gallery.linking.appearance import Looks, signal
from reid_pipeline.gallery.linking.projection import sample_rows
from reid_pipeline.gallery.observations import Observations
from reid_pipeline.geometry import unit
from reid_pipeline.pairs import dots, grouped, summed
from reid_pipeline.records import USABLE_WEIGHT, Floats, Ints

Pairs = tuple[Ints, Ints]

SAMPLE = 300
# Where nobody was seen together, strangers are taken to be as alike as at a hard site, unless other pairs show less.
HARD_SITE_LIKENESS = 0.35
LOW_PAIR_MARGIN = 0.05
LIKENESS_PRIOR_PAIRS = 3.0
# The neutral cosine follows a high quantile of the strangers' calibrated cosines, which follows their raw likeness.
NEUTRAL_BASE, NEUTRAL_PER_QUANTILE = 0.19, 0.7
QUANTILE = 0.9
QUANTILE_BASE, QUANTILE_PER_LIKENESS, LEAST_QUANTILE_PER_LIKENESS = 0.1, 0.6, 0.8
QUANTILE_PRIOR_PAIRS = 15.0
STANDS_OUT, LEAST_DEVIATION = 2.0, 0.08
"""In median absolute deviations, and the least that one of those is taken to be."""
LEAST_CROSS_PAIRS = 3


def calibrate(seen: Observations, vectors: Floats, damping: Floats, strangers: Pairs, per_camera: bool = True) -> Looks:
    """`vectors` are the tracklets' embeddings, scaled to unit length and then projected."""
    weight = seen.weight.astype(np.float32)
    light = 2 * seen.camera + seen.infrared  # A camera by night counts as another camera.
    likeness = _stranger_likeness(vectors, weight, strangers)
    # At a site of few people much of the mean is their own looks. Only the part that strangers share is bias.
    mean = np.average(vectors, 0, weight)
    vectors = vectors - min(likeness / float(mean @ mean + 1e-9), 1.0) * mean
    if per_camera:
        _remove_camera_bias(vectors, weight, light, seen.track)
    vectors = unit(vectors @ damping)

    clear = signal(weight[strangers[0]], weight[strangers[1]])
    first, second = (rows[clear > 0.5] for rows in strangers)
    cosines = dots(vectors, first, second) / clear[clear > 0.5]
    site = _high_quantile(cosines, QUANTILE_BASE + QUANTILE_PER_LIKENESS * likeness)
    quantile = np.full(light.max() + 1, site)
    for number, pairs in grouped(light[first]).items():
        quantile[number] = _high_quantile(cosines[pairs], site)
    # Centring makes a handful of strangers look more different than the next stranger will be.
    neutral = NEUTRAL_BASE + NEUTRAL_PER_QUANTILE * np.maximum(quantile, LEAST_QUANTILE_PER_LIKENESS * likeness)
    neutral = neutral[light] * weight
    return Looks(weight, vectors * weight[:, None], neutral, neutral.copy(), seen.infrared * weight)


def _stranger_likeness(vectors: Floats, weight: Floats, strangers: Pairs) -> float:
    """The mean cosine of strangers, before calibration."""
    trust = np.minimum(weight[strangers[0]], 1) * np.minimum(weight[strangers[1]], 1)
    rows = sample_rows(weight, SAMPLE)
    some = vectors[rows[weight[rows] >= min(USABLE_WEIGHT, weight[rows].max())]]
    low_pairs = np.quantile(some @ some.T, 0.25) + LOW_PAIR_MARGIN
    guess = min(low_pairs, max(HARD_SITE_LIKENESS, low_pairs - 0.5))
    total = trust @ dots(vectors, *strangers) + LIKENESS_PRIOR_PAIRS * guess
    return float(max(total, 0) / (trust.sum() + LIKENESS_PRIOR_PAIRS))


def _remove_camera_bias(vectors: Floats, weight: Floats, light: Ints, track: Ints) -> None:
    """Only what a camera's different tracks have in common is bias, so a camera that saw few people hardly moves."""
    site_mean = np.average(vectors, 0, weight)
    for rows in grouped(light).values():
        tracks = summed(weight[rows, None] * (vectors[rows] - site_mean), track[rows])
        total = tracks.sum(0)
        common = np.clip(1 - (tracks**2).sum() / (total @ total + 1e-12), 0, 1)
        vectors[rows] -= common * total / weight[rows].sum()


def _high_quantile(cosines: Floats, prior: float) -> float:
    found = max(float(np.quantile(cosines, QUANTILE)), 0) if len(cosines) else 0.0
    return (len(cosines) * found + QUANTILE_PRIOR_PAIRS * prior) / (len(cosines) + QUANTILE_PRIOR_PAIRS)


def lenient_toward(looks: Looks, camera: Ints, unlinked: Ints) -> Looks:
    """Let likenesses that stand out suggest links to these cameras, in which nobody could be linked.

    Such a camera may see other people than the rest. Or it sees the same ones so differently that all its cosines
    with the rest are low, and only their order tells anything.
    """
    lenient, weight, vectors = looks.neutral.copy(), looks.weight, unit(looks.sums)
    usable = np.flatnonzero(weight >= USABLE_WEIGHT)
    sample = usable[:: len(usable) // SAMPLE + 1]
    for number in unlinked:
        own, others = usable[camera[usable] == number][:SAMPLE], sample[camera[sample] != number]
        if len(own) * len(others) >= LEAST_CROSS_PAIRS:
            cosines = vectors[own] @ vectors[others].T / signal(weight[own, None], weight[others])
            middle = np.median(cosines)  # Medians leave out the true matches.
            standing_out = middle + STANDS_OUT * max(np.median(np.abs(cosines - middle)), LEAST_DEVIATION)
            lenient[camera == number] = standing_out * weight[camera == number]
    return replace(looks, lenient=lenient)
