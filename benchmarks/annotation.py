"""Measure the review queue as an annotation tool: answer its questions from a scene's labels, and count them.

Each answer is about the two sightings shown, and goes through the product's own decisions. An unlabelled bystander is
nobody's match. Whenever the queue is empty, "Look further" is pressed, until that finds nothing. Random order draws
from the same queue, so it is spared implied questions too. RUN itself is not changed.
"""

import random
import statistics
from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.arguments import new_parser, run_script
from benchmarks.run_copies import open_copy
from benchmarks.scenes import LEAST_IOU, true_person
from benchmarks.tables import print_table
from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.results import Sighting, read_results
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.tables import mot_tables
from reid_pipeline.review.queue import Queue, look_further
from reid_pipeline.scoring.labels import read_labels
from reid_pipeline.scoring.metrics import score_tracks

TARGET = 95.0
Tables = dict[str, np.ndarray]


class Labels:
    def __init__(self, truth: Tables) -> None:
        self._truth = truth
        self._known: dict[tuple[int, ...], int | None] = {}

    def who(self, sighting: Sighting) -> int | None:
        if sighting.tracklets not in self._known:
            self._known[sighting.tracklets] = true_person(sighting.steps, self._truth[sighting.camera])
        return self._known[sighting.tracklets]

    def score(self, found: Tables) -> tuple[float, float]:
        scores = score_tracks(self._truth, found, LEAST_IOU)
        return scores.link_precision or 0, scores.link_recall or 0


class Sitting:
    """All questions answered, in the queue's order or at random, and then taken back."""

    def __init__(self, store: Store, labels: Labels, further_first: bool, rng: random.Random | None = None) -> None:
        self.questions = 0
        self._asked, tables = [0], [mot_tables(read_results(store))]
        self.scores = cache(lambda matches: labels.score(tables[matches]))
        """Link precision and recall after so many answers of "same", which alone change them."""
        long_shots = look_further(store) if further_first else []
        while queue := Queue(store, long_shots) or Queue(store, long_shots := look_further(store)):
            link = queue.questions(rng.randrange(len(queue)) if rng else 0, 1)[0]
            same = labels.who(link.first) is not None and labels.who(link.first) == labels.who(link.second)
            (decisions.confirm if same else decisions.reject)(store, link.first.tracklets[0], link.second.tracklets[0])
            self.questions += 1
            if same:
                self._asked.append(self.questions)
                tables.append(mot_tables(read_results(store)))
        self.matches = len(tables) - 1
        take_back(store)

    def needs(self, recall: float) -> int | None:
        """The questions until this recall, if precision is then on target. Joining never lowers recall."""
        matches = bisect_left(range(self.matches + 1), recall, key=lambda count: self.scores(count)[1])
        return self._asked[matches] if matches <= self.matches and self.scores(matches)[0] >= TARGET else None


def ceiling(store: Store, labels: Labels) -> tuple[float, float]:
    """The scores after merging all people who are mostly one, whether or not the queue would ask about them."""
    leader: dict[int | None, int] = {}
    for person in sorted(read_results(store).people, key=lambda each: -sum(len(s.steps) for s in each.sightings)):
        votes = Counter[int | None]()
        for sighting in person.sightings:
            votes[labels.who(sighting)] += len(sighting.steps)
        who = votes.most_common(1)[0][0]
        if who is not None and leader.setdefault(who, person.id) != person.id:
            with suppress(ReidError):  # A second box on someone cannot take their id.
                decisions.merge(store, leader[who], person.id)
    tables = mot_tables(read_results(store))
    take_back(store)
    return labels.score(tables)


def take_back(store: Store) -> None:
    store.db.rollback()
    store.after_commit.clear()


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("scene", type=Path, metavar="SCENE", help="The folder of <camera>.gt.txt.")
    parser.add_argument("--seeds", type=int, default=5, help="How many random orders.")
    parser.add_argument("--further-first", action="store_true", help="Also look further before the first question.")
    arguments = parser.parse_args()
    with open_copy(arguments.run) as store:
        labels = Labels(read_labels(arguments.scene, read_results(store).cameras))
        best = ceiling(store, labels)
        ordered = Sitting(store, labels, arguments.further_first)
        shuffled = [
            Sitting(store, labels, arguments.further_first, random.Random(seed)) for seed in range(arguments.seeds)
        ]
    before, after = ordered.scores(0), ordered.scores(ordered.matches)
    stages = [["no answers", *before], [f"all {ordered.questions} answers, {ordered.matches} of them same", *after]]
    print_table(["", "link precision", "link recall"], [*stages, ["ceiling", *best]])
    rows = []
    nearly_all = round(before[1] + 0.9 * (after[1] - before[1]), 1)
    for goal, recall in ((f"{TARGET}", TARGET), (f"{nearly_all}, nine tenths of the gain", nearly_all)):
        needed = [each.needs(recall) for each in shuffled]
        reached = [count for count in needed if count is not None]
        mean = round(statistics.mean(reached), 1) if reached and reached == needed else None
        rows.append([goal, ordered.needs(recall), mean, needed])
    print_table(["questions until recall is", "queue", "random, mean", "random, each"], rows)


if __name__ == "__main__":
    run_script(main)
