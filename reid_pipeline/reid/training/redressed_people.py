"""Dress a data set's people in other colours, so that a teacher can show a student crowds unlike the data set's.

Re-ID data sets were mostly filmed on campuses in summer. Elsewhere most people wear dark, dull, long clothes, and have
to be told apart by slight shades, hair, shoes and what they carry.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from reid_pipeline.core.records import Floats, Pixels
from reid_pipeline.reid.datasets.samples import Sample, read_crop
from reid_pipeline.reid.training.mixed_people import PICTURES_EACH, people_by_site

_DULL_SHARE, _LEFT_AS_IS_SHARE, _LONG_SHARE = 0.8, 0.15, 0.5
_SAME_CLOTH = 22.0  # The distance in CIELAB within which a pixel counts as the garment's own colour.


@dataclass(frozen=True)
class _Garment:
    top: float
    bottom: float
    """As shares of the picture's height."""
    lab: Floats
    long: bool
    """Whether it covers everything between `top` and `bottom`, and not only the cloth that was there."""


def redressed_people(samples: Sequence[Sample], first_person: int, share: float, seed: int) -> list[Sample]:
    """About `share` times as many pictures again, of people numbered from `first_person`. Needs samples' outlines."""
    rng = np.random.default_rng([seed, len(samples), 1])
    everyone = [owned for people in people_by_site(samples).values() for owned in people.values()]
    made = []
    for number in range(round(share * len(samples) / PICTURES_EACH)):
        owned, waist = everyone[rng.integers(len(everyone))], rng.uniform(0.5, 0.6)
        garments = [
            _Garment(top, bottom, _colour(rng), rng.random() < _LONG_SHARE)
            for top, bottom in ((waist, 0.9), (0.17, waist))
            if rng.random() > _LEFT_AS_IS_SHARE
        ]
        for sample in (owned[each] for each in np.resize(rng.permutation(len(owned)), PICTURES_EACH)):
            made.append(replace(sample, crops=(partial(_redress, sample, garments),), person=first_person + number))
    return made


def _colour(rng: np.random.Generator) -> Floats:
    is_dull = rng.random() < _DULL_SHARE
    lightness = 6 + 60 * rng.beta(1.2, 3.5) if is_dull else rng.uniform(25, 85)
    chroma, hue = rng.exponential(6) if is_dull else rng.uniform(8, 45), rng.uniform(0, 2 * np.pi)
    # Blue and brown cloth is more common than green or pink.
    return np.array([lightness, (0.5 if is_dull else 1) * chroma * np.cos(hue), chroma * np.sin(hue)], np.float32)


def _redress(sample: Sample, garments: Sequence[_Garment]) -> Pixels:
    assert sample.outline is not None
    lab = cv2.cvtColor(read_crop(sample.crops[0]).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    height, width = lab.shape[:2]
    person = cv2.resize(sample.outline, (width, height)).astype(np.float32) / 255
    rows, columns = np.linspace(0, 1, height, dtype=np.float32)[:, None], np.linspace(-1, 1, width, dtype=np.float32)
    dressed = lab.copy()
    for garment in garments:
        band = person * (np.minimum(rows - garment.top, garment.bottom - rows) / 0.04 + 0.5).clip(0, 1)
        middle = (band > 0.9) & (np.abs(columns) < 0.45)
        if not middle.any():
            continue
        cloth = np.median(lab[middle], axis=0)
        unlike = np.linalg.norm((lab - cloth) * np.array([0.6, 1, 1], np.float32), axis=2) / _SAME_CLOTH
        covered = np.exp(-(unlike**4))
        if garment.long:  # Skin is covered too. What else differs from the cloth, such as a bag, stays.
            is_skin = (lab[..., 1] > 3) & (lab[..., 1] < 22) & (lab[..., 2] > 0.3 * lab[..., 1]) & (lab[..., 2] < 28)
            covered = np.maximum(covered, cv2.blur(is_skin.astype(np.float32), (3, 3)) * 1.5).clip(0, 1)
        covered *= band
        # Folds and shading are kept: they are what differs from the nearby cloth.
        nearby = cv2.GaussianBlur(lab * covered[..., None], (0, 0), height / 20)
        nearby /= cv2.GaussianBlur(covered, (0, 0), height / 20)[..., None] + 1e-3
        contrast = np.clip((garment.lab[0] + 15) / (nearby[..., :1] + 15), 0.3, 1.2)
        dressed += covered[..., None] * (
            garment.lab + (lab - nearby) * contrast * np.array([1, 0.5, 0.5], np.float32) - dressed
        )
    return (cv2.cvtColor(dressed, cv2.COLOR_Lab2RGB).clip(0, 1) * 255).round().astype(np.uint8)
