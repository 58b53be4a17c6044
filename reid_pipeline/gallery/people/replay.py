"""Work out people from the linker's opinion and the decisions in force. Every number here is an id.

Decisions are applied in the order in which they were made, so a new one changes nothing that came before it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from reid_pipeline.gallery.kinds import SAME, DecisionKind
from reid_pipeline.gallery.people.components import Components

Pair = tuple[int, int]
SpareId = Callable[[int, int], int]
"""Gives the id for a person who comes into being at a decision and has a sighting: always the same for those two."""


class Link(NamedTuple):
    first: int
    second: int
    score: float
    after_decision: int | None = None
    """Set where it added a sighting to a person who was held by then."""


@dataclass(frozen=True)
class StoredDecision:
    id: int
    kind: DecisionKind
    sides: tuple[list[int], list[int]]
    """Sightings. See `schema.decision_sightings`."""
    person: int | None = None
    name: str | None = None
    replaces: tuple[int, ...] = ()

    @property
    def pairs(self) -> list[Pair]:
        return [(self.sides[0][0], other) for other in self.sides[1]]


@dataclass(frozen=True)
class History:
    """All that bears on some sightings."""

    proposed: dict[int, int | None]
    """For each sighting, the linker's person. None for one that was added to a held person."""
    homes: dict[int, int]
    """For each id that the linker gave, the sighting that it stays with."""
    links: list[Link]
    decisions: list[StoredDecision]
    """Oldest first."""
    together: set[Pair]
    """Sightings that are known to have been in one view at once."""


