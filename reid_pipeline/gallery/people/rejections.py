"""Keep an opinion from overruling a rejection that holds nobody. It may have been formed before the rejection."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.people.components import Components
from reid_pipeline.gallery.people.opinion import Opinion
from reid_pipeline.gallery.people.placing import StoredMember


class Parting(NamedTuple):
    """A decision in force that keeps two people apart."""

    decision: int
    sightings: tuple[int, int]
    people: tuple[int, int]


def people_to_hold(
    opinion: Opinion, stored: Mapping[int, StoredMember], held: Collection[int], partings: Sequence[Parting]
) -> set[int]:
    """Those held already, and those whose rejected sightings it would join, or would take for nobody's."""
    holding = set(held)
    if all(holding.issuperset(each.people) for each in partings):
        return holding
    ruled = {key for each in partings for key in each.sightings}
    groups_of_sighting, groups_of_person = defaultdict(set), defaultdict(set)
    for key, kind, group in zip(opinion.seen.ids.tolist(), opinion.kinds, opinion.groups, strict=True):
        if (was := stored.get(key)) and was.person:
            groups_of_sighting[was.sighting].add(group)
            groups_of_person[was.person].add(group)
            if was.sighting in ruled and kind is not MemberKind.PERSON:
                holding.add(was.person)
    while True:
        # A held person may gain all of each group that they have a part in. People are negative here.
        joined, more = Components((-own, group) for own in holding for group in groups_of_person[own]), set[int]()
        for each in partings:
            one, other = (
                set(map(joined.root, [-own] if own in holding else groups_of_sighting[key]))
                for own, key in zip(each.people, each.sightings, strict=True)
            )
            if one & other:
                more.update(each.people)
        if more <= holding:
            return holding
        holding |= more
