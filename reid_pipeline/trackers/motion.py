"""Where a pedestrian will be: a constant-velocity Kalman filter, in seconds and in body heights."""

from dataclasses import dataclass

import numpy as np

from reid_pipeline.core.geometry import to_centre_size
from reid_pipeline.core.records import Floats

# Standard deviations for x and y, in body heights. People walk about 0.8 of their height in a second.
MEASUREMENT = np.array([0.04, 0.05])
FIRST_SPEED = np.array([0.8, 0.35])
SPEED_DRIFT = np.array([0.45, 0.2])
# Of the logarithms of width and height.
SIZE_CHANGE = np.array([0.2, 0.08])
TAIL = 4
"""Degrees of freedom of the errors: boxes jump when someone is partly hidden."""


@dataclass
class Motion:
    """Row i of every array belongs to track i; the columns are x and y."""

    time_s: Floats
    position: Floats
    speed: Floats
    size: Floats
    covariance: Floats
    """(N, 3, 2): of position, of position with speed, and of speed."""

    @classmethod
    def start(cls, boxes: Floats, time_s: float) -> "Motion":
        centre, size = np.split(to_centre_size(boxes.astype(float)), 2, axis=1)
        height = size[:, 1:]
        covariance = np.stack([(MEASUREMENT * height) ** 2, 0 * centre, (FIRST_SPEED * height) ** 2], 1)
        return cls(np.full((len(boxes), 1), time_s), centre, 0 * centre, size, covariance)

    def kept_and_joined(self, kept: np.ndarray, new: "Motion") -> "Motion":
        return Motion(*(np.concatenate([old[kept], vars(new)[name]]) for name, old in vars(self).items()))

    def surprise(self, boxes: Floats, time_s: float) -> Floats:
        """(tracks, boxes): a negative log-likelihood, 0 for a perfect match to a perfectly known track."""
        position, covariance = self._predict(time_s)
        seen = to_centre_size(boxes)[None]
        noise = (MEASUREMENT * self.size[:, 1:]) ** 2
        variance = (covariance[:, 0] + noise)[:, None]
        moved = _heavy_tailed(((seen[..., :2] - position[:, None]) ** 2 / variance).sum(-1), 2)
        size_variance = (SIZE_CHANGE**2 * (1 + time_s - self.time_s))[:, None]
        resized = _heavy_tailed((np.log(seen[..., 2:] / self.size[:, None]) ** 2 / size_variance).sum(-1), 2)
        return moved + resized + 0.5 * np.log(variance / noise[:, None]).sum(-1)

    def correct(self, rows: np.ndarray, boxes: Floats, time_s: float, size_memory: float) -> None:
        position, covariance = (values[rows] for values in self._predict(time_s))
        seen = to_centre_size(boxes)
        # A box that changes size has lost or gained part of the body, which also moves its centre.
        noise = (MEASUREMENT * self.size[rows, 1:]) ** 2 + ((seen[:, 2:] - self.size[rows]) / 2) ** 2
        xx, xv, vv = covariance.transpose(1, 0, 2)
        error, total = seen[:, :2] - position, xx + noise
        self.position[rows] = position + xx / total * error
        self.speed[rows] += xv / total * error
        self.covariance[rows] = np.stack([xx * noise / total, xv * noise / total, vv - xv**2 / total], 1)
        self.size[rows] = size_memory * self.size[rows] + (1 - size_memory) * seen[:, 2:]
        self.time_s[rows] = time_s

    def _predict(self, time_s: float) -> tuple[Floats, Floats]:
        dt = time_s - self.time_s
        drift = (SPEED_DRIFT * self.size[:, 1:]) ** 2 * dt
        xx, xv, vv = self.covariance.transpose(1, 0, 2)
        covariance = [xx + 2 * dt * xv + dt**2 * (vv + drift / 3), xv + dt * (vv + drift / 2), vv + drift]
        return self.position + dt * self.speed, np.stack(covariance, 1)


def _heavy_tailed(squared_error: Floats, dimensions: int) -> Floats:
    return (TAIL + dimensions) / 2 * np.log1p(squared_error / TAIL)
