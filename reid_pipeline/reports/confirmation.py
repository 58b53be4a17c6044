"""Which of a person's sightings an analyst tied together, and which only the machine did."""

from collections import defaultdict
from dataclasses import dataclass

from reid_pipeline.gallery.results import Match, Person, Results, Sighting


@dataclass(frozen=True)
class Confirmation:
    groups: list[list[Sighting]]
    """Each is held together by confirmed links. Only the machine joins one group to another."""
    rest: list[Sighting]
    confirmed: list[Match]
    proposed: list[Match]
    """Weakest first."""

    @property
    def settled(self) -> bool:
        return len(self.groups) == 1 and not self.rest

    def group_of(self, sighting: Sighting) -> int | None:
        """Counted from 1."""
        return next((n for n, group in enumerate(self.groups, 1) if any(each is sighting for each in group)), None)

    def of(self, sighting: Sighting) -> str:
        if not (number := self.group_of(sighting)):
            return "proposed"
        return "confirmed" if len(self.groups) == 1 else f"confirmed in group {number}"


def confirmations(results: Results) -> dict[int, Confirmation]:
    links_of = defaultdict(list)
    for link in sorted(results.links, key=lambda link: link.score):
        if link.confident:
            links_of[link.first.person].append(link)
    return {person.id: _confirmation(person, links_of[person.id]) for person in results.people}


def _confirmation(person: Person, links: list[Match]) -> Confirmation:
    confirmed = [link for link in links if link.decided]
    tied: dict[str, frozenset[str]] = {}
    for link in confirmed:
        ends = link.first.id, link.second.id
        group = frozenset(ends).union(*(tied.get(end, ()) for end in ends))
        tied |= dict.fromkeys(group, group)
    groups = defaultdict(list)
    for sighting in person.sightings:
        groups[tied.get(sighting.id)].append(sighting)
    rest = groups.pop(None, [])
    return Confirmation(list(groups.values()), rest, confirmed, [link for link in links if not link.decided])
