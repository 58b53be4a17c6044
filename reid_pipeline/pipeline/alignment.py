"""Check by their pictures that two recordings show the same moments, and find how far their clocks disagree.

Clocks alone would lose footage: names may hold only the minute, a clock may have been set back, and the parts of one
long recording may all bear its start.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import cv2
import numpy as np

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.records import Coverage, Floats, Pixels, Recording
from reid_pipeline.video.frame import Frame
from reid_pipeline.video.reader import open_reader

MOST_ERROR_S = 10.0
"""A clip begins on a key frame, which can lie this far before the time in its name."""
STEP_S = 0.04
SAMPLES_PER_S, LEAST_SAMPLES = 2, 4
VIEW_SIZE, CROP_SIZE = (64, 48), (8, 16)
CHANGED_LEVELS, NOISE_PIXELS = 20, 2
CROP_TOLERANCE = 0.25
"""The share of a stored crop's pixels that may differ in the same frame."""


@dataclass(frozen=True)
class Sample:
    """What one recording shows at an offset."""

    offset_s: float
    pixels: Pixels
    tolerance: float
    """How many of its pixels may differ in another recording of that moment."""
    box: Floats | None = None
    """In shares of the picture's width and height. None is the whole view."""


@dataclass(frozen=True)
class Alignment:
    shift_s: float
    """Added to an offset in the recording, it gives the samples' offset."""
    is_proven: bool
    """False where nothing moved, so that any shift would have fitted."""
    read_until_s: float = 0.0


def view_samples(recording: Recording, from_s: float, until_s: float) -> tuple[list[Sample], Coverage]:
    """Each may differ by half of what changes from one sample to the next. Also gives what could be read."""
    part = replace(recording, from_s=from_s, until_s=until_s)
    reader = open_reader(part, Analysis(fps=SAMPLES_PER_S, detector_size=640), threading.Event())
    views = [(frame.offset_s, _view(frame)) for frame in reader]
    changes = [_difference(before, after) for (_, before), (_, after) in pairwise(views)]
    tolerances = [min(changes[max(index - 1, 0) : index + 1], default=0) / 2 for index in range(len(views))]
    return [Sample(*view, tolerance) for view, tolerance in zip(views, tolerances, strict=True)], reader.coverage


def crop_sample(offset_s: float, pixels: Pixels, box: Floats) -> Sample:
    return Sample(offset_s, _shrunk(pixels), CROP_TOLERANCE * CROP_SIZE[0] * CROP_SIZE[1], box)


def align(recording: Recording, samples: Sequence[Sample], shift_s: float) -> Alignment | None:
    """The shift near the expected one at which it shows these samples, which are in order. None if there is none."""
    if not samples:
        return Alignment(shift_s, False)
    differences, read_until_s = _differences(recording, samples, shift_s)
    compared = differences >= 0
    expected = differences.shape[1] // 2
    agreement = np.where(compared, np.array([[each.tolerance] for each in samples], np.float32) - differences, 0).sum(0)
    mean = np.where(compared, differences, 0).sum(0) / np.maximum(compared.sum(0), 1)
    # At a shift that leaves a sample or two in common, those could fit by chance.
    too_few = compared.sum(0) < min(LEAST_SAMPLES, len(samples))
    agreement[too_few & (np.arange(len(mean)) != expected)] = -np.inf
    nearest_first = np.argsort(np.abs(np.arange(len(mean)) - expected), kind="stable")
    best = int(nearest_first[agreement[nearest_first].argmax()])
    if agreement[expected] >= 0 and (agreement[best] <= 0 or mean[expected] <= 2 * mean[best]):
        best = expected
    elif agreement[best] <= 0:
        return None
    is_proven = agreement[best] > 0 and mean[best] < np.median(mean[compared.any(0)]) / 2
    return Alignment(shift_s + (best - expected) * STEP_S, bool(is_proven), read_until_s)


def _differences(recording: Recording, samples: Sequence[Sample], shift_s: float) -> tuple[np.ndarray, float]:
    """(samples, shifts): the pixels that differ, or -1 where the recording has no frame. And how far it was read."""
    reach = round(MOST_ERROR_S / STEP_S)
    offsets_s = np.array([each.offset_s for each in samples]) - shift_s
    due = np.round(offsets_s / STEP_S).astype(int)
    part = replace(recording, from_s=max(offsets_s[0] - MOST_ERROR_S, 0), until_s=offsets_s[-1] + MOST_ERROR_S)
    reader = open_reader(part, Analysis(fps=240, detector_size=640), threading.Event())
    differences = np.full((len(samples), 2 * reach + 1), -1, np.int16)
    for frame, following in pairwise(chain(reader, [None])):
        assert frame
        first = round(frame.offset_s / STEP_S)
        steps = np.arange(first, round(following.offset_s / STEP_S) if following else first + 1)
        view = _view(frame)
        for row in range(*np.searchsorted(due, [first - reach, first + len(steps) + reach])):
            sample, columns = samples[row], due[row] - steps + reach
            shown = view if sample.box is None else _shrunk(frame.cut(sample.box * np.tile(frame.size, 2), 0))
            differences[row, columns[(columns >= 0) & (columns <= 2 * reach)]] = _difference(shown, sample.pixels)
    return differences, reader.coverage.duration_s


def _view(frame: Frame) -> Pixels:
    return np.asarray(cv2.resize(frame.thumbnail(), VIEW_SIZE, interpolation=cv2.INTER_AREA))


def _shrunk(crop: Pixels) -> Pixels:
    return np.asarray(cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), CROP_SIZE, interpolation=cv2.INTER_AREA))


def _difference(one: Pixels, other: Pixels) -> int:
    return max(int(np.count_nonzero(cv2.absdiff(one, other) > CHANGED_LEVELS)) - NOISE_PIXELS, 0)
