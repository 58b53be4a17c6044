"""Carry people, ids, names and decisions over from format 1.

That format stored only the outcome of merges and splits. They are taken out of the opinion again, so that they can be
taken back, wherever replaying them then gives exactly the people who were stored.
"""

import json
import math
import re
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import datetime
from itertools import count

import numpy as np
from sqlalchemy import Connection, delete, func, select, true, update

from reid_pipeline.core.records import STEP
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kinds import SAME, DecisionKind, MemberKind
from reid_pipeline.gallery.people.components import Components
from reid_pipeline.gallery.people.format_1_pins import PersonRow, Pin, person_in, unplaced_sightings
from reid_pipeline.gallery.people.history import read_history
from reid_pipeline.gallery.people.opinion import KEPT_PEOPLE, read_inputs, set_linked_inputs
from reid_pipeline.gallery.people.replay import History, Replay, StoredDecision
from reid_pipeline.gallery.people.settling import insert_rows, settle, update_rows
from reid_pipeline.gallery.people.stays import Stay, new_labels, read_stays, unbroken_parts
from reid_pipeline.gallery.recording_tables import erased_times, lost_places

_OLD_TABLES = ("members", "links", "decision_pins", "decisions", "people")
_NEW_TABLES = [
    schema.sightings,
    schema.label_counts,
    schema.members,
    schema.links,
    schema.people,
    schema.decisions,
    schema.decision_sightings,
    schema.seen_together,
]
Owner = tuple[MemberKind, int | None]
"""With the person's id, or the number of a glimpse or a still."""


def carry_people_over(db: Connection) -> None:
    old = _Format1(db)
    for name in (*(table.name for table in _NEW_TABLES if table.name not in _OLD_TABLES), *_OLD_TABLES):
        db.exec_driver_sql(f"DROP TABLE IF EXISTS main.{name}")
    for table in _NEW_TABLES:
        table.create(db)
    old.write_sightings()
    old.write_missing_sightings()
    old.write_people_and_links()
    done = set[int]()
    for sighting in old.write_decisions():
        if sighting not in done:
            history = _history_with_those_parted(db, sighting, old.partings)
            done |= history.proposed.keys()
            _take_decisions_out_of_opinion(db, history, old.partings)
    settle(db, done)
    facts = schema.facts.c
    db.execute(update(schema.facts).where(facts.name == KEPT_PEOPLE).values(value=len(old.person_of)))
    if not old.members:
        db.execute(delete(schema.facts).where(facts.name == KEPT_PEOPLE))
    elif (inputs := read_inputs(db)).last_tracklet == max(row.tracklet for row in old.members):
        set_linked_inputs(db, inputs)


