"""Time each kind of decision, and taking it back, in a large made-up gallery. The calls are Python's, by path.

The true people are stored as the linker's opinion, so no linking is waited for. One of them, the guard, has hundreds
of sightings. Other decisions are in force throughout.
"""

import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

from benchmarks.arguments import count, new_parser, run_script
from benchmarks.made_up_gallery import make_gallery
from benchmarks.tables import print_table
from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.adopting import adopt
from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.people.opinion import Opinion, ProposedLink
from reid_pipeline.gallery.results import Person, read_results
from reid_pipeline.gallery.store import open_store

GUARD_EVERY = 150
"""Every so many people are one guard, far enough apart never to be in view twice at once."""
REPEATS = 7


def store_true_people(folder: Path, truth: dict[tuple[str, float], int]) -> None:
    with open_store(folder, write=True) as store:
        seen = read_observations(store)
        tracklets_of: defaultdict[int, list[int]] = defaultdict(list)
        ids, groups = seen.ids.tolist(), []
        for key, camera, start_s in zip(ids, seen.camera.tolist(), seen.start_s[seen.track].tolist(), strict=True):
            person = truth[seen.cameras[camera], round(start_s, 3)]
            own = tracklets_of[1 if person % GUARD_EVERY == 1 else person]
            own.append(key)
            groups.append(own[0])
        people = [sorted(own) for own in tracklets_of.values()]
        links = [ProposedLink(*pair, True, 0.95, {"appearance": 5.0}) for own in people for pair in pairwise(own)]
        links += [ProposedLink(a[0], b[0], False, 0.3, {"appearance": 1.0}) for a, b in pairwise(people)]
        adopt(store, Opinion(seen, [MemberKind.PERSON] * len(ids), groups, links))


def time_decision(folder: Path, label: str, decide: Callable[[], decisions.Decision]) -> list[object]:
    times = []
    for _ in range(REPEATS):
        started_s = time.perf_counter()
        made = decide()
        decided_s = time.perf_counter()
        decisions.undo(folder, made)
        times.append((decided_s - started_s, time.perf_counter() - decided_s))
    columns = list(zip(*times, strict=True))
    return [label, *(f"{1000 * pick(own):.0f}" for own in columns for pick in (statistics.median, max))]


def time_decisions(folder: Path, in_force: int) -> Iterator[list[object]]:
    with open_store(folder, decide=True) as store:
        people = [each for each in read_results(store, range(1, 3 * in_force + 30)).people if each.sightings[1:]]
        guard, usual, *others = people
        last = others.pop()
        for number, person in enumerate(others[:in_force]):
            first, second = person.sightings[:2]
            if number % 3:
                (decisions.confirm if number % 3 == 1 else decisions.reject)(store, first, second)
            else:
                decisions.name(store, person.id, f"visitor {number}")
    yield time_decision(folder, "merge", partial(decisions.merge, folder, usual.id, last.id))
    yield time_decision(folder, "reject", partial(decisions.reject, folder, usual.sightings[0], last.sightings[0]))
    for person in (usual, guard):
        yield from time_decisions_about(folder, person)


def time_decisions_about(folder: Path, person: Person) -> Iterator[list[object]]:
    first, *rest = person.sightings
    for label, decide in {
        "confirm all": partial(decisions.confirm, folder, first, *rest[:48]),
        "split": partial(decisions.split, folder, rest[0], first),
        "name": partial(decisions.name, folder, person.id, "Red coat"),
    }.items():
        yield time_decision(folder, f"{label}, a person of {len(person.sightings)} sightings", decide)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--tracklets", type=count, default=100_000, help="100 or more.")
    parser.add_argument("--in-force", type=count, default=1000, help="The most decisions to make beforehand.")
    arguments = parser.parse_args()
    if arguments.tracklets < 100:
        parser.error("--tracklets should be 100 or more")
    with tempfile.TemporaryDirectory() as scratch:
        store_true_people(Path(scratch), make_gallery(Path(scratch), arguments.tracklets))
        headings = ["decision", "median ms", "longest ms", "undo: median ms", "undo: longest ms"]
        print_table(headings, time_decisions(Path(scratch), arguments.in_force))


if __name__ == "__main__":
    run_script(main)
