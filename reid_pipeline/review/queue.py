"""The open questions, in the order in which they are worth an analyst's time."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from reid_pipeline.gallery.listing import count_all_people, count_decisions, detection_bytes
from reid_pipeline.gallery.questions import Pair, Question, find_long_shots, read_questions
from reid_pipeline.gallery.results import Match
from reid_pipeline.gallery.sightings import read_sightings
from reid_pipeline.gallery.store import Store
from reid_pipeline.linking.merge import POSSIBLE
from reid_pipeline.review.people import checked_people

MOST_LONG_SHOTS = 500
"""More than is answered at a sitting. Each page has to check them all against the answers."""


@dataclass(frozen=True)
class Progress:
    people: int
    settled: int
    """People about whom no question is open."""
    answers: int
    expected_matches: float
    """Among the open questions, by the machine's estimates."""


class Queue:
    """As of one moment. Two people come up once, with their likeliest link."""

    def __init__(self, store: Store, long_shots: Collection[Question] = (), person: int | None = None) -> None:
        self._store = store
        self._open = read_questions(store, long_shots, person)

    def __len__(self) -> int:
        return len(self._open)

    def questions(self, skip: int, limit: int) -> list[Match]:
        """First the possible links of people whom an analyst has worked on. Then whatever settles most."""
        checked, worth = checked_people(self._store), _worths(self._store, self._open)

        def urgency(pair: Pair) -> tuple[bool, float]:
            return bool(pair & checked) and self._open[pair].score >= POSSIBLE, worth[pair]

        chosen = [self._open[pair] for pair in sorted(worth, key=urgency, reverse=True)[skip : skip + limit]]
        seen = read_sightings(self._store, [key for each in chosen for key in (each.first, each.second)])
        return [Match(seen[each.first][1], seen[each.second][1], False, each.score, each.reasons) for each in chosen]

    def progress(self) -> Progress:
        people, answers = count_all_people(self._store), count_decisions(self._store, with_names=False)
        asked_about = {key for pair in self._open for key in pair}
        return Progress(people, people - len(asked_about), answers, sum(each.score for each in self._open.values()))


def look_further(store: Store) -> list[Question]:
    """The long shots that are most worth asking about."""
    questions = read_questions(store, find_long_shots(store))
    worth = _worths(store, questions)
    return [questions[pair] for pair in sorted(worth, key=worth.__getitem__, reverse=True)[:MOST_LONG_SHOTS]]


def _worths(store: Store, questions: dict[Pair, Question]) -> dict[Pair, float]:
    """In proportion to the pairs of detections that asking is expected to join."""
    size = detection_bytes(store, {key for pair in questions for key in pair})
    return {pair: each.score * math.prod(size[key] for key in pair) for pair, each in questions.items()}
