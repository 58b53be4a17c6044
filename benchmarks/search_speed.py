#!/usr/bin/env python3
"""Measure how often search is right, and how long it takes.

accuracy RUN TRUTH [--crops DIR]: each camera in turn is taken out of a copy of RUN, and the rest is linked again and
searched with single crops from that camera. Those are the Market-1501 files in DIR, or else the run's own crops.
For "absent", the person is taken out too, or is a Market person who was never staged. TRUTH is as for `score`.

The rest take a GALLERY from large_gallery.py, and PHOTOS is a folder of 100 or more JPEG crops.
build GALLERY: delete its index and make it again.
speed GALLERY PHOTOS: time searches in a process that stays open, and from the command line.
recall GALLERY PHOTOS: compare searches with ones that read every vector and count every person.
"""

import argparse
import random
import re
import resource
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sqlalchemy import delete, func, select

from benchmarks.large_gallery import START
from benchmarks.speed import COMMAND, measure
from reid_pipeline.core.geometry import ious
from reid_pipeline.core.records import USABLE_WEIGHT, Floats, Ints, Pixels
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.index_files import FOLDER, delete_index
from reid_pipeline.gallery.observations import read_observations, read_views
from reid_pipeline.gallery.relinking import link_gallery
from reid_pipeline.gallery.rulings import people_of
from reid_pipeline.gallery.store import DATABASE, among, open_store
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.scoring.labels import read_labels
from reid_pipeline.search.index import Index, refresh_index
from reid_pipeline.search.models import embed_person
from reid_pipeline.search.moments import best_crop
from reid_pipeline.search.photos import read_photo
from reid_pipeline.search.searcher import LIKELY, Filters, Hit, Searcher

QUERIES_PER_CAMERA, QUERIES, REPEATS = 60, 100, 5
BANDS = (0, 0.1, LIKELY, 0.9, 1.01)


def label_tracklets(run: Path, truth: Path) -> list[tuple[int, str, int | None, float]]:
    """Each tracklet's id, camera, true person and weight."""
    with open_store(run) as store:
        seen = read_observations(store)
    labels, labelled = read_labels(truth, seen.cameras), []
    for row, key in enumerate(seen.ids.tolist()):
        camera, votes = seen.cameras[seen.camera[row]], Counter[int]()
        for step in seen.steps_of(row):
            here = labels[camera][labels[camera][:, 0] == step["frame"]]
            overlaps = ious(step["box"][None], np.c_[here[:, 2:4], here[:, 2:4] + here[:, 4:]])[0]
            if overlaps.max(initial=0) >= 0.3:
                votes[int(here[overlaps.argmax(), 1])] += 1
        labelled.append((key, camera, max(votes, key=votes.__getitem__, default=None), seen.weight[row]))
    return labelled


def without(run: Path, tracklets: Collection[int], scratch: Path) -> Searcher:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    shutil.copy(run / DATABASE, folder)
    with open_store(folder, write=True) as store:
        store.db.execute(delete(schema.tracklets).where(among(schema.tracklets.c.id, tracklets)))
        link_gallery(store)
    return Searcher(folder)


def market_crops(folder: Path, camera: str) -> list[tuple[int, Path]]:
    """One for each person."""
    named = ((re.match(rf"(\d+)_{camera}s", path.name), path) for path in sorted(folder.iterdir()))
    return list({int(found[1]): path for found, path in named if found and int(found[1])}.items())


def trials(run: Path, truth: Path, crops: Path | None, scratch: Path) -> Iterator[tuple[Searcher, Pixels, set[int]]]:
    """A gallery, a crop, and the tracklets that would be right: none if the person is absent."""
    labelled, rng = label_tracklets(run, truth), random.Random(0)

    def some(items: list) -> list:
        return rng.sample(items, min(len(items), QUERIES_PER_CAMERA))

    for camera in sorted({each for _, each, _, _ in labelled}):
        left_out = {key for key, each, _, _ in labelled if each == camera}
        searcher, theirs = without(run, left_out, scratch), dict[int | None, set[int]]()
        for key, _, person, _ in labelled:
            if person is not None and key not in left_out:
                theirs.setdefault(person, set()).add(key)
        if crops:
            files = market_crops(crops, camera)
            for present in (True, False):
                for person, path in some([each for each in files if (each[0] in theirs) == present]):
                    yield searcher, read_photo(path), theirs.get(person, set())
            continue
        usable = [(key, who) for key, _, who, w in labelled if key in left_out and who in theirs and w >= USABLE_WEIGHT]
        lacking: dict[int | None, Searcher] = {}
        for key, person in some(usable):
            with open_store(run) as store:
                crop = best_crop(store, key)
            if person not in lacking:
                lacking[person] = without(run, left_out | theirs[person], scratch)
            yield searcher, crop, theirs[person]
            yield lacking[person], crop, set()


