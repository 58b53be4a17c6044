"""Make a camera's colours like those of the rest of its site, before its crops are embedded."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from pydantic import Field

from reid_pipeline.config.yaml_file import Strict
from reid_pipeline.core.records import Floats, Pixels

LEAST_TRACKS = 8
CHANCE_ERRORS = 2.0
"""Differences within this many standard errors may lie in who walked by, and are left alone."""
MOST_FACTOR = 2.5
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BLACK = 8.0
"""Added before taking logarithms, where the noise of dark pixels would outweigh all else."""


class Correction(Strict):
    """Each channel, in 0-1, becomes gain * value ** gamma. Then colours are moved away from grey."""

    gains: tuple[float, float, float] = (1.0, 1.0, 1.0)
    gamma: float = Field(default=1.0, gt=0)
    saturation: float = Field(default=1.0, ge=0)

    def apply(self, pixels: Pixels) -> Pixels:
        levels = (np.arange(256) + _BLACK) / (255 + _BLACK)
        curves = (255 + _BLACK) * levels[:, None] ** self.gamma * self.gains - _BLACK
        toned = cv2.LUT(np.ascontiguousarray(pixels), curves.round().clip(0, 255).astype(np.uint8)[None])
        return np.asarray(cv2.transform(toned, self.saturation * np.eye(3) + (1 - self.saturation) * _LUMA), np.uint8)


def correct_colours(
    crops: Sequence[Pixels], cameras: Sequence[str], corrections: Mapping[str, Correction]
) -> list[Pixels]:
    """`cameras` holds each crop's camera id."""
    pairs = zip(crops, cameras, strict=True)
    return [corrections[camera].apply(crop) if camera in corrections else crop for crop, camera in pairs]


def fit_corrections(cameras: Mapping[str, Sequence[Pixels]]) -> dict[str, Correction]:
    """From one crop of each track. On average, people look the same in every camera: like in the median one."""
    bodies = {name: np.stack(list(map(_body, crops))) for name, crops in cameras.items() if len(crops) >= LEAST_TRACKS}
    if len(bodies) < 2:
        return {}
    logs = {name: np.log((each + _BLACK) / (255 + _BLACK)) for name, each in bodies.items()}
    light = {name: each @ _LUMA for name, each in logs.items()}
    gammas = _factors({name: np.abs(each - each.mean()).mean(1) for name, each in light.items()})
    # With the gamma undone, what is left is exposure, and then white balance.
    target = np.median([each.mean() for each in light.values()])
    exposures = {name: _beyond_chance(target - gammas[name] * each.mean(1)) for name, each in light.items()}
    tints = {name: gammas[name] * (logs[name] - light[name][..., None]).mean(1) for name in logs}
    usual_tint = np.median([each.mean(0) for each in tints.values()], 0)
    toned = {}
    for name in bodies:
        gains = np.exp(exposures[name] + _beyond_chance(usual_tint - tints[name]))
        toned[name] = Correction(gains=tuple(gains.round(3).tolist()), gamma=round(gammas[name], 3))
    saturations = _factors({name: toned[name].apply(each).std(2).mean(1) for name, each in bodies.items()})
    found = {name: each.model_copy(update={"saturation": round(saturations[name], 3)}) for name, each in toned.items()}
    return {name: each for name, each in found.items() if each != Correction()}


def _body(crop: Pixels) -> Pixels:
    """Some pixels (n, 3) from the middle, where there is the least background."""
    return np.asarray(cv2.resize(crop, (12, 24), interpolation=cv2.INTER_AREA), np.uint8)[3:21, 4:8].reshape(-1, 3)


def _factors(amounts: Mapping[str, Floats]) -> dict[str, float]:
    """What brings each camera's mean amount to the median camera's."""
    usual, factors = np.median([each.mean() for each in amounts.values()]), {}
    for name, each in amounts.items():
        factor = 1 + _beyond_chance(usual - each) / max(each.mean(), 1e-6)
        factors[name] = float(np.clip(factor, 1 / MOST_FACTOR, MOST_FACTOR))
    return factors


def _beyond_chance(differences: Floats) -> Floats:
    """Their mean, shrunk to nothing as it nears its own error."""
    mean, variance = differences.mean(0), differences.var(0, ddof=1) / len(differences)
    return mean * np.maximum(1 - CHANCE_ERRORS**2 * variance / np.maximum(mean**2, 1e-12), 0)
