"""Person ids that last.

An id is pinned to one detection, and names whoever that detection is found to belong to. When people merge the
lowest id leads and the others still resolve; when they part again each gets their own back.
"""

import numpy as np
from sqlalchemy import insert, select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.observations import Observations
from reid_pipeline.gallery.store import Store
from reid_pipeline.pairs import best_of_each
from reid_pipeline.records import Ints


def assign_ids(
    store: Store, seen: Observations, group: Ints, is_person: np.ndarray
) -> tuple[dict[int, int], dict[int, int]]:
    """The id of each group that is a person, and the leading id for each id that no longer leads."""
    steps = seen.steps[seen.bounds[:-1]]
    pins = [(seen.recordings[number].id, step.tobytes()) for number, step in zip(seen.recording, steps, strict=True)]
    row_of = {pin: row for row, pin in enumerate(pins)}
    ids: dict[int, int] = {}
    merged_into: dict[int, int] = {}
    last_id = 0
    for last_id, *pin in store.db.execute(select(schema.people).order_by(schema.people.c.id)):
        row = row_of.get((pin[0], pin[1]))
        if row is not None and is_person[row] and (leader := ids.setdefault(int(group[row]), last_id)) != last_id:
            merged_into[last_id] = leader
    best = dict(zip(np.unique(group).tolist(), best_of_each(group, seen.weight).tolist(), strict=True))
    # By the clock where it is known, else by camera and offset.
    origins = np.array([each.start.timestamp() if each.start else np.inf for each in seen.recordings])
    order = np.lexsort((seen.start_s, seen.recording, origins[seen.recording] + seen.start_s))
    new = [each for each in dict.fromkeys(group[order[is_person[order]]].tolist()) if each not in ids]
    ids |= {each: last_id + count for count, each in enumerate(new, 1)}
    if new:
        rows = [{"id": ids[each], "recording": pins[best[each]][0], "step": pins[best[each]][1]} for each in new]
        store.db.execute(insert(schema.people), rows)
    return ids, merged_into
