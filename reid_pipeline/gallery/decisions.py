"""What an analyst decides. A decision takes effect at once, outranks the linker, and can be taken back by itself.

Every function takes a run's folder. A person is an id or a name. A sighting is its id, such as "12.3", the `Sighting`
itself, or the number of one of its tracklets. Making a decision that is in force already gives that one back.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from sqlalchemy import ColumnElement, delete, func, insert, select

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery import audit, schema
from reid_pipeline.gallery.kinds import DIFFERENT, SAME, DecisionKind
from reid_pipeline.gallery.people.components import Components
from reid_pipeline.gallery.people.history import is_about, read_decisions, read_history, seen_at_once
from reid_pipeline.gallery.people.opinion import Inputs, set_linked_inputs
from reid_pipeline.gallery.people.rejections import Parting
from reid_pipeline.gallery.people.replay import StoredDecision
from reid_pipeline.gallery.people.settling import people_of_sightings, replayed, settle, settle_after_taking_back
from reid_pipeline.gallery.person_lookup import partings
from reid_pipeline.gallery.results import Sighting, resolve_person
from reid_pipeline.gallery.retention import apply_retention
from reid_pipeline.gallery.sightings import FoundSighting, find_sighting, labels_of, sightings_of
from reid_pipeline.gallery.store import Store, among, open_store
from reid_pipeline.gallery.without_expired import read_run

LONGEST_NAME = 200

Run = str | Path | Store
Who = int | str
Which = str | int | Sighting

_decisions, _people = schema.decisions.c, schema.people.c


@dataclass(frozen=True)
class Decision:
    id: int
    time: datetime
    kind: DecisionKind
    text: str
    """It holds ids and never a name."""
    sightings: tuple[str, ...]
    """The ids of those that it rests on, unless they were erased."""
    name: str | None = None


def confirm(run: Run, first: Which, second: Which, *more: Which) -> Decision:
    """These sightings show one person."""
    with _opened(run) as store:
        reference, *others = (find_sighting(store, each) for each in (first, second, *more))
        if any(each.key == reference.key for each in others):
            raise ReidError("choose two different sightings")
        return _join(store, DecisionKind.CONFIRM, reference, list(dict.fromkeys(others)))


def merge(run: Run, person: Who, other: Who) -> Decision:
    """These two people are one. It rests on the longest sighting of each."""
    with _opened(run) as store:
        ids = [resolve_person(store, each) for each in (person, other)]
        first, second = (sightings_of(store, each) for each in ids)
        if ids[0] != ids[1]:
            return _join(store, DecisionKind.MERGE, first[0], second[:1])
        if str(person) != str(other):
            for earlier in _in_force(store, [DecisionKind.MERGE], [each.key for each in first]):
                if _had_both(store, earlier, person, other):
                    return _described(store, earlier.id)
        raise ReidError(f"person {person} and person {other} are one already")


def reject(run: Run, first: Which, second: Which) -> Decision:
    """These two sightings show different people. If they were one person, the second leaves."""
    with _opened(run) as store:
        staying, leaving = find_sighting(store, first), find_sighting(store, second)
        return _part(store, DecisionKind.REJECT, staying, leaving)


def split(run: Run, sighting: Which, reference: Which | None = None) -> Decision:
    """This sighting shows someone else than `reference`, or than those who remain of its person.

    Sightings that only this one linked to the person leave with it.
    """
    with _opened(run) as store:
        leaving = find_sighting(store, sighting)
        if reference is not None:
            return _part(store, DecisionKind.SPLIT, find_sighting(store, reference), leaving)
        origin = store.db.scalar(select(_people.parted_by).where(_people.id == leaving.person))
        for earlier in _in_force(store, [DecisionKind.SPLIT], [leaving.key]):
            if earlier.id == origin and earlier.sides[0] == [leaving.key]:
                return _described(store, earlier.id)
        if not (rest := [each.key for each in sightings_of(store, leaving.person) if each != leaving]):
            raise ReidError(f"person {leaving.person} has no other sighting")
        confirmed = _confirmations(store, leaving)
        if any(confirmed.connects(leaving.key, each) for each in rest):
            raise _confirmed_error(store, leaving)
        sizes = {key: len(group) for group in confirmed.grouped(rest) for key in group}
        rest.sort(key=lambda key: -sizes[key])
        return _keep(store, DecisionKind.SPLIT, [leaving.key], rest, person=leaving.person)


def name(run: Run, person: Who, text: str) -> Decision:
    """It replaces the person's names. An empty one takes them away."""
    if len(text := text.strip()) > LONGEST_NAME:
        raise ReidError(f"a name may have up to {LONGEST_NAME} characters")
    if text.isdecimal():
        raise ReidError(f"a name of digits alone would be taken for an id: write something like 'badge {text}'")
    if text.encode(errors="replace").decode() != text:
        raise ReidError("that name holds bytes that are not text: check the terminal's encoding")
    with _opened(run) as store:
        key = resolve_person(store, person)
        own = [each.key for each in sightings_of(store, key)]
        found = replayed(store.db, read_history(store.db, own)).person_of[own[0]]
        if found.namings and found.names == ([text] if text else []):
            return _described(store, max(key for key, each in found.namings.items() if each == text))
        return _keep(store, DecisionKind.NAME, own, [], person=key, name=text, replaces=sorted(found.namings))