class _Format1:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self.members, self._links, self._pins, self._decisions, people = (
            db.exec_driver_sql(f"SELECT * FROM {name} ORDER BY rowid").all() for name in _OLD_TABLES
        )
        self._people = list(map(PersonRow._make, people))
        self._last_decision = db.exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = 'decisions'").scalar()
        self._tracklets = db.exec_driver_sql(
            f"SELECT id, recording, number, follows, substr(steps, 1, {STEP.itemsize}) AS step FROM tracklets"
        ).all()
        self._at_pin = {(row.recording, row.step): row.id for row in self._tracklets}
        self._unplaced = self._find_unplaced()
        self._leader = {row.id: row.leader or row.id for row in self._people}
        for person, pins in self._unplaced:
            if person not in self._leader:
                self._leader[person] = person
                self._people.append(PersonRow(person, *pins[0], None))
        self.partings = {
            row.id
            for row in self._decisions
            if row.kind == DecisionKind.SPLIT or re.match(r"sightings (\d+)\.\d+ and \1\.\d+ are different", row.text)
        }
        """The decisions that made two people of one."""
        self._sighting_of: dict[int, int] = {}
        self._shown = set[int]()
        """The sightings of the tracklets that were linked."""
        self.person_of: dict[int, int | None] = {}
        """By sighting."""

    def _find_unplaced(self) -> list[tuple[int, list[Pin]]]:
        times, person = erased_times.c, {row.tracklet: row.person for row in self.members}
        erased = self._db.execute(select(times.recording, func.max(times.until_s, times.unplaced_until_s)))
        until_s = dict(erased.all())

        def may_return(pin: Pin) -> bool:
            return pin in self._at_pin or np.frombuffer(pin[1], STEP)["offset_s"][0] >= until_s.get(pin[0], 0)

        person_at = {pin: person[key] for pin, key in self._at_pin.items() if key in person}
        return unplaced_sightings(self._decisions, self._pins, self._people, person_at, may_return)

    def write_sightings(self) -> None:
        """With the labels that they had."""
        sightings, members, prefixes, stills = [], [], [], count(1)
        for (kind, number), parts in self._parts():
            person = number if kind in (MemberKind.PERSON, MemberKind.IGNORED) else None
            prefix = f"{person}." if person else f"still {next(stills)}." if kind is MemberKind.STILL else "glimpse "
            own: dict[str, object] = {"kind": kind, "person": None, "figure": None}
            if kind is not MemberKind.IGNORED:
                own["person" if person else "figure"] = abs(number or 0)
            for part in parts:
                self.person_of[key := len(self.person_of) + 1] = person
                self._sighting_of |= dict.fromkeys(part, key)
                if kind is not MemberKind.IGNORED:
                    self._shown.add(key)
                first_kind = MemberKind.PERSON if person else kind
                row = {"id": key, "first_kind": first_kind, "anchor": part[0], "proposed": person, "person": person}
                sightings.append(row)
                prefixes.append(prefix)
                members += [own | {"tracklet": tracklet, "sighting": key} for tracklet in part]
        labels = new_labels(self._db, prefixes)
        insert_rows(self._db, schema.sightings, [row | {"label": x} for row, x in zip(sightings, labels, strict=True)])
        insert_rows(self._db, schema.members, members)

    def _owners(self) -> dict[int, Owner]:
        owners: dict[int, Owner] = {
            key: (MemberKind.PERSON, person)
            if person
            else (MemberKind.STILL if glimpse < 0 else MemberKind.GLIMPSE, glimpse)
            for key, person, glimpse in self.members
        }
        # Format 1 knew whose a tracklet in a zone to ignore was only by the ids and decisions pinned to it.
        named = {row.id: person_in(row.text) for row in self._decisions if row.kind == DecisionKind.NAME}
        pinned: list[tuple[Pin, int | None]] = [(pin, person) for person, pins in self._unplaced for pin in pins]
        pinned += [((row.recording, row.step), self._leader.get(named.get(row.decision) or 0)) for row in self._pins]
        for pin, person in pinned:
            if person and pin in self._at_pin:
                owners.setdefault(self._at_pin[pin], (MemberKind.IGNORED, person))
        return owners

    def _parts(self) -> list[tuple[Owner, list[list[int]]]]:
        """Everyone's sightings, in the order in which format 1 numbered them."""
        table = schema.recordings.c
        site = self._db.scalar(select(schema.facts.c.value).where(schema.facts.c.name == "site")) or {"cameras": []}
        cameras = {each["id"]: (place, each["clock_offset_s"]) for place, each in enumerate(site["cameras"])}
        place_of, origin_s = {}, {}
        for key, camera, position, start in self._db.execute(
            select(table.id, table.camera, table.position, table.start)
        ):
            place_of[key] = cameras[camera][0], position
            origin_s[key] = datetime.fromisoformat(start).timestamp() + cameras[camera][1] if start else math.inf
        numbered = {(row.recording, row.number): row.id for row in self._tracklets}
        stays, owners, stays_of = read_stays(self._db, true()), self._owners(), defaultdict[Owner, list[Stay]](list)
        for row in sorted(self._tracklets, key=lambda x: (place_of[x.recording], stays[x.id].start_s, x.number)):
            if row.id in owners:
                follows = numbered.get((row.recording, row.follows))
                stays_of[owners[row.id]].append(stays[row.id]._replace(follows=follows))

        def start_s(part: list[int]) -> float:
            return origin_s[stays[part[0]].recording] + stays[part[0]].start_s

        shown_first = sorted(stays_of.items(), key=lambda item: item[0][0] is MemberKind.IGNORED)
        return [(owner, sorted(unbroken_parts(own), key=start_s)) for owner, own in shown_first]

    def write_missing_sightings(self) -> None:
        """Format 1 dropped a recording's tracklets before analysing it again, and kept what was pinned to them."""
        missing = [(person, pins) for person, pins in self._unplaced if self._at_pin.keys().isdisjoint(pins)]
        sightings, tracklets = [], list[dict[str, object]]()
        for (person, pins), label in zip(missing, new_labels(self._db, [f"{x}." for x, _ in missing]), strict=True):
            self.person_of[key := len(self.person_of) + 1] = person
            row = {"id": key, "label": label, "first_kind": MemberKind.PERSON, "proposed": person, "person": person}
            sightings.append(row)
            for recording, step in pins:
                self._at_pin[recording, step] = tracklet = -len(tracklets) - 1
                self._sighting_of[tracklet] = key
                tracklets.append({"tracklet": tracklet, "recording": recording, "sighting": key, "steps": step})
        insert_rows(self._db, schema.sightings, sightings)
        insert_rows(self._db, lost_places, tracklets)

    def write_people_and_links(self) -> None:
        first_of = {person: key for key, person in reversed(self.person_of.items())}
        people = []
        for row in self._people:
            home, leader = self._sighting_at(row.recording, row.step), self._leader[row.id]
            if leader in first_of and self.person_of.get(home) != leader:
                home = first_of[leader]
            elif leader not in first_of and self.person_of.get(home):
                home = 0
            people.append({"id": row.id, "home": home or None, "leader": row.leader})
        insert_rows(self._db, schema.people, people)
        links = []
        for link in self._links:
            first, second = self._sighting_of.get(link.first), self._sighting_of.get(link.second)
            if first and second and first != second and not link.decided:
                values = {"confident": bool(link.confident), "score": link.score, "reasons": json.loads(link.reasons)}
                links.append({"first": first, "second": second, **values})
        insert_rows(self._db, schema.links, links)

    def write_decisions(self) -> list[int]:
        """Gives the sightings that they are about. A decision whose sightings were all erased is left out."""
        sides = defaultdict[int, tuple[list[int], list[int]]](lambda: ([], []))
        for pin in self._pins:
            if sighting := self._sighting_at(pin.recording, pin.step):
                sides[pin.decision][pin.side].append(sighting)
        rows, about, namings = [], [], list[StoredDecision]()
        for row in self._decisions:
            decision = StoredDecision(row.id, DecisionKind(row.kind), sides[row.id], person_in(row.text), row.name)
            if not (decision.sides[0] and (decision.sides[1] or decision.kind is DecisionKind.NAME)):
                continue
            decision = self._narrowed(decision)
            if decision.kind is DecisionKind.NAME:
                earlier = [each.id for each in namings if not set(each.sides[0]).isdisjoint(decision.sides[0])]
                namings.append(decision := replace(decision, replaces=tuple(earlier)))
            rows.append({name: getattr(decision, name) for name in ("id", "kind", "person", "name", "replaces")})
            rows[-1]["time"] = row.time
            about += [{"decision": row.id, "side": x, "sighting": key} for x in (0, 1) for key in decision.sides[x]]
        insert_rows(self._db, schema.decisions, rows)
        insert_rows(self._db, schema.decision_sightings, about)
        if self._last_decision:  # The audit log knows decisions by their ids.
            self._db.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = 'decisions'")
            self._db.exec_driver_sql("INSERT INTO sqlite_sequence VALUES ('decisions', ?)", (self._last_decision,))
        return [each["sighting"] for each in about]

    def _narrowed(self, decision: StoredDecision) -> StoredDecision:
        """From a pin on every tracklet to the sightings that format 2 needs."""
        first, second = ([key for key, _ in Counter(side).most_common()] for side in decision.sides)
        shown = [key for key in decision.sides[0] if key in self._shown]
        holders = Counter(filter(None, map(self.person_of.get, shown or decision.sides[0])))
        person = holders.most_common(1)[0][0] if holders else None
        if decision.kind is DecisionKind.NAME:
            own = [key for key in first if self.person_of[key] == person]
            return replace(decision, sides=(own, []), person=person or decision.person)
        if decision.kind is DecisionKind.SPLIT:
            stayed = self._leader.get(decision.person or 0)
            return replace(decision, sides=(first[:1], sorted(second, key=lambda key: self.person_of[key] != stayed)))
        return replace(decision, sides=(first[:1], second[:1]), person=person)

    def _sighting_at(self, recording: int | None, step: bytes | None) -> int:
        return self._sighting_of.get(self._at_pin.get((recording, step), 0), 0)


