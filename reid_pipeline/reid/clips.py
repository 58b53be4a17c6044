"""Which frames of a tracklet make a clip. Both ways cut it into `length` equal stretches and take one from each."""

import numpy as np
from numpy.typing import NDArray

MAX_DENSE_CLIPS = 50


def random_clip(frames: int, length: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Constraint random sampling, for training: frame numbers (length,)."""
    stretch = -(-frames // length)
    return np.minimum(np.arange(length) * stretch + rng.integers(stretch, size=length), frames - 1)


def dense_clips(frames: int, length: int) -> NDArray[np.int64]:
    """Dense sampling, for testing: interleaved clips of frame numbers (clips, length)."""
    stretch = -(-frames // length)
    starts = np.arange(min(stretch, MAX_DENSE_CLIPS))
    return np.minimum(starts[:, None] + np.arange(length) * stretch, frames - 1)
