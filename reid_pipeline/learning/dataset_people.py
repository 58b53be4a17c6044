"""Choose who goes into a data set, and on which side of its split."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reid_pipeline.core.errors import ReidError

LEAST_PEOPLE = 2
"""On each side. One person can be neither told from anyone nor mistaken for anyone."""

Pairs = Collection[Collection[int]]
"""Pairs of people who may be one."""


@dataclass(frozen=True)
class LabelledTracklet:
    id: int
    camera: str
    infrared: bool
    confirmed: bool
    crops: int


@dataclass(frozen=True)
class LabelledPerson:
    id: int
    """In the run."""
    tracklets: list[LabelledTracklet]

    @cached_property
    def crosses_cameras(self) -> bool:
        return len({each.camera for each in self.tracklets}) > 1

    @cached_property
    def worth(self) -> tuple[int, int, int]:
        confirmed = sum(each.crops for each in self.tracklets if each.confirmed)
        return confirmed, len({each.camera for each in self.tracklets}), sum(each.crops for each in self.tracklets)


def without_doubles(people: Sequence[LabelledPerson], questions: Pairs) -> list[LabelledPerson]:
    """Best first. Of two who may be one, only the better stays: two labels would teach that they differ."""
    doubles = defaultdict(set)
    for one, other in questions:
        doubles[one].add(other)
        doubles[other].add(one)
    kept: dict[int, LabelledPerson] = {}
    for person in sorted(people, key=lambda each: each.worth, reverse=True):
        if not any(other in kept for other in doubles[person.id]):
            kept[person.id] = person
    return list(kept.values())


def split_people(
    people: Sequence[LabelledPerson], questions: Pairs, test_share: float, seed: int
) -> tuple[list[LabelledPerson], list[LabelledPerson]]:
    """Training and test people. The share is of those seen by several cameras, since only they can be queries."""
    if len(people) < LEAST_PEOPLE:
        raise ReidError(
            f"a data set needs at least {LEAST_PEOPLE} people with clear crops, and there are {len(people)}"
        )
    crossing = sum(person.crosses_cameras for person in people)
    wanted = max(round(test_share * crossing), LEAST_PEOPLE) if test_share else 0
    test: list[LabelledPerson] = []
    asked = 0
    # Each circle draws its own lot, so that few people change sides when the run changes a little.
    circles = _circles(people, questions)
    for circle in sorted(circles, key=lambda each: np.random.default_rng([seed, each[0].id]).random()):
        more = sum(person.crosses_cameras for person in circle)
        if 0 < more <= wanted - asked and len(people) - len(test) - len(circle) >= LEAST_PEOPLE:
            test, asked = test + circle, asked + more
    if wanted and asked < LEAST_PEOPLE:
        raise ReidError(
            f"too few people to split: {len(people)}, of whom {crossing} were seen by several cameras. Testing needs "
            f"{LEAST_PEOPLE} of those, and training {LEAST_PEOPLE} others: answer the possible links in `review`, "
            "add footage, or give --test-share 0"
        )
    tested = {person.id for person in test}
    by_id = sorted(people, key=lambda person: person.id)
    return [each for each in by_id if each.id not in tested], [each for each in by_id if each.id in tested]


def unlike_all(
    train: Sequence[LabelledPerson], test: Sequence[LabelledPerson], questions: Pairs
) -> list[LabelledPerson]:
    """The training people about whom no question with a test person is open."""
    tested = {person.id for person in test}
    near = {key for pair in questions if tested.intersection(pair) for key in pair}
    if len(kept := [person for person in train if person.id not in near]) < LEAST_PEOPLE:
        raise ReidError(
            "too few people are left to train on, since the others may be test people: answer the questions in "
            "`review`, also after Look further, or lower --test-share"
        )
    return kept


def _circles(people: Sequence[LabelledPerson], questions: Pairs) -> list[list[LabelledPerson]]:
    """Those whom a chain of questions connects, also through someone who was left out."""
    size = 1 + max([person.id for person in people] + [max(pair) for pair in questions])
    first, second = np.array([list(pair) for pair in questions], int).reshape(-1, 2).T
    circle = connected_components(coo_array((np.ones(len(first)), (first, second)), (size, size)), directed=False)[1]
    circles = defaultdict(list)
    for person in sorted(people, key=lambda person: person.id):
        circles[circle[person.id]].append(person)
    return list(circles.values())
