#!/usr/bin/env python3
"""Measure how often search is right, and how long it takes.

accuracy RUN TRUTH [--crops DIR]: each camera in turn is taken out of a copy of RUN, and the rest is linked again and
searched with single crops from that camera. Those are the Market-1501 files in DIR, or else the run's own crops.
For "absent", the person is taken out too, or is a Market person who was never staged. TRUTH is as for `score`.

speed PHOTO: search a made-up gallery, in a process that stays open and from the command line.
"""

import argparse
import random
import re
import shutil
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

import numpy as np
from benchmark import COMMAND, measure
from benchmark_linking import make_gallery
from sqlalchemy import delete

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.linking.gallery import link_gallery
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.store import DATABASE, among, open_store
from reid_pipeline.geometry import ious
from reid_pipeline.records import USABLE_WEIGHT, Pixels
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.scoring.labels import read_labels
from reid_pipeline.search.index import refresh_index
from reid_pipeline.search.moments import best_crop
from reid_pipeline.search.photos import read_photo
from reid_pipeline.search.searcher import LIKELY, Filters, Hit, Searcher

QUERIES_PER_CAMERA, REPEATS = 60, 5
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


def speed(photo: Path, size: int, run: Path) -> None:
    make_gallery(run, size)
    with open_store(run, write=True) as store:
        store.set_fact("models", store.fact("models") | {"embedder": asdict(Embedder(device="cpu").record)})
        link_gallery(store)
        started = time.perf_counter()
        refresh_index(store)
    print(f"building the index: {time.perf_counter() - started:.1f} s")
    time_searches(photo, run)


def time_searches(photo: Path, run: Path) -> None:
    searcher, crop = Searcher(run), read_photo(photo)
    searches = {
        "open, by photo": lambda: searcher.by_crops([crop]),
        "open, by photo in one camera and hour": lambda: searcher.by_crops([crop], Filters(["c3"], 0, 3600)),
        "open, by person": lambda: searcher.by_person(100),
        "command, by photo": lambda: measure([*COMMAND, "search", run, "--image", photo, "--json"]),
        "command, by person": lambda: measure([*COMMAND, "search", run, "--person", "100", "--json"]),
    }
    for name, search in searches.items():
        seconds = []
        for _ in range(REPEATS + 1):
            started = time.perf_counter()
            search()
            seconds.append(time.perf_counter() - started)
        print(f"{name}: first {seconds[0]:.2f} s, then a median of {statistics.median(seconds[1:]):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    right, quick = commands.add_parser("accuracy"), commands.add_parser("speed")
    for name in ("run", "truth", "--crops"):
        right.add_argument(name, type=Path)
    quick.add_argument("photo", type=Path)
    quick.add_argument("--tracklets", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.command == "accuracy":
            accuracy(arguments.run, arguments.truth, arguments.crops, Path(scratch))
        else:
            speed(arguments.photo, arguments.tracklets, Path(scratch))


if __name__ == "__main__":
    main()
