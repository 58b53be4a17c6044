"""Time searches in a GALLERY from benchmarks.large_gallery. PHOTOS is a folder of crops.

build   deletes the index and makes it again
speed   times searches from the command line, and in a process that stays open
recall  compares searches with ones that read every vector and count every person
"""

import random
import resource
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sqlalchemy import func, select

from benchmarks.arguments import count, new_parser, run_script
from benchmarks.large_gallery import START
from benchmarks.timing import COMMAND, MAXRSS_PER_MB, measure, median_cost, seconds
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.index_files import FOLDER, delete_index
from reid_pipeline.gallery.observations import read_views
from reid_pipeline.gallery.person_lookup import people_of
from reid_pipeline.gallery.store import DATABASE, open_store
from reid_pipeline.reid.datasets.samples import images_in
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.search.index import Index, refresh_index
from reid_pipeline.search.models import embed_person
from reid_pipeline.search.photos import read_photo
from reid_pipeline.search.searcher import Filters, Hit, Searcher

STEPS = ("build", "speed", "recall")


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MB


def build(run: Path) -> None:
    delete_index(run)
    with open_store(run, write=True) as store:
        print(f"building the index: {seconds(partial(refresh_index, store)):.1f} s, {peak_mb():.0f} MB")
        tracklets = store.db.scalars(select(func.count()).select_from(schema.tracklets)).one()
    sizes = (run / DATABASE).stat().st_size, sum(path.stat().st_size for path in (run / FOLDER).glob("*"))
    print(f"bytes a tracklet: {sizes[0] / tracklets:.0f} in the store, {sizes[1] / tracklets:.0f} in the index")


def searches(searcher: Searcher, run: Path, photos: list[Path]) -> dict[str, list[Callable[[], list[Hit]]]]:
    """Of each kind, searches that all differ. Nobody in the gallery is in the photos: the hardest case for recall."""
    rng, embedder, table = np.random.default_rng(0), Embedder(device="cpu"), schema.embeddings
    strangers = [embedder.embed([read_photo(path)], False) for path in photos]
    with open_store(run) as store:
        ids = rng.choice(store.db.scalars(select(func.max(table.c.tracklet))).one(), len(photos), replace=False) + 1
        people = [each for each in people_of(store, ids).values() if each]
        known = [views[:1] for views in read_views(store, ids)]
    hour = START + timedelta(hours=1), START + timedelta(hours=2)
    places = {
        "in one camera": Filters(["c3"]),
        "in one camera and hour": Filters(["c3"], *hour),
        "in all cameras, after a time": Filters(since=hour[0]),
    }
    kinds: dict[str, list[Callable[[], list[Hit]]]] = {
        "person": [partial(searcher.by_person, each) for each in people],
        "embedding of someone there": [partial(searcher.by_embeddings, each) for each in known],
        "embedding of a stranger": [partial(searcher.by_embeddings, each) for each in strangers],
    }
    for name, filters in places.items():
        kinds[f"stranger {name}"] = [partial(searcher.by_embeddings, each, False, filters) for each in strangers]
    return kinds


def speed(run: Path, photos: list[Path], repeats: int) -> None:
    for option, value in (("--person", 1), ("--image", photos[0])):
        cost = median_cost(measure([*COMMAND, "search", run, option, value, "--json"]) for _ in range(repeats))
        print(f"command, {option}: {cost.seconds:.2f} s, {cost.peak_mb:.0f} MB")
    searcher = Searcher(run)
    kinds: dict[str, Sequence[Callable[[], object]]] = {**searches(searcher, run, photos)}
    kinds["crop, with the network"] = [partial(searcher.by_crops, [read_photo(path)]) for path in photos]
    embed = partial(embed_person, Embedder(device="cpu"))
    kinds["the network alone"] = [partial(embed, [read_photo(path)]) for path in photos]
    print(f"first search, which opens the index: {seconds(partial(searcher.by_person, 1)):.2f} s")
    for name, each in kinds.items():
        median, slow = np.quantile([1000 * seconds(search) for search in each], [0.5, 0.95])
        print(f"{name}: median {median:.0f} ms, 95% within {slow:.0f} ms")
    print(f"peak memory: {peak_mb():.0f} MB")


def recall(run: Path, photos: list[Path]) -> None:
    def nearest(index: Index, vector: Floats, count: int, admitted: np.ndarray) -> Ints:
        places = np.flatnonzero(admitted & index.live)
        unlikeness = -(index.rows["vector"] @ vector)[places] / index.rows["weight"][places]
        best = np.argpartition(unlikeness, min(count, len(places) - 1))[:count]
        return places[best[np.argsort(unlikeness[best])]]

    with open_store(run) as store:
        people = store.db.scalar(select(func.count(schema.members.c.person.distinct())))
    for name, each in searches(Searcher(run), run, photos).items():
        found = [{hit.person: hit.score for hit in search()[:10]} for search in each]
        with patch.object(Index, "nearest", nearest), patch(f"{Searcher.__module__}.count_people", lambda _: people):
            exact = [{hit.person: hit.score for hit in search()[:10]} for search in each]
        errors = [abs(a[key] - b[key]) for a, b in zip(found, exact, strict=True) for key in a.keys() & b.keys()]
        worst = max(errors, default=0)
        print(f"{name}: {len(errors)} of {sum(map(len, exact))} best ten, scores off by {worst:.5f} at most")


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("gallery", type=Path, metavar="GALLERY")
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--searches", type=count, default=100, help="of each kind")
    parser.add_argument("--repeats", type=count, default=5, help="of each command")
    arguments = parser.parse_args()
    pictures = images_in(arguments.photos)
    photos = random.Random(0).sample(pictures, min(len(pictures), arguments.searches))
    if "build" in arguments.steps:
        build(arguments.gallery)
    if "speed" in arguments.steps:
        speed(arguments.gallery, photos, arguments.repeats)
    if "recall" in arguments.steps:
        recall(arguments.gallery, photos)


if __name__ == "__main__":
    run_script(main)
