"""What an analyst decides. Each decision takes effect at once, is stored, and outranks the linker from then on.

A tracklet id stands for the whole sighting that it is part of.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import product

from sqlalchemy import delete, func, insert, literal, select, tuple_, update

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery import audit, schema
from reid_pipeline.gallery.results import Person, Sighting, read_results, resolve_person
from reid_pipeline.gallery.rulings import FIRST_STEP, SAME, decided_link, read_rulings, ruled_apart
from reid_pipeline.gallery.sightings import longest, read_sighting
from reid_pipeline.gallery.store import Store, among, open_store

LONGEST_NAME = 200


@dataclass(frozen=True)
class Decision:
    id: int
    time: datetime
    kind: str
    text: str


def confirm(store: Store, first: int, second: int) -> Decision:
    """These two sightings show one person."""
    return _join(store, "confirm", read_sighting(store, first), read_sighting(store, second))


def merge(store: Store, person: int, other: int) -> Decision:
    """These two people are one. It is pinned to the longest sighting of each."""
    people = [_person(store, each) for each in (person, other)]
    if people[0].id == people[1].id:
        raise ReidError(f"person {person} and person {other} are one already")
    first, second = ((each, longest(each)) for each in people)
    return _join(store, "merge", first, second)


def reject(store: Store, first: int, second: int) -> Decision:
    """These two sightings show different people. If they were one person, the second leaves."""
    (person, one), (other_person, other) = read_sighting(store, first), read_sighting(store, second)
    if one.id == other.id:
        raise ReidError("a sighting cannot differ from itself")
    if person.id == other_person.id:
        _detach(store, person, other)
    else:
        _drop_links(store, person.tracklets, other_person.tracklets)
    return _keep(
        store, "reject", f"sightings {one.id} and {other.id} are different people", one.tracklets, other.tracklets
    )


def split(store: Store, tracklet: int) -> Decision:
    """This sighting shows someone else than the rest of its person."""
    person, sighting = read_sighting(store, tracklet)
    rest = _detach(store, person, sighting)
    return _keep(store, "split", f"sighting {sighting.id} is not person {person.id}", sighting.tracklets, rest)


def name(store: Store, person: int, text: str) -> Decision:
    if len(text := text.strip()) > LONGEST_NAME:
        raise ReidError(f"a name may have up to {LONGEST_NAME} characters")
    if text.isdecimal():
        raise ReidError(f"a name of digits alone would be taken for an id: write something like 'badge {text}'")
    found = _person(store, person)
    return _keep(store, "name", f"person {found.id} {'named' if text else 'unnamed'}", found.tracklets, (), text)


def undo(store: Store) -> Decision | None:
    """Take back the latest decision, and link again without it."""
    from reid_pipeline.gallery.relinking import adopt, form_opinion

    if not (latest := history(store, 1)):
        return None
    store.db.execute(delete(schema.decisions).where(schema.decisions.c.id == latest[0].id))
    if latest[0].kind != "name":
        # Worked out as a reader, so that a live run can go on writing.
        store.commit()
        with open_store(store.folder) as reader:
            opinion = form_opinion(reader)
        adopt(store, opinion)
    audit.record(store.folder, "undo", decision=latest[0].id)
    return latest[0]


def history(store: Store, limit: int | None = None) -> list[Decision]:
    """Latest first."""
    rows = store.db.execute(select(schema.decisions).order_by(schema.decisions.c.id.desc()).limit(limit))
    return [Decision(row.id, datetime.fromisoformat(row.time), row.kind, row.text) for row in rows]


def ruled_out(store: Store, person: int) -> set[int]:
    """The people whom an analyst found to be someone else."""
    return {other for pair in ruled_apart(store) if person in pair for other in pair} - {person}


def _join(store: Store, kind: str, first: tuple[Person, Sighting], second: tuple[Person, Sighting]) -> Decision:
    (person, one), (other_person, other) = first, second
    if one.id == other.id:
        raise ReidError("choose two different sightings")
    if person.id != other_person.id:
        if other_person.id in ruled_out(store, person.id):
            raise ReidError(f"persons {person.id} and {other_person.id} were ruled different: undo that first")
        for a, b in product(person.sightings, other_person.sightings):
            if _seen_at_once(a, b):
                raise ReidError(f"sightings {a.id} and {b.id} were in {a.camera} at once: split off a wrong one first")
        leader, follower = sorted((person.id, other_person.id))
        people, members = schema.people, schema.members
        _drop_links(store, person.tracklets, other_person.tracklets)
        store.db.execute(update(members).where(members.c.person == follower).values(person=leader))
        store.db.execute(
            update(people).where((people.c.id == follower) | (people.c.leader == follower)).values(leader=leader)
        )
        for ruled in ruled_out(store, leader):
            _drop_links(store, person.tracklets + other_person.tracklets, _person(store, ruled).tracklets)
    _drop_links(store, one.tracklets, other.tracklets)
    store.db.execute(insert(schema.links), decided_link(one.tracklets[0], other.tracklets[0]))
    return _keep(store, kind, f"sightings {one.id} and {other.id} are one person", one.tracklets, other.tracklets)


def _seen_at_once(a: Sighting, b: Sighting) -> bool:
    if (a.camera, a.recording) != (b.camera, b.recording):
        return False
    return bool(set(a.steps["frame"].tolist()) & set(b.steps["frame"].tolist()))


def _detach(store: Store, person: Person, sighting: Sighting) -> list[int]:
    """Make a sighting a person of its own. Gives the tracklets that stay."""
    leaving = set(sighting.tracklets)
    if not (rest := [key for key in person.tracklets if key not in leaving]):
        raise ReidError(f"person {person.id} has no other sighting")
    for ruling in read_rulings(store, SAME):
        if leaving & (tied := {*ruling.sides[0], *ruling.sides[1]}) and tied - leaving:
            raise ReidError(f"sighting {sighting.id} was confirmed as this person: undo that first")
    people, tracklets = schema.people, schema.tracklets
    _drop_links(store, leaving, rest)

    def pin(key: int) -> dict[str, object]:
        found = store.db.execute(select(tracklets.c.recording, FIRST_STEP).where(tracklets.c.id == key)).one()
        return {"recording": found[0], "step": found[1]}

    # Those who stay keep the id, even if it was pinned to the sighting that leaves.
    own_ids = (people.c.id == person.id) | (people.c.leader == person.id)
    for each in map(pin, leaving):
        at_pin = (people.c.recording == each["recording"]) & (people.c.step == each["step"])
        store.db.execute(update(people).where(own_ids & at_pin).values(pin(rest[0])))
    # And the name, unless it was given to that sighting alone.
    pins = schema.decision_pins
    for ruling in read_rulings(store, ["name"]):
        if set(ruling.sides[0]) & set(rest):
            gone = select(tracklets.c.recording, FIRST_STEP).where(among(tracklets.c.id, leaving))
            store.db.execute(
                delete(pins).where(pins.c.decision == ruling.id, tuple_(pins.c.recording, pins.c.step).in_(gone))
            )
    new_id = store.db.execute(select(func.max(people.c.id))).scalar_one() + 1
    store.db.execute(insert(people).values(id=new_id, **pin(sighting.tracklets[0])))
    store.db.execute(update(schema.members).where(among(schema.members.c.tracklet, leaving)).values(person=new_id))
    return rest


def _drop_links(store: Store, first: Collection[int], second: Collection[int]) -> None:
    links = schema.links
    for a, b in ((first, second), (second, first)):
        store.db.execute(delete(links).where(among(links.c.first, a), among(links.c.second, b)))


def _keep(
    store: Store, kind: str, text: str, first: Collection[int], second: Collection[int], name: str | None = None
) -> Decision:
    time, tracklets = datetime.now(UTC), schema.tracklets
    key = store.db.execute(
        insert(schema.decisions).values(time=time.isoformat(), kind=kind, text=text, name=name)
    ).lastrowid
    for side, ids in enumerate((first, second)):
        pins = select(literal(key), literal(side), tracklets.c.recording, FIRST_STEP).where(among(tracklets.c.id, ids))
        store.db.execute(insert(schema.decision_pins).from_select(["decision", "side", "recording", "step"], pins))
    # Not before, since a later refusal in the same request takes this decision back.
    store.after_commit.append(partial(audit.record, store.folder, kind, decision=key, text=text))
    return Decision(key, time, kind, text)


def _person(store: Store, person: int) -> Person:
    return read_results(store, [resolve_person(store, person)]).people[0]
