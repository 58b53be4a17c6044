"""Link a gallery's tracklets, and store the result."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sqlalchemy import delete, insert

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.linking.identities import assign_ids
from reid_pipeline.gallery.linking.knowledge import ignored
from reid_pipeline.gallery.linking.linker import Linker
from reid_pipeline.gallery.linking.merge import Verdicts
from reid_pipeline.gallery.linking.overlap import Overlap
from reid_pipeline.gallery.linking.projection import fit_projection, sample_rows
from reid_pipeline.gallery.observations import Observations, read_embeddings, read_observations, read_views
from reid_pipeline.gallery.store import Store
from reid_pipeline.pairs import rows_of
from reid_pipeline.records import USABLE_WEIGHT, Ints

LONGEST_GLIMPSE_S = 4.0
SUREST = 0.999
"""No link is shown as certain."""


def link_gallery(store: Store, without: Collection[str] = ()) -> None:
    site, seen = store.site, read_observations(store)
    store.db.execute(delete(schema.members))
    store.db.execute(delete(schema.links))
    if not len(seen) or not len(seen := seen.only(~ignored(seen, site))):
        return
    sample = sample_rows(seen.weight)
    projection = fit_projection(read_views(store, seen.ids[sample]), seen.weight[sample])
    vectors = read_embeddings(store, seen.ids, projection.basis)
    two_stream = store.fact("models")["embedder"]["two_stream"]
    linked = Linker(seen, vectors, projection.damping, site, two_stream, without).link()

    group = linked.merged.group
    is_person = ~_glimpses(seen, group)
    ids, merged_into = assign_ids(store, seen, group, is_person)
    members = zip(seen.ids.tolist(), group.tolist(), strict=True)
    rows = [
        {"tracklet": key, "person": ids.get(each), "glimpse": None if each in ids else each} for key, each in members
    ]
    store.db.execute(insert(schema.members), rows)
    for verdicts, confident in ((linked.merged.confident, True), (linked.merged.possible, False)):
        first, second = rows_of(verdicts.candidates["origin"])
        if rows := _link_rows(seen, verdicts[is_person[first] & is_person[second]], confident):
            store.db.execute(insert(schema.links), rows)
    store.set_fact("merged_ids", merged_into)
    store.set_fact("overlaps", [_describe(overlap) for overlap in linked.overlaps])


def _glimpses(seen: Observations, group: Ints) -> np.ndarray:
    """Brief, with no usable crop: more often a second box on someone, or a part of them, than a person."""
    weight, duration_s = np.bincount(group, seen.weight), np.bincount(group, seen.end_s - seen.start_s)
    return ((weight < USABLE_WEIGHT) & (duration_s < LONGEST_GLIMPSE_S))[group]


def _link_rows(seen: Observations, verdicts: Verdicts, confident: bool) -> list[dict[str, Any]]:
    first, second = (seen.ids[rows].tolist() for rows in rows_of(verdicts.candidates["origin"]))
    scores = np.minimum(verdicts.probability, SUREST).tolist()
    return [
        {"first": a, "second": b, "confident": confident, "score": score, "reasons": reasons}
        for a, b, score, reasons in zip(first, second, scores, verdicts.reasons(), strict=True)
    ]


def _describe(overlap: Overlap) -> dict[str, Any]:
    return {
        "cameras": [overlap.first.camera, overlap.second.camera],
        "recordings": [overlap.first.name, overlap.second.name],
        "offset_s": round(overlap.offset_s, 1) + 0.0,
    }
