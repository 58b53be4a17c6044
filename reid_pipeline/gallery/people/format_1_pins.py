"""Format 1 pinned ids and decisions to tracklets' first detections. Find out whose those are that lie on no member.

Their tracklets are in a zone to ignore, not linked yet, or gone, since an analysis was interrupted.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple

from sqlalchemy import Row

from reid_pipeline.gallery.kinds import DIFFERENT, SAME, DecisionKind
from reid_pipeline.gallery.people.components import Components

Pin = tuple[int, bytes]
"""A recording and a detection."""
Sides = tuple[list[int], list[int]]
"""The numbers of a decision's pins."""


class PersonRow(NamedTuple):
    id: int
    recording: int | None
    step: bytes | None
    leader: int | None


def person_in(text: str) -> int | None:
    return int(found[1]) if (found := re.search(r"person (\d+)", text)) else None


def unplaced_sightings(
    decisions: Sequence[Row[Any]],
    pins: Sequence[Row[Any]],
    people: Sequence[PersonRow],
    person_at: Mapping[Pin, int | None],
    may_return: Callable[[Pin], bool],
) -> list[tuple[int, list[Pin]]]:
    """The person and pins of each sighting that a decision or an id would be lost without. A person may be new.

    `person_at` has the pins of all members. What was erased may not return.
    """
    number: dict[Pin, int] = {}

    def numbered(recording: int | None, step: bytes | None) -> list[int]:
        if not (recording and step and may_return((recording, step))):
            return []
        return [number.setdefault((recording, step), len(number))]

    sides = defaultdict[int, Sides](lambda: ([], []))
    for pin in pins:
        sides[pin.decision][pin.side].extend(numbered(pin.recording, pin.step))
    homes = {row: home for row in people for home in numbered(row.recording, row.step)}
    stored = {key: person_at[pin] for pin, key in number.items() if pin in person_at}
    ruled = [(row, sides[row.id]) for row in decisions]
    ids_in_use = set(person_at.values())
    unseen = [home for row, home in homes.items() if not row.leader and row.id not in ids_in_use]
    sightings = _needed_sightings(ruled, unseen, stored)
    person_of = _people(sightings, ruled, homes, {row.id: row.leader or row.id for row in people}, stored)
    pin_of = list(number)
    return [(person, [pin_of[key] for key in own]) for person, own in zip(person_of, sightings, strict=True)]


def _needed_sightings(
    decisions: Sequence[tuple[Row[Any], Sides]], homes: Iterable[int], stored: Mapping[int, int | None]
) -> list[list[int]]:
    """Of a whole person, one pin is enough: the linker adds the rest."""
    single, whole_people = list[list[int]](), list[list[int]]()
    for row, sides in decisions:
        for place, side in enumerate(sides):
            is_person = row.kind == DecisionKind.NAME or (row.kind, place) == (DecisionKind.SPLIT, 1)
            if side and stored.keys().isdisjoint(side):
                (whole_people if is_person else single).append(side)
    needed = {key for side in single for key in side} | (set(homes) - stored.keys())
    for side in whole_people:
        if needed.isdisjoint(side):
            needed.add(side[0])
    return Components(pair for side in single for pair in pairwise(side)).grouped(sorted(needed))


def _people(
    sightings: list[list[int]],
    decisions: Sequence[tuple[Row[Any], Sides]],
    homes: Mapping[PersonRow, int],
    leader: Mapping[int, int],
    stored: Mapping[int, int | None],
) -> list[int]:
    """By the surest clue: whom it was confirmed with, named with, an id that was pinned to it, or a decision's text."""
    confirmed = [first + second for row, (first, second) in decisions if row.kind in SAME]
    tied = Components(pair for own in sightings + confirmed for pair in pairwise(own))

    def holder(side: list[int]) -> int | None:
        return next((key for key, _ in Counter(filter(None, map(stored.get, side))).most_common(1)), None)

    whole_people = [(row, sides[row.kind == DecisionKind.SPLIT]) for row, sides in decisions if person_in(row.text)]
    named = [(side, holder(side)) for row, side in whole_people if row.kind == DecisionKind.NAME]
    clues = [([key], person) for key, person in stored.items()] + named[::-1]
    clues += [([home], leader[row.id]) for row, home in homes.items()]
    clues += [(side, leader.get(person_in(row.text) or 0)) for row, side in whole_people[::-1]]
    person_of, new_ids = dict[int, int](), count(max(leader, default=0) + 1)
    for key, person in ((key, person) for side, person in clues if person for key in side):
        person_of.setdefault(tied.root(key), person)
    fixed = {tied.root(key) for key, person in stored.items() if person}
    for row, (first, second) in decisions:
        if row.kind in DIFFERENT and first and second:
            ends = [tied.root(first[0]), tied.root(second[0])][:: 1 if row.kind == DecisionKind.SPLIT else -1]
            loose = [end for end in ends if end not in fixed]
            if loose and person_of.get(ends[0]) == person_of.get(ends[1]):
                person_of[loose[0]] = next(new_ids)
    roots = [tied.root(own[0]) for own in sightings]
    person_of |= {root: next(new_ids) for root in dict.fromkeys(roots) if root not in person_of}
    return [person_of[root] for root in roots]
