"""Keep people and decisions whole when tracklets are erased or replaced."""

from collections.abc import Mapping, Sequence

from sqlalchemy import ColumnElement, Table, delete, exists, insert, literal, select, tuple_, update

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.results import resolve_person
from reid_pipeline.gallery.rulings import FIRST_STEP
from reid_pipeline.gallery.store import Store, among


def hand_over(store: Store, successors: Mapping[int, Sequence[int]], analysed_again: bool = False) -> None:
    """Call this just before deleting these tracklets. Each maps to the new ones that show the same person."""
    tracklets, pins, decisions, people = schema.tracklets, schema.decision_pins, schema.decisions, schema.people
    members = schema.members

    def is_gone(table: Table) -> ColumnElement[bool]:
        doomed = select(tracklets.c.recording, FIRST_STEP).where(among(tracklets.c.id, successors))
        return tuple_(table.c.recording, table.c.step).in_(doomed)

    for old, own in successors.items():
        for new in own:
            row = select(literal(new), members.c.person, members.c.glimpse).where(members.c.tracklet == old)
            store.db.execute(insert(members).prefix_with("OR IGNORE").from_select(list(members.c), row))
    store.db.execute(delete(pins).where(is_gone(pins)))
    store.db.execute(delete(decisions).where(~exists().where(pins.c.decision == decisions.c.id)))
    store.db.execute(update(people).where(is_gone(people)).values(recording=None, step=None))


def tracklets_to_erase(store: Store, id_or_name: int | str) -> tuple[int, list[int]]:
    """A person's id and tracklets."""
    person, members = resolve_person(store, id_or_name), schema.members.c
    return person, list(store.db.scalars(select(members.tracklet).where(members.person == person)))
