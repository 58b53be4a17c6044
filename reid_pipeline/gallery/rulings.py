"""Stored decisions, as statements about today's tracklets."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import product

from sqlalchemy import func, select

from reid_pipeline.core.records import STEP
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store, among

SAME = ("confirm", "merge")
DIFFERENT = ("reject", "split")
FIRST_STEP = func.substr(schema.tracklets.c.steps, 1, STEP.itemsize)


@dataclass
class Ruling:
    id: int
    kind: str
    name: str | None
    sides: tuple[list[int], list[int]] = field(default_factory=lambda: ([], []))
    """Tracklet ids."""


def read_rulings(store: Store, kinds: Collection[str]) -> list[Ruling]:
    """Oldest first. A decision is pinned to detections, so it outlasts analysing a recording again."""
    decisions, pins, tracklets = schema.decisions, schema.decision_pins, schema.tracklets
    found = (
        select(decisions.c.id, decisions.c.kind, decisions.c.name, pins.c.side, tracklets.c.id)
        .join(pins, pins.c.decision == decisions.c.id)
        .join(tracklets, (tracklets.c.recording == pins.c.recording) & (pins.c.step == FIRST_STEP))
        .where(decisions.c.kind.in_(kinds))
        .order_by(decisions.c.id, pins.c.id)
    )
    rulings: dict[int, Ruling] = {}
    for key, kind, name, side, tracklet in store.db.execute(found):
        rulings.setdefault(key, Ruling(key, kind, name)).sides[side].append(tracklet)
    return list(rulings.values())


def decided_link(first: int, second: int) -> dict[str, object]:
    return {"first": first, "second": second, "confident": True, "score": 1.0, "reasons": {}, "decided": True}


def people_of(store: Store, tracklets: Collection[int]) -> dict[int, int | None]:
    members = schema.members
    return {
        row.tracklet: row.person
        for row in store.db.execute(select(members).where(among(members.c.tracklet, tracklets)))
    }


def ruled_apart(store: Store) -> set[frozenset[int]]:
    """The pairs of people whom an analyst found to differ, whoever has joined either since."""
    rulings = read_rulings(store, DIFFERENT)
    person = people_of(store, [key for ruling in rulings for side in ruling.sides for key in side])
    return {
        frozenset((one, other))
        for ruling in rulings
        for one, other in product(*({person.get(key) for key in side} for side in ruling.sides))
        if one and other and one != other
    }


def confirmed_people(store: Store) -> set[int]:
    """Those of whom an analyst has confirmed a sighting."""
    confirmed = people_of(store, [key for ruling in read_rulings(store, SAME) for key in ruling.sides[0]])
    return {key for key in confirmed.values() if key}


def names(store: Store) -> dict[int, str]:
    """Each name belongs to whoever now has most of the tracklets it was given to. A later one replaces it."""
    rulings = read_rulings(store, ["name"])
    person = people_of(store, [key for ruling in rulings for key in ruling.sides[0]])
    latest: dict[int | None, str | None] = {}
    for ruling in rulings:
        if holders := Counter(person[key] for key in ruling.sides[0] if person.get(key)):
            latest[holders.most_common(1)[0][0]] = ruling.name
    return {key: name for key, name in latest.items() if key and name}
