"""Make new people from a data set's own, so that a teacher can show a student more clothes than it holds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from reid_pipeline.core.records import Pixels
from reid_pipeline.reid.datasets.samples import CropSource, Sample, read_crop

PICTURES_EACH = 2
_NECK, _WAIST, _BLEND = 0.15, 0.52, 0.06  # As shares of the height.


def mixed_people(samples: Sequence[Sample], share: float, seed: int) -> list[Sample]:
    """About `share` times as many pictures again. Each has one person's top and another's legs, in other colours."""
    rng = np.random.default_rng([seed, len(samples)])
    made = []
    for people in people_by_site(samples).values():
        owned, count = list(people.values()), round(share * sum(map(len, people.values())) / PICTURES_EACH)
        for person in range(max(people) + 1, max(people) + 1 + count):
            above, below = (owned[each] for each in rng.integers(len(owned), size=2))
            colours = rng.permutation(3), rng.permutation(3)
            for top in (above[each] for each in np.resize(rng.permutation(len(above)), PICTURES_EACH)):
                alike = [each for each in below if each.camera == top.camera] or below
                legs = alike[rng.integers(len(alike))]
                crop = partial(_mix, top.crops[0], legs.crops[0], *colours)
                made.append(replace(top, crops=(crop,), person=person, outline=_mixed_outline(top, legs)))
    return made


def people_by_site(samples: Sequence[Sample]) -> dict[int, dict[int, list[Sample]]]:
    sites: dict[int, dict[int, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        sites[sample.site][sample.person].append(sample)
    return sites


def _mixed_outline(top: Sample, legs: Sample) -> Pixels | None:
    if top.outline is None or legs.outline is None:
        return None
    waist = round(_WAIST * len(top.outline))
    return np.concatenate((top.outline[:waist], legs.outline[waist:]))


def _mix(top: CropSource, legs: CropSource, top_colours: np.ndarray, leg_colours: np.ndarray) -> Pixels:
    upper = read_crop(top)
    lower = np.asarray(Image.fromarray(read_crop(legs)).resize(upper.shape[1::-1], Image.Resampling.BILINEAR))
    rows = np.linspace(0, 1, len(upper))[:, None, None]
    mixed = upper.astype(np.float32)
    for start, part in ((_NECK, upper[..., top_colours]), (_WAIST, lower[..., leg_colours])):
        mixed += ((rows - start) / _BLEND + 0.5).clip(0, 1) * (part - mixed)
    return mixed.round().astype(np.uint8)