def _history_with_those_parted(db: Connection, sighting: int, partings: set[int]) -> History:
    sightings = {sighting}
    while True:
        history = read_history(db, sightings)
        sightings |= {end for each in history.decisions if each.id in partings for end in each.pairs[0]}
        if sightings <= history.proposed.keys():
            return history


def _take_decisions_out_of_opinion(db: Connection, stored: History, partings: set[int]) -> None:
    def people(history: History, spare_ids: dict[tuple[int, int], int]) -> set[tuple[object, ...]]:
        replay = Replay(history, lambda decision, sighting: spare_ids.get((decision, sighting), -sighting))
        return {(each.id, frozenset(each.sightings), frozenset(each.former_ids)) for each in replay.people}

    wanted, history, spare_ids = people(stored, {}), stored, dict[tuple[int, int], int]()
    if people(unmerged := _before_merges(stored), {}) == wanted:
        history = unmerged
    for decision in reversed(stored.decisions):
        if decision.id not in partings:
            continue
        ends = decision.pairs[0] if decision.kind is DecisionKind.SPLIT else decision.pairs[0][::-1]
        leaving, staying = map(history.proposed.get, ends)
        if leaving and staying and leaving != staying:
            proposed = {key: staying if own == leaving else own for key, own in history.proposed.items()}
            homes = {key: home for key, home in history.homes.items() if key != leaving}
            more_ids = spare_ids | {(decision.id, ends[0]): leaving}
            if people(whole := replace(history, proposed=proposed, homes=homes), more_ids) == wanted:
                history, spare_ids = whole, more_ids
    update_rows(db, schema.sightings, {key: {"proposed": own} for key, own in history.proposed.items()})
    update_rows(db, schema.people, {own: {"parted_by": x, "home": key} for (x, key), own in spare_ids.items()})


def _before_merges(history: History) -> History:
    """Someone who had an id of their own, and whom only a decision ties to the rest, gets that id back."""
    linked = Components(link[:2] for link in history.links)
    confirmed = {
        linked.root(x) for each in history.decisions if each.kind in SAME for x in each.sides[0] + each.sides[1]
    }
    lowest = {linked.root(home): key for key, home in sorted(history.homes.items(), reverse=True)}
    proposed = {
        key: lowest.get(linked.root(key), own) if own and linked.root(key) in confirmed else own
        for key, own in history.proposed.items()
    }
    return replace(history, proposed=proposed)
