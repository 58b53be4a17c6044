"""Identity sampling: which samples share a batch. Each function plans one epoch, as sample numbers (steps, batch)."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training.config import BatchConfig

Plan = NDArray[np.int64]


def plan_epoch(
    samples: Sequence[Sample],
    spec: ModelSpec,
    batch: BatchConfig,
    rng: np.random.Generator,
    steps: int | None = None,
    by_sample: bool = False,
) -> Plan:
    """Of several sites, every person is drawn about equally often; or, `by_sample`, every sample."""
    if len(sites := sorted({sample.site for sample in samples})) > 1:
        if spec.two_stream:
            raise ReidError("a two-stream model trains on one data set")
        steps = steps or -(-len(samples) // (batch.people * batch.samples))
        return _across_sites(samples, sites, batch, rng, steps, by_sample)
    plan = _as_published(samples, spec, batch, rng)
    while steps and len(plan) < steps:
        plan = np.concatenate([plan, _as_published(samples, spec, batch, rng)])
    return plan[:steps]


def _as_published(samples: Sequence[Sample], spec: ModelSpec, batch: BatchConfig, rng: np.random.Generator) -> Plan:
    if spec.two_stream:
        return _both_modalities(samples, batch, rng)
    owned = list(_by_person(samples).values())
    _require_people(len(owned), batch, "people")
    return _each_person_once(owned, batch, rng) if spec.clip_length > 1 else _each_image_once(owned, batch, rng)


def _by_person(
    samples: Sequence[Sample], infrared: bool | None = None, site: int | None = None
) -> dict[int, list[int]]:
    owned = defaultdict(list)
    for number, sample in enumerate(samples):
        if infrared in (None, sample.infrared) and site in (None, sample.site):
            owned[sample.person].append(number)
    return owned


def _require_people(found: int, batch: BatchConfig, described: str) -> None:
    if found < batch.people:
        raise ReidError(f"batch.people is {batch.people}, but the training set has only {found} {described}")


def _draw(numbers: list[int], count: int, rng: np.random.Generator) -> Plan:
    return rng.choice(numbers, count, replace=len(numbers) < count)


def _each_image_once(owned: list[list[int]], batch: BatchConfig, rng: np.random.Generator) -> Plan:
    """Deal each person's images into groups, and take groups from random people until too few have any left."""
    remaining = [
        list(_draw(numbers, max(len(numbers) // batch.samples, 1) * batch.samples, rng).reshape(-1, batch.samples))
        for numbers in owned
    ]
    steps = []
    while len(remaining) >= batch.people:
        people = rng.choice(len(remaining), batch.people, replace=False)
        steps.append(np.concatenate([remaining[person].pop() for person in people]))
        remaining = [groups for groups in remaining if groups]
    return np.stack(steps)


def _each_person_once(owned: list[list[int]], batch: BatchConfig, rng: np.random.Generator) -> Plan:
    people = rng.permutation(len(owned))[: len(owned) // batch.people * batch.people]
    return np.stack([_draw(owned[person], batch.samples, rng) for person in people]).reshape(
        -1, batch.people * batch.samples
    )


def _both_modalities(samples: Sequence[Sample], batch: BatchConfig, rng: np.random.Generator) -> Plan:
    """Visible images of some people, then infrared images of the same people."""
    sides = _by_person(samples, infrared=False), _by_person(samples, infrared=True)
    candidates = sorted(sides[0].keys() & sides[1].keys())
    _require_people(len(candidates), batch, "people with both visible and infrared images")
    larger_side = max(sum(map(len, side.values())) for side in sides)
    steps = []
    for _ in range(larger_side // (batch.people * batch.samples) + 1):
        people = rng.choice(candidates, batch.people, replace=False)
        steps.append(np.concatenate([rng.choice(side[person], batch.samples) for side in sides for person in people]))
    return np.stack(steps)


def _across_sites(
    samples: Sequence[Sample],
    sites: list[int],
    batch: BatchConfig,
    rng: np.random.Generator,
    steps: int,
    by_sample: bool,
) -> Plan:
    """Groups of people from one site, because people from different sites are too easily told apart to learn from.

    A site's share of the groups follows the square root of its size: large ones do not drown out the small, and small
    ones are not learned by heart.
    """
    group, spare = divmod(batch.people, batch.sites)
    if spare or group < 2:
        raise ReidError(f"batch.people ({batch.people}) should divide into batch.sites groups of two or more")
    owned = [list(_by_person(samples, site=site).values()) for site in sites]
    for site, people in zip(sites, owned, strict=True):
        if len(people) < group:
            raise ReidError(f"a batch takes {group} people from a data set, but number {site + 1} has {len(people)}")
    sizes = np.sqrt([sum(map(len, people)) for people in owned])
    turns = (np.arange(steps * batch.sites) + rng.random()) / (steps * batch.sites)
    waiting: list[list[int]] = [[] for _ in sites]
    drawn = []
    for site in rng.permutation(np.searchsorted(sizes.cumsum() / sizes.sum(), turns)):
        if len(waiting[site]) < group:
            draws = [-(-len(numbers) // batch.samples) if by_sample else 1 for numbers in owned[site]]
            waiting[site] = rng.permutation(np.repeat(np.arange(len(draws)), draws)).tolist()
        drawn += [
            _from_many_cameras(samples, owned[site][waiting[site].pop()], batch.samples, rng) for _ in range(group)
        ]
    return np.reshape(drawn, (steps, -1))


def _from_many_cameras(samples: Sequence[Sample], numbers: list[int], count: int, rng: np.random.Generator) -> Plan:
    """No camera gives a second sample before each has given one."""
    shuffled, given, turns = rng.permutation(numbers), Counter[int](), []
    for number in shuffled:
        given[samples[number].camera] += 1
        turns.append(given[samples[number].camera])
    return np.resize(shuffled[np.argsort(turns, kind="stable")], count)