def undo(run: Run, decision: int | Decision | None = None) -> Decision | None:
    """Take back this decision, or else the latest, and leave all others in force. None if nothing was decided."""
    key = decision.id if isinstance(decision, Decision) else decision
    with _opened(run) as store:
        if key is None and (key := store.db.scalar(func.max(_decisions.id))) is None:
            return None
        if not 0 < key < 2**63 or not (found := read_decisions(store.db, _decisions.id == key)):
            raise ReidError(f"decision {key} is not in force: it may have been taken back already")
        undone = _described(store, key)
        store.db.execute(delete(schema.decisions).where(_decisions.id == key))
        settle_after_taking_back(store.db, found[0].sides[0] + found[0].sides[1])
        if found[0].sides[0] == found[0].sides[1]:
            # Format 1 fused the sightings of such a merge, and only the linker can part them again.
            set_linked_inputs(store.db, Inputs(0, ""))
        store.after_commit.append(partial(audit.record, store.folder, "undo", decision=key))
        return undone


def history(run: Run, limit: int | None = None, skip: int = 0) -> list[Decision]:
    """The decisions in force, latest first."""
    with _opened(run, decide=False) as store:
        ids = select(_decisions.id).order_by(_decisions.id.desc()).limit(limit).offset(skip)
        return _describe(store, among(_decisions.id, store.db.scalars(ids)))[::-1]


@contextmanager
def _opened(run: Run, decide: bool = True) -> Iterator[Store]:
    if isinstance(run, Store):
        yield run
    else:
        apply_retention(folder := Path(run).expanduser())
        with open_store(folder, decide=True) if decide else read_run(folder) as store:
            yield store


def _join(store: Store, kind: DecisionKind, first: FoundSighting, others: list[FoundSighting]) -> Decision:
    earlier = {frozenset(pair): each.id for each in _in_force(store, SAME, [first.key]) for pair in each.pairs}
    if not (new := [each for each in others if frozenset((first.key, each.key)) not in earlier]):
        return _described(store, max(earlier[frozenset((first.key, each.key))] for each in others))
    if len(people := sorted({each.person for each in (first, *new)})) > 1:
        ruled = [each for each in partings(store) if set(each.people).issubset(people)]
        if kind is DecisionKind.CONFIRM:
            ruled, first, new = _allow_returns(store, ruled, first, new)
        _refuse_unless_one(store, people, ruled)
    return _keep(store, kind, [first.key], [each.key for each in new], person=first.person)


def _allow_returns(
    store: Store, ruled: list[Parting], first: FoundSighting, others: list[FoundSighting]
) -> tuple[list[Parting], FoundSighting, list[FoundSighting]]:
    """Nobody ruled against a sighting that only left along with a rejected one, so it may be confirmed back.

    Gives the partings that still forbid it, and the sightings again, with the one whom the others return to first.
    """
    if len(ruled) != 1:
        return ruled, first, others
    decision, sightings, people = ruled[0]
    left = store.db.scalar(select(_people.id).where(_people.parted_by == decision, among(_people.id, people)))
    if left == first.person and len(others) == 1:
        first, others = others[0], [first]
    if left and left != first.person and first.person in people:
        returning, rejected = [each for each in others if each.person == left], sightings[people.index(left)]
        confirmed = _confirmations(store, returning[0])
        if not any(confirmed.connects(each.key, rejected) for each in returning):
            return [], first, others
    return ruled, first, others


