"""What the store needs from a linker, and when it needs a new opinion."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, insert, select

from reid_pipeline.config.settings import Site
from reid_pipeline.core.observations import Observations
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.kinds import MemberKind

LINKER_VERSION = 1
"""Raise it when the linker changes so much that stored runs should be linked again."""
KEPT_PEOPLE = "kept people"
"""A fact: the last sighting whose person stays as they are after an update replaced the weights."""
_LINKED = "linked"


class ProposedLink(NamedTuple):
    first: int
    second: int
    """Tracklets."""
    confident: bool
    score: float
    reasons: dict[str, float]


class Inputs(NamedTuple):
    """What an opinion rests on. Decisions and erasures are not part of it: neither is a reason to regroup others."""

    last_tracklet: int
    digest: str


@dataclass(frozen=True)
class Opinion:
    """Of any of a gallery's tracklets. A person who also has other tracklets can only be added to."""

    seen: Observations
    kinds: list[MemberKind]
    groups: list[int]
    """For each row of `seen`, the id of one tracklet of its person, glimpse or still."""
    links: list[ProposedLink] = field(default_factory=list)
    """The confident ones connect each group, except within people who were given to the linker as held."""
    overlaps: list[dict[str, Any]] = field(default_factory=list)
    held: frozenset[int] = frozenset()
    """The sightings of those people."""
    inputs: Inputs | None = None
    """Set if it is of the whole gallery."""


def read_inputs(db: Connection, options: object = ()) -> Inputs:
    facts, table = schema.facts.c, schema.recordings.c
    wanted = select(schema.facts).where(facts.name.in_(["site", "models", KEPT_PEOPLE]))
    fact = {row.name: row.value for row in db.execute(wanted)}
    site = Site.model_validate(fact["site"]).model_dump(mode="json", exclude_defaults=True) if "site" in fact else {}
    cameras = [camera | {"source": None} for camera in site.get("cameras", [])]
    columns = table.camera, table.position, table.start, table.clock, table.duration_s, table.width, table.height
    recordings = list(map(list, db.execute(select(*columns).order_by(table.id))))
    embedder = fact.get("models", {}).get("embedder", {}).get("fingerprint")
    known = [LINKER_VERSION, options, cameras, site.get("routes"), recordings, embedder, fact.get(KEPT_PEOPLE)]
    digest = hashlib.sha256(json.dumps(known, sort_keys=True).encode()).hexdigest()
    return Inputs(db.scalar(select(func.max(schema.tracklets.c.id))) or 0, digest)


def linked_inputs(db: Connection) -> Inputs:
    """Those of the stored opinion."""
    return Inputs(*db.scalar(select(schema.facts.c.value).where(schema.facts.c.name == _LINKED)) or (0, ""))


def set_linked_inputs(db: Connection, inputs: Inputs) -> None:
    db.execute(insert(schema.facts).prefix_with("OR REPLACE").values(name=_LINKED, value=list(inputs)))