@dataclass(eq=False)
class Group:
    """One person."""

    sightings: set[int] = field(default_factory=set)
    id: int = 0
    former_ids: set[int] = field(default_factory=set)
    namings: dict[int, str] = field(default_factory=dict)
    """By decision, every name that they were given. One that was replaced is empty."""
    links: list[Link] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The latest last."""
        return list(dict.fromkeys(name for _, name in sorted(self.namings.items(), reverse=True) if name))[::-1]


class Replay:
    def __init__(self, history: History, spare_id: SpareId) -> None:
        self.person_of: dict[int, Group] = {}
        self.apart: dict[int, Pair] = {}
        """For each decision that parts two people, a sighting of each."""
        self._history, self._spare_id = history, spare_id
        self._confirmed = Components()
        self._split_from: dict[int, list[int]] = {}
        self._start()
        added = defaultdict(list)
        for link in history.links:
            if link.after_decision is not None:
                added[link.after_decision].append(link)
        decisions = {each.id: each for each in history.decisions}
        for step in sorted(decisions.keys() | added.keys()):
            if step in decisions:
                self._apply(decisions[step])
            self._add_sightings(added[step], step)
        for sighting in history.proposed:
            self._numbered(sighting, 0)

    @property
    def people(self) -> list[Group]:
        return list(dict.fromkeys(self.person_of.values()))

    def _start(self) -> None:
        history, proposed = self._history, dict[int, Group]()
        for sighting, person in history.proposed.items():
            group = proposed.setdefault(person, Group(id=person)) if person else Group()
            group.sightings.add(sighting)
            self.person_of[sighting] = group
        for person, sighting in history.homes.items():
            if person not in proposed:
                self.person_of[sighting].former_ids.add(person)
        for link in history.links:
            if link.after_decision is None and self.person_of[link.first] is self.person_of[link.second]:
                self.person_of[link.first].links.append(link)
        for one, other in sorted(history.together):
            if self.person_of[one] is self.person_of[other]:
                self._detach(other, one)
                self._numbered(other, 0)

    def _apply(self, decision: StoredDecision) -> None:
        for sighting in (*decision.sides[0], *decision.sides[1]):
            # After a rejection, the linker may still have added its sightings to someone.
            if sighting in self.person_of and decision.kind is not DecisionKind.REJECT:
                self._numbered(sighting, 0)
        if decision.kind in SAME:
            self._confirm(decision)
        elif decision.kind is DecisionKind.NAME:
            self._name(decision)
        elif decision.kind is DecisionKind.SPLIT:
            self._split_from[decision.id] = decision.sides[1]
            self._part(decision.id, decision.sides[0][0], decision.sides[1])
        else:
            self._part(decision.id, decision.sides[1][0], decision.sides[0])

    def _name(self, decision: StoredDecision) -> None:
        holders = Counter(self.person_of[sighting] for sighting in decision.sides[0])
        person = max(holders, key=lambda each: (decision.person in {each.id, *each.former_ids}, holders[each]))
        person.namings |= dict.fromkeys(person.namings.keys() & decision.replaces, "")
        person.namings[decision.id] = decision.name or ""

    def _part(self, decision: int, leaving: int, others: list[int]) -> None:
        person = self.person_of.get(leaving)
        staying = next((each for each in others if self.person_of.get(each) is person), others[0])
        if person and staying in person.sightings and not self._confirmed.connects(leaving, staying):
            self._detach(leaving, staying)
            self._numbered(leaving, decision)
            # Whoever was split from this person differs from those who stay, and may well be the one who leaves.
            for earlier, (_, against) in list(self.apart.items()):
                if self.person_of.get(against) is self.person_of[leaving]:
                    self._rule_against_another(earlier, person.sightings)
        self.apart[decision] = leaving, staying

    def _rule_against_another(self, decision: int, among: set[int]) -> bool:
        if other := next((each for each in self._split_from.get(decision, ()) if each in among), None):
            self.apart[decision] = self.apart[decision][0], other
        return bool(other)

    def _confirm(self, decision: StoredDecision) -> None:
        first = decision.sides[0][0]
        first_has_moved = self.person_of[first].id != decision.person
        for _, second in decision.pairs:
            if self.person_of[first] is not self.person_of[second]:
                self._clear_the_way(*((first, second) if first_has_moved else (second, first)))
                self._unite(first, second)
            self._confirmed.join(first, second)
        self._numbered(first, decision.id)

    def _clear_the_way(self, one: int, other: int) -> None:
        """After an earlier decision was taken back, their people may not fit together. The machine's links give way."""
        while True:
            for decision, near, far in self._conflicts(one, other):
                if not self._confirmed.connects(one, near):
                    self._detach(one, near)
                elif not self._confirmed.connects(other, far):
                    self._detach(other, far)
                elif decision:
                    against = self.apart[decision][1]
                    loose = {x for x in self.person_of[against].sightings if not self._confirmed.connects(x, against)}
                    if not self._rule_against_another(decision, loose):
                        del self.apart[decision]
                else:
                    continue
                break
            else:
                return

    def _add_sightings(self, links: list[Link], step: int) -> None:
        for link in links:
            one, other = self.person_of[link.first], self.person_of[link.second]
            # The machine adds to a held person, and never joins two.
            if one is not other and not (one.id and other.id) and not any(self._conflicts(link.first, link.second)):
                self._unite(link.first, link.second)
            if self.person_of[link.first] is self.person_of[link.second]:
                self.person_of[link.first].links.append(link)
        for link in links:
            self._numbered(link.first, step)
            self._numbered(link.second, step)

    def _conflicts(self, one: int, other: int) -> Iterator[tuple[int, int, int]]:
        """What keeps their two people apart: the decision or 0, a sighting of the first, and one of the second."""
        near, far = self.person_of[one].sightings, self.person_of[other].sightings
        for decision, pair in [*self.apart.items(), *((0, pair) for pair in sorted(self._history.together))]:
            for a, b in (pair, pair[::-1]):
                if a in near and b in far:
                    yield decision, a, b

    def _unite(self, one: int, other: int) -> None:
        kept, gone = sorted((self.person_of[one], self.person_of[other]), key=lambda each: -len(each.sightings))
        ids = {kept.id, gone.id} - {0}
        kept.id = min(ids, default=0)
        kept.former_ids |= (gone.former_ids | ids) - {kept.id}
        kept.sightings |= gone.sightings
        kept.namings |= gone.namings
        kept.links += gone.links
        self.person_of |= dict.fromkeys(gone.sightings, kept)

    def _detach(self, leaving: int, staying: int) -> None:
        """The sightings that hang only on the one that leaves go with it. Ids and names stay."""
        person = self.person_of[leaving]
        linked = Components((self._confirmed.root(each), each) for each in person.sightings)

        def rank(link: Link) -> tuple[bool, float, int, int]:
            is_own = any(self._confirmed.connects(leaving, end) for end in link[:2])
            return is_own, -link.score, link.first, link.second

        for link in sorted(person.links, key=rank):
            if {linked.root(link.first), linked.root(link.second)} != {linked.root(leaving), linked.root(staying)}:
                linked.join(link.first, link.second)
        part = Group({each for each in person.sightings if linked.connects(each, leaving)})
        person.sightings -= part.sightings
        part.links, person.links = (
            [link for link in person.links if group.sightings.issuperset(link[:2])] for group in (part, person)
        )
        self.person_of |= dict.fromkeys(part.sightings, part)

    def _numbered(self, sighting: int, step: int) -> None:
        if not (person := self.person_of[sighting]).id:
            person.id = min(person.former_ids) if person.former_ids else self._spare_id(step, sighting)
            person.former_ids.discard(person.id)