def _refuse_unless_one(store: Store, people: list[int], ruled: list[Parting]) -> None:
    if ruled:
        one, other = sorted(ruled[-1].people)
        raise ReidError(f"persons {one} and {other} were ruled different: undo decision {ruled[-1].decision} first")
    sightings = schema.sightings.c
    person = people_of_sightings(
        store.db, store.db.scalars(select(sightings.id).where(among(sightings.person, people)))
    )
    for pair in sorted(seen_at_once(store.db, person)):
        if person[pair[0]] != person[pair[1]]:
            labels = labels_of(store, pair)
            a, b = (labels.get(key, "that was erased") for key in pair)
            raise ReidError(f"sightings {a} and {b} were in one view at once: split off a wrong one first")


def _part(store: Store, kind: DecisionKind, staying: FoundSighting, leaving: FoundSighting) -> Decision:
    if staying.key == leaving.key:
        raise ReidError("a sighting cannot differ from itself")
    if staying.person != leaving.person:
        for earlier in _in_force(store, DIFFERENT, [leaving.key]):
            if len(earlier.pairs) == 1 and set(earlier.pairs[0]) == {staying.key, leaving.key}:
                return _described(store, earlier.id)
    elif _confirmations(store, leaving).connects(staying.key, leaving.key):
        raise _confirmed_error(store, leaving)
    first, second = (leaving, staying) if kind is DecisionKind.SPLIT else (staying, leaving)
    return _keep(store, kind, [first.key], [second.key], person=staying.person)


def _in_force(store: Store, kinds: Collection[DecisionKind], sightings: Collection[int]) -> list[StoredDecision]:
    return read_decisions(store.db, _decisions.kind.in_(kinds) & is_about(sightings))


def _confirmations(store: Store, sighting: FoundSighting) -> Components:
    own = store.db.scalars(select(schema.sightings.c.id).where(schema.sightings.c.person == sighting.person)).all()
    return Components(pair for each in _in_force(store, SAME, own) for pair in each.pairs)


def _confirmed_error(store: Store, sighting: FoundSighting) -> ReidError:
    decision = _in_force(store, SAME, [sighting.key])[-1].id
    return ReidError(f"sighting {sighting.label} was confirmed as this person: undo decision {decision} first")


def _had_both(store: Store, merged: StoredDecision, *people: Who) -> bool:
    """Whether it was this merge that made one person of these ids or names."""
    history = read_history(store.db, merged.sides[0])
    history.decisions[:] = [each for each in history.decisions if each.id < merged.id]
    replay = replayed(store.db, history)
    known = [
        {*map(str, (each.id, *each.former_ids)), *map(str.casefold, each.names)}
        for each in (replay.person_of[side[0]] for side in merged.sides)
    ]
    one, other = (str(each).strip().casefold() for each in people)
    return (one in known[0] and other in known[1]) or (other in known[0] and one in known[1])


def _keep(store: Store, kind: DecisionKind, first: Sequence[int], second: Sequence[int], **values: object) -> Decision:
    row = {"time": datetime.now(UTC).isoformat(), "kind": kind, **values}
    key = store.db.execute(insert(schema.decisions), row).lastrowid
    sides = [{"decision": key, "side": side, "sighting": x} for side, own in enumerate((first, second)) for x in own]
    store.db.execute(insert(schema.decision_sightings), sides)
    settle(store.db, [*first, *second])
    decision = _described(store, key)
    # Not before, since a later refusal in the same transaction takes this decision back.
    store.after_commit.append(partial(audit.record, store.folder, kind, decision=key, text=decision.text))
    return decision


def _described(store: Store, key: int) -> Decision:
    return _describe(store, _decisions.id == key)[0]


def _describe(store: Store, which: ColumnElement[bool]) -> list[Decision]:
    stored = read_decisions(store.db, which)
    times = dict(store.db.execute(select(_decisions.id, _decisions.time).where(which)).all())
    labels = labels_of(store, {key for each in stored for side in each.sides for key in side})
    described = []
    for each in stored:
        first, second = ([labels[key] for key in side if key in labels] for side in each.sides)
        a, *others = (labels.get(key, "(erased)") for key in each.sides[0] + each.sides[1])
        if each.kind is DecisionKind.NAME:
            text, shown = f"person {each.person} {'named' if each.name else 'unnamed'}", first[:1]
        elif each.kind is DecisionKind.SPLIT:
            text, shown = f"sighting {a} is not person {each.person}", first + second[:1]
        elif each.sides[0] == each.sides[1]:
            text, shown = f"the parts of sighting {a} are one person", first
        else:
            verdict = "one person" if each.kind in SAME else "different people"
            text, shown = f"sightings {', '.join([a, *others[:-1]])} and {others[-1]} are {verdict}", first + second
        time = datetime.fromisoformat(times[each.id])
        described.append(Decision(each.id, time, each.kind, text, tuple(shown), each.name))
    return described
