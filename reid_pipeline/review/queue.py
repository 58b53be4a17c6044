"""The possible links, in the order in which they are worth an analyst's time."""

import math
from collections import Counter

from sqlalchemy import select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.results import Match
from reid_pipeline.gallery.store import Store, among
from reid_pipeline.review.people import checked_people, read_sightings


def read_queue(store: Store, skip: int, limit: int, person: int | None = None) -> tuple[list[Match], int]:
    """Part of the queue, and its length. Two people come up once, with their likeliest link.

    People whom an analyst has worked on come first. Then probability counts, weighted by how much a yes would join.
    """
    links, members = schema.links, schema.members
    first, second = members.alias(), members.alias()
    query = (
        select(links, first.c.person.label("one"), second.c.person.label("other"))
        .join(first, first.c.tracklet == links.c.first)
        .join(second, second.c.tracklet == links.c.second)
        .where(~links.c.confident, first.c.person != second.c.person)
        .order_by(links.c.score, links.c.first, links.c.second)
    )
    if person:
        query = query.where((first.c.person == person) | (second.c.person == person))
    best = {frozenset((row.one, row.other)): row for row in store.db.execute(query)}
    involved = {key for pair in best for key in pair}
    size = Counter(store.db.scalars(select(members.c.person).where(among(members.c.person, involved))))
    checked = checked_people(store)

    def worth(pair: frozenset[int]) -> tuple[bool, float]:
        return bool(pair & checked), best[pair].score * math.log2(1 + min(size[key] for key in pair))

    rows = [best[pair] for pair in sorted(best, key=worth, reverse=True)[skip : skip + limit]]
    seen = read_sightings(store, [key for row in rows for key in (row.first, row.second)])
    return [Match(seen[row.first][1], seen[row.second][1], False, row.score, row.reasons) for row in rows], len(best)
