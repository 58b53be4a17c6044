"""The open questions: pairs of people who may be one, and whom no decision settles, outright or by implication."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from reid_pipeline.core.pairs import distinct, keys_of, rows_of
from reid_pipeline.core.together import seen_together
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.person_lookup import people_of, people_who_gained, ruled_apart
from reid_pipeline.gallery.relinking import form_opinion
from reid_pipeline.gallery.store import Store
from reid_pipeline.linking.site_knowledge import SiteKnowledge
from reid_pipeline.linking.timelines import Timelines

LEAST_CHANCE = 0.002

Pair = frozenset[int]
"""Two people."""


class Question(NamedTuple):
    """A link between two tracklets that joins nothing yet."""

    first: int
    second: int
    score: float
    reasons: dict[str, float]


def read_questions(
    store: Store, long_shots: Collection[Question] = (), person: int | None = None
) -> dict[Pair, Question]:
    """The likeliest open link between each two people, out of the stored possible links and `long_shots`."""
    links, one, other = schema.links.c, schema.sightings.alias(), schema.sightings.alias()
    ends = schema.links.join(one, one.c.id == links.first).join(other, other.c.id == links.second)
    rows = select(one.c.anchor, other.c.anchor, links.score, links.reasons).select_from(ends).where(~links.confident)
    if person is not None:
        own = select(schema.sightings.c.id).where(schema.sightings.c.person == person)
        rows = rows.where(links.first.in_(own) | links.second.in_(own))
    stored = store.db.execute(rows)
    possible, further = _by_people(store, map(Question._make, stored)), _by_people(store, long_shots)
    ruled = ruled_apart(store)
    # Long shots come last, since their estimates knew more answers.
    questions = {
        pair: each for pair, each in (possible | further).items() if pair not in ruled and person in {None, *pair}
    }
    # The linker has checked its own links, but not against people as decisions have made them.
    joined = people_who_gained(store, {key for pair in questions for key in pair})
    impossible = _never_one(store, {key for pair in questions if pair & joined or pair not in possible for key in pair})
    return {pair: each for pair, each in questions.items() if pair not in impossible}


def find_long_shots(store: Store) -> list[Question]:
    """Ask the linker again, now that it can learn from the answers, and take even unlikely links. Writes nothing."""
    links = form_opinion(store, long_shots=LEAST_CHANCE).links
    return [Question(link.first, link.second, link.score, link.reasons) for link in links]


def _by_people(store: Store, questions: Iterable[Question]) -> dict[Pair, Question]:
    """The likeliest between each two people. Those within one person, or about nobody, are left out."""
    rising = sorted(questions, key=lambda each: (each.score, each.first, each.second))
    person = people_of(store, {key for each in rising for key in (each.first, each.second)})
    ends = ((person.get(each.first), person.get(each.second), each) for each in rising)
    return {frozenset((one, other)): each for one, other, each in ends if one and other and one != other}


def _never_one(store: Store, people: set[int]) -> set[Pair]:
    """Among these, the pairs that one camera saw at once, or two cameras sooner than the way between them takes."""
    if not people:
        return set()
    seen = read_observations(store, people=people)
    timelines, owner = Timelines(seen), people_of(store, seen.ids.tolist())
    person = np.array([owner[key] for key in seen.ids.tolist()])
    first, second = rows_of(np.r_[seen_together(seen), SiteKnowledge(store.site, timelines).too_quick()])
    pairs = rows_of(distinct(keys_of(person[first], person[second])))
    return set(map(frozenset, np.column_stack(pairs).tolist()))