def accuracy(run: Path, truth: Path, crops: Path | None, scratch: Path) -> None:
    firsts: list[tuple[bool, Hit, bool]] = []
    for searcher, crop, right in trials(run, truth, crops, scratch):
        hit = searcher.by_crops([crop])[0]
        firsts.append((bool(right), hit, hit.tracklet in right))
    shares = {
        "present: right person first": [right for present, _, right in firsts if present],
        "present: first and likely": [right and hit.score >= LIKELY for present, hit, right in firsts if present],
        "absent: no likely match": [hit.score < LIKELY for present, hit, _ in firsts if not present],
    }
    for low, high in pairwise(BANDS):
        shares[f"right, of first hits from {low}"] = [right for _, hit, right in firsts if low <= hit.score < high]
    for name, outcomes in shares.items():
        print(f"{name}: {sum(outcomes)} of {len(outcomes)}")


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def build(run: Path) -> None:
    delete_index(run)
    with open_store(run, write=True) as store:
        started = time.perf_counter()
        refresh_index(store)
        print(f"{time.perf_counter() - started:.1f} s, {time.process_time():.1f} s of processor, {peak_mb():.0f} MB")
        count = store.db.scalar(select(func.count()).select_from(schema.tracklets))
    sizes = (run / DATABASE).stat().st_size, sum(path.stat().st_size for path in (run / FOLDER).iterdir())
    print(f"bytes a tracklet: {sizes[0] / count:.0f} in the store, {sizes[1] / count:.0f} in the index")


def searches(searcher: Searcher, run: Path, photos: list[Path]) -> dict[str, list[Callable[[], list[Hit]]]]:
    """Of each kind, searches that all differ. Nobody in the gallery is in the photos: the hardest case for recall."""
    rng, embedder, table = np.random.default_rng(0), Embedder(device="cpu"), schema.embeddings
    strangers = [embedder.embed([read_photo(path)], False) for path in rng.choice(photos, QUERIES, replace=False)]
    with open_store(run) as store:
        ids = rng.choice(store.db.scalar(select(func.max(table.c.tracklet))), QUERIES, replace=False) + 1
        people = [each for each in people_of(store, ids).values() if each]
        known = [views[:1] for views in read_views(store, ids)]
    hour = START + timedelta(hours=1), START + timedelta(hours=2)
    places = {
        "in one camera": Filters(["c3"]),
        "in one camera and hour": Filters(["c3"], *hour),
        "in all cameras, after a time": Filters(since=hour[0]),
    }
    return {
        "person": [partial(searcher.by_person, each) for each in people],
        "embedding of someone there": [partial(searcher.by_embeddings, each) for each in known],
        "embedding of a stranger": [partial(searcher.by_embeddings, each) for each in strangers],
    } | {
        f"stranger {name}": [partial(searcher.by_embeddings, each, False, filters) for each in strangers]
        for name, filters in places.items()
    }


def seconds(search: Callable[[], object]) -> float:
    started = time.perf_counter()
    search()
    return time.perf_counter() - started


def speed(run: Path, photos: list[Path]) -> None:
    # First, since a child's peak memory starts from its parent's.
    for option in (["--person", "100"], ["--image", photos[0]]):
        taken = [measure([*COMMAND, "search", run, *option, "--json"]) for _ in range(REPEATS)]
        print(f"command, {option[0]}: {np.median(taken, 0)[0]:.2f} s, {np.max(taken, 0)[1]:.0f} MB")
    searcher = Searcher(run)
    kinds = searches(searcher, run, photos)
    kinds["crop, with the network"] = [partial(searcher.by_crops, [read_photo(path)]) for path in photos[:QUERIES]]
    embed = partial(embed_person, Embedder(device="cpu"))
    kinds["the network alone"] = [partial(embed, [read_photo(path)]) for path in photos[:QUERIES]]
    print(f"first search, which opens the index: {seconds(partial(searcher.by_person, 100)):.2f} s")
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
        print(f"{name}: {len(errors)} of {sum(map(len, exact))} best ten, scores off by {max(errors):.5f} at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    names = {"accuracy": ["truth", "--crops"], "build": [], "speed": ["photos"], "recall": ["photos"]}
    for command, more in names.items():
        options = commands.add_parser(command)
        for name in ("run", *more):
            options.add_argument(name, type=Path)
    arguments = parser.parse_args()
    if arguments.command == "accuracy":
        with tempfile.TemporaryDirectory() as scratch:
            accuracy(arguments.run, arguments.truth, arguments.crops, Path(scratch))
    elif arguments.command == "build":
        build(arguments.run)
    else:
        {"speed": speed, "recall": recall}[arguments.command](arguments.run, sorted(arguments.photos.glob("*.jpg")))


if __name__ == "__main__":
    main()
