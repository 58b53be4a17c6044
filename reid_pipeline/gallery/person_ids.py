"""Person ids that last.

An id is pinned to one detection, and names whoever that detection is found to belong to. When people merge the
lowest id leads and the others still resolve; when they part again each gets their own back.
"""

import numpy as np
from sqlalchemy import func, insert, select

from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import best_of_each
from reid_pipeline.core.records import Ints
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store


def assign_ids(
    store: Store, seen: Observations, group: Ints, is_person: np.ndarray, earlier: dict[int, int | None]
) -> tuple[dict[int, int], dict[int, int]]:
    """The id of each group that is a person, and the leading id for each id pinned in a group.

    `earlier` holds the tracklets' people so far. It stands in for pins that lie outside `seen`.
    """
    steps = seen.steps[seen.bounds[:-1]]
    pins = [(seen.recordings[number].id, step.tobytes()) for number, step in zip(seen.recording, steps, strict=True)]
    row_of = {pin: row for row, pin in enumerate(pins)}
    table = schema.people
    nearby = store.db.execute(select(table).where(table.c.recording >= min(each.id for each in seen.recordings)))
    pinned = {key: row_of[recording, step] for key, recording, step, _ in nearby if (recording, step) in row_of}
    carried: dict[int, int] = {}
    for row, tracklet in enumerate(seen.ids.tolist()):
        if (person := earlier.get(tracklet)) and person not in pinned:
            carried.setdefault(person, row)

    ids: dict[int, int] = {}
    for key, row in sorted((carried | pinned).items()):
        if is_person[row]:
            ids.setdefault(int(group[row]), key)
    leaders = {key: ids[group[row]] for key, row in pinned.items() if is_person[row]}

    best = dict(zip(np.unique(group).tolist(), best_of_each(group, seen.weight).tolist(), strict=True))
    # By the clock where it is known, else by camera and offset.
    origins = np.array([each.start.timestamp() if each.start else np.inf for each in seen.recordings])
    order = np.lexsort((seen.start_s, seen.recording, origins[seen.recording] + seen.start_s))
    new = [each for each in dict.fromkeys(group[order[is_person[order]]].tolist()) if each not in ids]
    last_id = store.db.scalar(select(func.max(table.c.id))) or 0
    ids |= {each: last_id + count for count, each in enumerate(new, 1)}
    if new:
        rows = [{"id": ids[each], "recording": pins[best[each]][0], "step": pins[best[each]][1]} for each in new]
        store.db.execute(insert(table), rows)
    return ids, leaders
