"""Adapt embeddings to a site with no labels. People seen together show how alike strangers are there."""

from dataclasses import dataclass, replace

import numpy as np

from reid_pipeline.appearance.looks import Looks, signal
from reid_pipeline.appearance.projection import sample_rows
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import dots, grouped, summed
from reid_pipeline.core.records import USABLE_WEIGHT, Floats, Ints

Pairs = tuple[Ints, Ints]

SAMPLE = 300
# Where nobody was seen together, strangers are taken to be as alike as at a hard site, unless other pairs show less.
HARD_SITE_LIKENESS = 0.35
LOW_PAIR_MARGIN = 0.05
LIKENESS_PRIOR_PAIRS = 3.0
# The neutral cosine follows a high quantile of the strangers' calibrated cosines, which follows their raw likeness.
NEUTRAL_BY_QUANTILE = (0.0, 0.33, 1.0), (0.13, 0.42, 0.89)
QUANTILE = 0.9
QUANTILE_BASE, QUANTILE_PER_LIKENESS, LEAST_QUANTILE_PER_LIKENESS = 0.1, 0.6, 0.8
QUANTILE_PRIOR_PAIRS = 15.0
STANDS_OUT, LEAST_DEVIATION = 2.0, 0.08
"""In median absolute deviations, and the least that one of those is taken to be."""
LEAST_CROSS_PAIRS = 3


@dataclass(frozen=True)
class Calibration:
    centre: Floats
    damping: Floats
    bias: Floats
    neutral: Floats
    """This and `bias` have a row for each camera by day and by night, and a last one for any other."""

    def looks(self, vectors: Floats, weight: Floats, camera: Ints, infrared: np.ndarray) -> Looks:
        weight, light = weight.astype(np.float32), np.minimum(_light(camera, infrared), len(self.neutral) - 1)
        vectors = unit((vectors - self.centre - self.bias[light]) @ self.damping)
        neutral = self.neutral[light] * weight
        return Looks(weight, vectors * weight[:, None], neutral, neutral.copy(), infrared * weight)


def calibrate(seen: Observations, vectors: Floats, damping: Floats, strangers: Pairs, per_camera: bool = True) -> Looks:
    calibration = fit_calibration(seen, vectors, damping, strangers, per_camera)
    return calibration.looks(vectors, seen.weight, seen.camera, seen.infrared)


def fit_calibration(
    seen: Observations, vectors: Floats, damping: Floats, strangers: Pairs, per_camera: bool = True
) -> Calibration:
    """`vectors` are the tracklets' embeddings, scaled to unit length and then projected."""
    weight, light = seen.weight.astype(np.float32), _light(seen.camera, seen.infrared)
    likeness = _stranger_likeness(vectors, weight, strangers)
    # At a site of few people much of the mean is their own looks. Only the part that strangers share is bias.
    mean = np.average(vectors, 0, weight)
    centre = min(likeness / float(mean @ mean + 1e-9), 1.0) * mean
    vectors, bias = vectors - centre, np.zeros((light.max() + 2, len(centre)), centre.dtype)
    if per_camera:
        site_mean = np.average(vectors, 0, weight)
        for number, rows in grouped(light).items():
            bias[number] = _camera_bias(vectors[rows] - site_mean, weight[rows], seen.track[rows])
    vectors = unit((vectors - bias[light]) @ damping)

    clear = signal(weight[strangers[0]], weight[strangers[1]])
    first, second = (rows[clear > 0.5] for rows in strangers)
    cosines = dots(vectors, first, second) / clear[clear > 0.5]
    site = _high_quantile(cosines, QUANTILE_BASE + QUANTILE_PER_LIKENESS * likeness)
    quantile = np.full(len(bias), site)
    for number, pairs in grouped(light[first]).items():
        quantile[number] = _high_quantile(cosines[pairs], site)
    # Centring makes a handful of strangers look more different than the next stranger will be.
    neutral = np.interp(np.maximum(quantile, LEAST_QUANTILE_PER_LIKENESS * likeness), *NEUTRAL_BY_QUANTILE)
    return Calibration(centre, damping, bias, neutral)


def _light(camera: Ints, infrared: np.ndarray) -> Ints:
    """A camera by night counts as another camera."""
    return 2 * camera + infrared


def _stranger_likeness(vectors: Floats, weight: Floats, strangers: Pairs) -> float:
    """The mean cosine of strangers, before calibration."""
    trust = np.minimum(weight[strangers[0]], 1) * np.minimum(weight[strangers[1]], 1)
    rows = sample_rows(weight, SAMPLE)
    some = vectors[rows[weight[rows] >= min(USABLE_WEIGHT, weight[rows].max())]]
    low_pairs = np.quantile(some @ some.T, 0.25) + LOW_PAIR_MARGIN
    guess = min(low_pairs, max(HARD_SITE_LIKENESS, low_pairs - 0.5))
    total = trust @ dots(vectors, *strangers) + LIKENESS_PRIOR_PAIRS * guess
    return float(max(total, 0) / (trust.sum() + LIKENESS_PRIOR_PAIRS))


def _camera_bias(deviations: Floats, weight: Floats, track: Ints) -> Floats:
    """Only what a camera's different tracks have in common is bias, so a camera that saw few people hardly moves."""
    tracks = summed(weight[:, None] * deviations, track)
    total = tracks.sum(0)
    common = np.clip(1 - (tracks**2).sum() / (total @ total + 1e-12), 0, 1)
    return common * total / weight.sum()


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
