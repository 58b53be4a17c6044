"""Fit an opinion of tracklets onto the sightings that exist, and around the people who are held."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.people.opinion import Opinion
from reid_pipeline.gallery.people.stays import Stay, added_if_free, unbroken_parts


class StoredMember(NamedTuple):
    """A tracklet, as it was placed last time."""

    kind: MemberKind
    sighting: int
    person: int | None
    anchor: int | None
    first_kind: MemberKind
    """These three are its sighting's."""


class Owner(NamedTuple):
    kind: MemberKind
    group: int = 0
    """As in the opinion."""
    held_person: int = 0
    """Set instead of `group`."""


@dataclass(eq=False)
class Placed:
    """A sighting."""

    owner: Owner
    id: int = 0
    """0 until a new one is stored."""
    tracklets: list[int] = field(default_factory=list)
    """In the order of their starts."""


class Placement:
    def __init__(
        self,
        opinion: Opinion,
        tracklets: Collection[int],
        stored: Mapping[int, StoredMember],
        held_people: Collection[int],
        confirmed: Collection[int],
        stays_of_person: Callable[[int], list[Stay]],
    ) -> None:
        """Only `tracklets` are placed. `confirmed` are sightings."""
        self._opinion, self._stored, self._confirmed = opinion, stored, confirmed
        seen = opinion.seen
        self._row = {key: row for row, key in enumerate(seen.ids.tolist()) if key in tracklets}
        self.ignored = [key for key, row in self._row.items() if opinion.kinds[row] is MemberKind.IGNORED]
        self._held = {key: each.person for key, each in stored.items() if each.person and each.person in held_people}
        self._owner = {
            key: Owner(MemberKind.PERSON, held_person=self._held[key])
            if key in self._held
            else Owner(opinion.kinds[row], opinion.groups[row])
            for key, row in self._row.items()
            if opinion.kinds[row] is not MemberKind.IGNORED
        }
        self._add_to_held_people(cache(stays_of_person))
        self.sightings = self._form_sightings()
        """By the clock where it is known, else by camera and offset."""

    def weight(self, tracklet: int) -> float:
        return float(self._opinion.seen.weight[self._row[tracklet]])

    def _add_to_held_people(self, stays_of_person: Callable[[int], list[Stay]]) -> None:
        """Along the surest links first. The linker may not have known of the hold, so nothing is taken on trust."""
        seen, owner, neighbours = self._opinion.seen, self._owner, defaultdict(list)
        for first, second, confident, score, _ in self._opinion.links if self._held else ():
            if confident and first in owner and second in owner:
                neighbours[first].append((-score, second, first))
                neighbours[second].append((-score, first, second))
        waiting = sorted(each for key in self._held for each in neighbours[key])
        while waiting:
            _, key, reached_from = heapq.heappop(waiting)
            if owner[key].held_person:
                continue
            row = self._row[key]
            stay = Stay(key, seen.recordings[seen.recording[row]].id, seen.start_s[row], seen.end_s[row])
            if added_if_free(stays_of_person(owner[reached_from].held_person), stay):
                owner[key] = owner[reached_from]
                for each in neighbours[key]:
                    heapq.heappush(waiting, each)

    def _form_sightings(self) -> list[Placed]:
        seen, stays, anchors = self._opinion.seen, defaultdict(list), dict[int, int]()
        ids, recordings, follows = seen.ids.tolist(), seen.recording.tolist(), seen.follows.tolist()
        starts_s, ends_s = seen.start_s.tolist(), seen.end_s.tolist()
        for row in np.lexsort((seen.start_s, seen.recording)).tolist():
            if (key := ids[row]) in self._owner:
                before = ids[follows[row]] if follows[row] >= 0 else None
                stays[self._owner[key]].append(Stay(key, recordings[row], starts_s[row], ends_s[row], before))
                if (was := self._stored.get(key)) and (was.sighting not in anchors or was.anchor == key):
                    anchors[was.sighting] = key
        earlier: dict[int, Placed] = {}
        new = [
            sighting
            for owner, own in stays.items()
            for part in unbroken_parts(own)
            for sighting in self._place(owner, part, anchors, earlier)
        ]
        origins = [each.start.timestamp() if each.start else math.inf for each in seen.recordings]

        def start(sighting: Placed) -> tuple[float, int, float, int]:
            row = self._row[sighting.tracklets[0]]
            return origins[recordings[row]] + starts_s[row], recordings[row], starts_s[row], row

        return sorted([*earlier.values(), *new], key=start)

    def _place(
        self, owner: Owner, part: list[int], anchors: dict[int, int], earlier: dict[int, Placed]
    ) -> list[Placed]:
        """Sightings that exist never fuse, since one would lose its id. Gives the new ones."""
        within = set(part)

        def own_sighting(key: int) -> int:
            if not (was := self._stored.get(key)):
                return 0
            # A glimpse that turns out to be someone gives up its label for one of theirs.
            lasts = anchors[was.sighting] in within and was.first_kind in (MemberKind.PERSON, owner.kind)
            return was.sighting if lasts or key in self._held else 0

        own, new = list(map(own_sighting, part)), list[Placed]()
        current: Placed | None = None
        for place, (key, sighting) in enumerate(zip(part, own, strict=True)):
            if place == 0 and (first := next(filter(None, own), 0)) not in self._confirmed:
                sighting = first
            if sighting:
                current = earlier.setdefault(sighting, Placed(owner, sighting))
            elif not current or current.id in self._confirmed:  # That would confirm footage which nobody saw.
                new.append(current := Placed(owner))
            current.tracklets.append(key)
        return new
