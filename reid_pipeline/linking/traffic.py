"""How people move through a site: how often two cameras share a person, and how long the way takes."""

from dataclasses import dataclass

import numpy as np

from reid_pipeline.core.pairs import distinct, grouped, keys_of, ranges, rows_of
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.linking.merge import Merged
from reid_pipeline.linking.timelines import Timelines

FIRST_GUESS_RETURNS = 0.3
UNSEEN_SHARED_PEOPLE = 0.3
CLOSED = 0.7
"""Below 1, so that there is always room for someone whom the other camera never saw."""
MOST_PRIOR = 0.5
LEAST_TRIPS = 8
UNUSUAL_TRIPS = 0.2
"""The share of people who take any time at all, so that time alone never rules a link out."""
LEAST_BANDWIDTH_S = 1.0
USUAL_TIME_SPREAD = 0.5
"""Of the logarithm of travel times around a declared usual one."""
MOST_TIME_ODDS = 6.0


@dataclass(frozen=True)
class Passages:
    """Tracklets joined by motion: one person's crossing of one view. Arrays have one row for each tracklet."""

    of: Ints
    start_s: Floats
    end_s: Floats
    share: Floats
    """The tracklet's part of its passage. Less in all than 1 if the passage has no usable crop."""

    @classmethod
    def from_groups(cls, group: Ints, timelines: Timelines, weight: Floats) -> "Passages":
        start_s, end_s = np.full(len(group), np.inf), np.full(len(group), -np.inf)
        np.minimum.at(start_s, group, timelines.start_s)
        np.maximum.at(end_s, group, timelines.end_s)
        return cls(group, start_s[group], end_s[group], weight / np.maximum(np.bincount(group, weight)[group], 1))


def first_priors(camera: Ints, passages: Passages, keys: Ints) -> Floats:
    """Before anything is linked: log odds as if each person passed every camera."""
    counts = np.maximum(np.bincount(camera, passages.share), 1)
    first, second = rows_of(keys)
    return -0.5 * np.log(counts[camera[first]] * counts[camera[second]])


def learned_priors(camera: Ints, passages: Passages, merged: Merged, keys: Ints) -> tuple[Floats, float]:
    """The pairs' prior log odds, and the share of people who come back to a camera, from a draft of the people.

    The odds that two are one, against each being seen by their own camera only, are
    (people seen by both) / (people seen only by the first * people seen only by the second).
    """
    presence, where = np.unique(merged.group.astype(np.int64) << 32 | camera, return_inverse=True)
    person, seen_by = rows_of(presence)
    visits = np.bincount(where, passages.share)
    people = np.maximum(np.bincount(seen_by, np.minimum(visits, 1)), 1)
    a, b = _same_label_pairs(person)
    likely = _camera_pairs(camera, merged.possible.candidates["origin"])
    pairs, pair = np.unique(
        np.r_[_camera_pairs(camera, keys), keys_of(seen_by[a], seen_by[b]), likely], return_inverse=True
    )
    shared = np.bincount(
        pair[len(keys) :], np.r_[np.minimum(visits[a], visits[b]).clip(max=1), merged.possible.probability], len(pairs)
    )
    first, second = rows_of(pairs)
    returns = (visits - 1).clip(0, 1).sum() + shared[first == second].sum()
    # The pair under judgement is left out, so that one chance likeness cannot vouch for itself.
    shared = np.maximum(np.minimum(shared, np.minimum(people[first], people[second])) - 1, 0)
    alone = (people[first] - CLOSED * shared) * (people[second] - CLOSED * shared)
    odds = np.where(first == second, 1 / people[first], (shared + UNSEEN_SHARED_PEOPLE) / alone)
    rate = (returns + 3 * FIRST_GUESS_RETURNS) / (people.sum() + 3)
    return np.log(np.minimum(odds, MOST_PRIOR))[pair[: len(keys)]], float(min(rate, 1))


def travel_evidence(timelines: Timelines, passages: Passages, person: Ints, keys: Ints) -> Floats:
    """Log-likelihood ratios of the time between two passages, learned for each pair of timelines from linked people.

    Times are differences between two timelines' own clocks, so an unknown offset between those does no harm.
    """
    leaders = distinct(passages.of[passages.share > 0])
    a, b = _same_label_pairs(person[leaders])
    trips = _oriented(timelines, passages, leaders[a], leaders[b])
    known = {key: trips[1][rows] for key, rows in grouped(trips[0]).items() if len(rows) >= LEAST_TRIPS}
    first, second = rows_of(keys)
    route, delay_s = _oriented(timelines, passages, first, second)
    evidence = np.zeros(len(keys))
    for key, rows in grouped(route).items():
        if key in known and key >> 32 != key & 0xFFFFFFFF:
            density = _density(known[key], delay_s[rows], person[first[rows]] == person[second[rows]])
            evidence[rows] = _against_chance(
                density, timelines.all[key >> 32].span_s, timelines.all[key & 0xFFFFFFFF].span_s
            )
    return evidence


def usual_time_evidence(away_s: Floats, usual_s: float, spans: list[tuple[float, float]]) -> Floats:
    """For a declared usual time between leaving one view and entering the other, in either direction."""
    away_s = np.maximum(away_s, 1e-3)
    density = np.exp(-0.5 * (np.log(away_s / usual_s) / USUAL_TIME_SPREAD) ** 2)
    return _against_chance(density / (2 * away_s * USUAL_TIME_SPREAD * np.sqrt(2 * np.pi)), *spans)


def _against_chance(density: Floats, *spans: tuple[float, float]) -> Floats:
    length_s = max(end - start for start, end in spans)
    return np.minimum(np.log(UNUSUAL_TRIPS + (1 - UNUSUAL_TRIPS) * density * length_s), MOST_TIME_ODDS)


def _density(samples: Floats, at: Floats, is_a_sample: np.ndarray) -> Floats:
    """The share of samples per second around each point. No link may vouch for itself."""
    samples = np.sort(samples)
    # Gaps between neighbours set the width, so that two directions of travel stay two peaks.
    reach = max(2, round(np.sqrt(len(samples))))
    width_s = max(float(np.median(samples[reach:] - samples[:-reach])), LEAST_BANDWIDTH_S)
    near = np.searchsorted(samples, at + width_s, "right") - np.searchsorted(samples, at - width_s)
    return np.maximum(near - is_a_sample, 0) / (len(samples) * 2 * width_s)


def _oriented(timelines: Timelines, passages: Passages, first: Ints, second: Ints) -> tuple[Ints, Floats]:
    """Keys of the timeline pairs, and the time between the middles of the passages, from the lower timeline's."""
    middle_s = (passages.start_s + passages.end_s) / 2
    sign = np.where(timelines.of[first] < timelines.of[second], 1, -1)
    return keys_of(timelines.of[first], timelines.of[second]), sign * (middle_s[second] - middle_s[first])


def _same_label_pairs(labels: Ints, reach: int = 30) -> tuple[Ints, Ints]:
    """Pairs of rows with one label. In a long list of them, only rows within `reach` of each other."""
    order = np.argsort(labels, kind="stable")
    after = np.arange(1, len(order) + 1)
    a, b = ranges(after, np.minimum(np.searchsorted(labels[order], labels[order], "right"), after + reach))
    return order[a], order[b]


def _camera_pairs(camera: Ints, keys: Ints) -> Ints:
    return keys_of(*(camera[rows] for rows in rows_of(keys)))
