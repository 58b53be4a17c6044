"""Store the linker's opinion. It may have been formed before the latest decisions and erasures."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any

from sqlalchemy import delete, func, insert, select, update

from reid_pipeline.core.times import later
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kept_people import kept_sightings
from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.people.history import held_sightings
from reid_pipeline.gallery.people.opinion import Opinion, set_linked_inputs
from reid_pipeline.gallery.people.placing import Owner, Placed, Placement, StoredMember
from reid_pipeline.gallery.people.rejections import people_to_hold
from reid_pipeline.gallery.people.settling import (
    drop_sightings,
    insert_rows,
    last_id,
    people_of_sightings,
    release,
    settle,
    update_rows,
    without_tracklets,
)
from reid_pipeline.gallery.people.stays import new_labels, stays_of_person
from reid_pipeline.gallery.person_lookup import confirmed_sightings, partings, ruled_apart
from reid_pipeline.gallery.recording_tables import lost_places
from reid_pipeline.gallery.replacing import find_awaited
from reid_pipeline.gallery.store import Store, among

LIKELIEST_POSSIBLE = 0.89
"""What a link between two held people is shown as, at most."""

_sightings, _people, _members, _links = schema.sightings.c, schema.people.c, schema.members.c, schema.links.c


@dataclass(frozen=True)
class Seen:
    person: int
    camera: str
    start: datetime | None
    end: datetime | None


@dataclass(frozen=True)
class Changes:
    seen: list[Seen]
    """For each person and camera, the tracklets that had no person before."""
    merged: dict[int, int]


def adopt(store: Store, opinion: Opinion) -> Changes:
    """Replace what was thought of these tracklets. People who are held only gain sightings and possible links."""
    find_awaited(store)
    changes = _Adoption(store, opinion).write()
    store.set_fact("overlaps", opinion.overlaps)
    if opinion.inputs:
        set_linked_inputs(store.db, opinion.inputs)
    return changes


class _Adoption:
    def __init__(self, store: Store, opinion: Opinion) -> None:
        self._store, self._db, self._opinion = store, store.db, opinion
        self._decided = held_sightings(self._db)
        release(self._db, self._decided)
        own = schema.tracklets.c.id
        tracklets = set(self._db.scalars(select(own).where(among(own, opinion.seen.ids.tolist()))))
        stored = self._read_members(tracklets)
        held = people_of_sightings(self._db, self._decided | opinion.held | kept_sightings(store)).values()
        people_beyond, sightings_beyond = self._reaching_beyond(stored)
        self._held_people = set(filter(None, held)) | people_beyond
        self._held_people |= people_to_hold(opinion, stored, self._held_people, partings(store))
        for key in [key for key, each in stored.items() if each.sighting in sightings_beyond]:
            tracklets.remove(key)
            del stored[key]
        self._stored = stored
        self._former_person = {each.sighting: each.person for each in stored.values()}
        missing = select(_sightings.id, _sightings.person).join(lost_places)
        theirs = among(_sightings.person, filter(None, set(self._former_person.values())))
        self._former_person |= dict(self._db.execute(missing.where(theirs)).all())
        self._held = {key for key, person in self._former_person.items() if person in self._held_people}
        self._placement = Placement(
            opinion,
            tracklets,
            stored,
            self._held_people,
            confirmed_sightings(store),
            partial(stays_of_person, self._db),
        )
        self._placed = self._placement.sightings
        self._ids: dict[Owner, int] = {}
        self._leaders: dict[int, int] = {}
        """For each id of those who are not held, the id that now leads for it."""

    def _read_members(self, tracklets: set[int]) -> dict[int, StoredMember]:
        columns = _members.kind, _sightings.id, _sightings.person, _sightings.anchor, _sightings.first_kind
        rows = select(_members.tracklet, *columns).join(schema.sightings).where(among(_members.tracklet, tracklets))
        return {row[0]: StoredMember(*row[1:]) for row in self._db.execute(rows)}

    def _reaching_beyond(self, stored: dict[int, StoredMember]) -> tuple[set[int], set[int]]:
        """The people, and the sightings of nobody, that also have tracklets of which the opinion says nothing."""
        beyond = select(_members.tracklet, _sightings.id, _sightings.person).join(schema.sightings)
        theirs = among(_sightings.person, {each.person for each in stored.values() if each.person})
        nobodys = among(_sightings.id, {each.sighting for each in stored.values() if not each.person})
        rows = [row for row in self._db.execute(beyond.where(theirs | nobodys)) if row[0] not in stored]
        return {row.person for row in rows if row.person}, {row.id for row in rows if not row.person}

    def write(self) -> Changes:
        is_new = [not each.id for each in self._placed]
        numbers = count(last_id(self._db, schema.sightings) + 1)
        for sighting in self._placed:
            sighting.id = sighting.id or next(numbers)
        people, merged = self._give_ids()
        person = self._write_sightings(is_new)
        insert_rows(self._db, schema.people, people)
        self._write_members()
        self._write_links(person)
        settle(self._db, [each.id for each in self._placed if each.owner.held_person and each.id not in self._held])
        drop_sightings(self._db, without_tracklets(self._db, self._former_person))
        return Changes(self._newly_seen(), merged)

    def _person(self, sighting: Placed) -> int | None:
        return sighting.owner.held_person or self._ids.get(sighting.owner)

    def _give_ids(self) -> tuple[list[dict[str, Any]], dict[int, int]]:
        """An id stays with one sighting. Of those in one person the lowest leads, and each gets their own back if they
        part again. Gives the rows of new ids, and the merges that are new."""
        shown = {each.id: each for each in self._placed if each.owner.kind is MemberKind.PERSON}
        heir = {self._former_person.get(key): each for key, each in reversed(shown.items())} | {None: None}
        free = self._former_person.keys() - self._held
        homed = select(schema.people).where(among(_people.home, free), _people.parted_by.is_(None))
        changed, merged = {}, {}
        for row in self._db.execute(homed.order_by(_people.id)).all():
            if home := shown.get(row.home) or heir.get(self._former_person[row.home]):
                leader = self._leaders[row.id] = home.owner.held_person or self._ids.setdefault(home.owner, row.id)
                if (home.id, leader) != (row.home, row.leader or row.id):
                    changed[row.id] = {"home": home.id, "leader": None if leader == row.id else leader}
                if leader not in (row.id, row.leader):
                    merged[row.id] = leader
        update_rows(self._db, schema.people, changed)
        unnumbered = defaultdict(list)
        for sighting in shown.values():
            if not self._person(sighting):
                unnumbered[sighting.owner].append(sighting)
        rows = []
        for key, (owner, own) in enumerate(unnumbered.items(), (self._db.scalar(func.max(_people.id)) or 0) + 1):
            self._ids[owner] = key
            rows.append({"id": key, "home": max(own, key=lambda x: max(map(self._placement.weight, x.tracklets))).id})
        return rows, merged

    def _write_sightings(self, is_new: list[bool]) -> dict[int, int | None]:
        """Gives the person of each sighting."""
        anchors = {each.sighting: each.anchor for each in self._stored.values()}
        person, new, changed, moved_anchors = self._former_person.copy(), list[dict[str, Any]](), {}, {}
        prefixes = []
        for sighting, unstored in zip(self._placed, is_new, strict=True):
            key, owner = sighting.id, sighting.owner
            person[key] = self._person(sighting)
            row = {"person": person[key], "proposed": None if owner.held_person else person[key]}
            if anchors.get(key) not in sighting.tracklets:
                moved_anchors[key] = {"anchor": max(sighting.tracklets, key=self._placement.weight)}
            if unstored:
                new.append({"id": key, "first_kind": owner.kind, **row, **moved_anchors.pop(key)})
                prefixes.append(f"{person[key]}." if person[key] else f"{owner.kind} ")
            elif key not in self._held and person[key] != self._former_person[key]:
                changed[key] = row
        # A sighting that is missing, or in a zone to ignore, follows its person, so that erasing them finds it.
        for key in self._former_person.keys() - self._held - {each.id for each in self._placed}:
            if (own := person[key]) and (leader := self._leaders.get(own, own)) != own:
                person[key] = None if leader in self._held_people else leader
                changed[key] = {"person": person[key], "proposed": person[key]}
        labels = new_labels(self._db, prefixes)
        insert_rows(self._db, schema.sightings, [row | {"label": x} for row, x in zip(new, labels, strict=True)])
        update_rows(self._db, schema.sightings, changed)
        update_rows(self._db, schema.sightings, moved_anchors)
        return person

    def _write_members(self) -> None:
        rows = [
            {
                "tracklet": key,
                "sighting": each.id,
                "kind": each.owner.kind,
                "person": self._person(each),
                "figure": None if each.owner.kind is MemberKind.PERSON else each.owner.group,
            }
            for each in self._placed
            for key in each.tracklets
        ]
        if rows:
            self._db.execute(insert(schema.members).prefix_with("OR REPLACE"), rows)
        ignored = update(schema.members).where(among(_members.tracklet, self._placement.ignored))
        self._db.execute(ignored.values(kind=MemberKind.IGNORED, person=None, figure=None))

    def _write_links(self, person: dict[int, int | None]) -> None:
        self._drop_replaced_links(person)
        sighting_of = {key: each for each in self._placed for key in each.tracklets}
        last_decision, rows = last_id(self._db, schema.decisions), []
        for link in self._opinion.links:
            one, other = sighting_of.get(link.first), sighting_of.get(link.second)
            if not one or not other or one is other or not (person[one.id] and person[other.id]):
                continue
            row = link._asdict() | {"first": one.id, "second": other.id, "after_decision": None}
            if one.owner != other.owner:
                rows.append(row | {"confident": False, "score": min(link.score, LIKELIEST_POSSIBLE)})
            elif link.confident and not self._held.issuperset((one.id, other.id)):
                rows.append(row | {"after_decision": last_decision if one.owner.held_person else None})
        insert_rows(self._db, schema.links, rows)

    def _drop_replaced_links(self, person: dict[int, int | None]) -> None:
        earlier, shown, apart = self._former_person, {each.id for each in self._placed}, ruled_apart(self._store)
        columns = _links.id, _links.first, _links.second, _links.confident
        links = self._db.execute(select(*columns).where(among(_links.first, earlier) | among(_links.second, earlier)))
        rows = links.all()
        person = people_of_sightings(self._db, {end for row in rows for end in row[1:3]} - person.keys()) | person

        def lasts(first: int, second: int, confident: bool) -> bool:
            people = frozenset((person[first], person[second]))
            if people in apart and not confident:
                return True  # A question that a decision has answered comes back when that is taken back.
            if all(end in self._held or end not in earlier for end in (first, second)):
                return confident or len(people) == 1
            is_ignored = first not in shown or second not in shown
            return confident and is_ignored and len(people) == 1 and None not in people

        self._db.execute(delete(schema.links).where(among(_links.id, [x.id for x in rows if not lasts(*x[1:])])))

    def _newly_seen(self) -> list[Seen]:
        seen, found = self._opinion.seen, dict[tuple[int, str], Seen]()
        person_of = {key: self._person(each) for each in self._placed for key in each.tracklets}
        for row, tracklet in enumerate(seen.ids.tolist()):
            was = self._stored.get(tracklet)
            if (person := person_of.get(tracklet)) and not (was and was.kind is MemberKind.PERSON):
                recording = seen.recordings[seen.recording[row]]
                start, end = (
                    recording.start and later(recording.start, times[row]) for times in (seen.start_s, seen.end_s)
                )
                first = found.setdefault((person, recording.camera), Seen(person, recording.camera, start, end))
                found[person, recording.camera] = replace(first, end=end)
        return list(found.values())
