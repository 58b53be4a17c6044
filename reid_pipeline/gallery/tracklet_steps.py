"""Read tracklets' boxes alone, and rewrite single tracklets."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from sqlalchemy import ColumnElement, delete, func, insert, select, update

from reid_pipeline.core.records import STEP, Crop, Tracklet
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store, among

Steps = dict[int, np.ndarray]
"""Arrays of `records.STEP`, by tracklet id."""

_tracklets, _crops, _members = schema.tracklets, schema.crops, schema.members


def steps_in(store: Store, recording: int) -> Steps:
    return _steps(store, _tracklets.c.recording == recording)


def steps_of(store: Store, ids: Collection[int]) -> Steps:
    return _steps(store, among(_tracklets.c.id, ids))


def tracklets_in(store: Store, recordings: Collection[int]) -> list[int]:
    return list(store.db.scalars(select(_tracklets.c.id).where(among(_tracklets.c.recording, recordings))))


def count_remaining(store: Store, ids: Collection[int]) -> int:
    """How many of these the gallery still has."""
    return store.db.execute(select(func.count()).where(among(_tracklets.c.id, ids))).scalar_one()


def steps_of_people(store: Store, recording: int) -> Steps:
    """Without glimpses, which are often a second box on someone else."""
    is_person = select(_members.c.person).where(_members.c.tracklet == _tracklets.c.id).scalar_subquery().is_not(None)
    return _steps(store, (_tracklets.c.recording == recording) & is_person)


def _steps(store: Store, wanted: ColumnElement[bool]) -> Steps:
    rows = store.db.execute(select(_tracklets.c.id, _tracklets.c.steps).where(wanted).order_by(_tracklets.c.id))
    return {key: np.frombuffer(steps, STEP) for key, steps in rows}


def people_by_tracklet(store: Store, ids: Collection[int]) -> dict[int, int | None]:
    """None for those of no person, such as glimpses. Tracklets that are not linked yet are left out."""
    rows = store.db.execute(select(_members.c.tracklet, _members.c.person).where(among(_members.c.tracklet, ids)))
    return {row.tracklet: row.person for row in rows}


def linked_tracklets(store: Store, person: int | None = None) -> list[int]:
    """One person's, or all that are linked."""
    query = select(_members.c.tracklet)
    return list(store.db.scalars(query if person is None else query.where(_members.c.person == person)))


def delete_tracklets(store: Store, ids: Collection[int]) -> None:
    store.db.execute(delete(_tracklets).where(among(_tracklets.c.id, ids)))


def set_steps(store: Store, key: int, steps: np.ndarray) -> None:
    store.db.execute(update(_tracklets).where(_tracklets.c.id == key).values(steps=steps.tobytes()))


def free_numbers(store: Store, ids: Collection[int]) -> None:
    """So that these tracklets' successors can be stored beside them."""
    store.db.execute(update(_tracklets).where(among(_tracklets.c.id, ids)).values(number=-_tracklets.c.id))


def with_only(tracklet: Tracklet, steps: np.ndarray, crops: list[Crop]) -> Tracklet | None:
    """None without a crop, since its looks would then be those of what was left out."""
    if not len(steps) or not crops:
        return None
    if len(crops) == len(tracklet.crops):
        return replace(tracklet, steps=steps)
    return replace(tracklet, steps=steps, crops=crops, embedding=np.array([each.embedding for each in crops]).mean(0))


def copy_later_part(store: Store, key: int, steps: np.ndarray) -> int | None:
    """Store a tracklet again with these steps, and the crops from their start on. None if it has no such crop.

    The copy has a new id, because whatever was worked out from a tracklet is kept under its id.
    """
    crops = store.db.execute(select(_crops).where(_crops.c.tracklet == key).order_by(_crops.c.offset_s)).all()
    kept = np.array([crop.offset_s >= steps["offset_s"][0] - 1e-6 for crop in crops], bool)
    if not kept.any():
        return None
    row = store.db.execute(select(_tracklets).where(_tracklets.c.id == key)).one()._asdict()
    free_numbers(store, [key])
    copy = store.db.execute(insert(_tracklets), row | {"id": None, "follows": None, "steps": steps.tobytes()}).lastrowid
    stored = store.db.execute(select(schema.embeddings).where(schema.embeddings.c.tracklet == key)).one()
    views = np.frombuffer(stored.views, "<f2").reshape(len(crops), -1)[kept]
    mean = views.mean(0, dtype=np.float32).astype("<f2")
    store.db.execute(insert(schema.embeddings).values(tracklet=copy, mean=mean.tobytes(), views=views.tobytes()))
    moved = [crop.id for crop, is_kept in zip(crops, kept, strict=True) if is_kept]
    store.db.execute(update(_crops).where(_crops.c.id.in_(moved)).values(tracklet=copy))
    return copy
