"""Measure how often a search by one crop is right.

Each camera in turn is taken out of a copy of RUN. The rest is linked again, and searched with single crops from that
camera. Those are the files in --crops that SCENE was staged from, or else the run's own crops. For "absent", the
person is taken out too, or is someone in --crops who was never staged.
"""

import random
import shutil
import tempfile
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.arguments import new_parser, run_script
from benchmarks.market_crops import read_crops
from benchmarks.scenes import true_person
from benchmarks.tables import print_table
from reid_pipeline.core.records import USABLE_WEIGHT, Pixels
from reid_pipeline.gallery.handover import hand_over
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.relinking import link_gallery
from reid_pipeline.gallery.store import DATABASE, open_store
from reid_pipeline.gallery.tracklet_steps import delete_tracklets
from reid_pipeline.scoring.labels import read_labels
from reid_pipeline.search.moments import best_crop
from reid_pipeline.search.photos import read_photo
from reid_pipeline.search.searcher import LIKELY, Hit, Searcher

QUERIES_PER_CAMERA = 60
BANDS = (0, 0.1, LIKELY, 0.9, 1.01)


def label_tracklets(run: Path, truth: Path) -> list[tuple[int, str, int | None, float]]:
    """Each tracklet's id, camera, true person and weight."""
    with open_store(run) as store:
        seen = read_observations(store)
    labels, labelled = read_labels(truth, seen.cameras), []
    for row, key in enumerate(seen.ids.tolist()):
        camera = seen.cameras[seen.camera[row]]
        labelled.append((key, camera, true_person(seen.steps_of(row), labels[camera], 0), seen.weight[row]))
    return labelled


def without(run: Path, tracklets: Collection[int], scratch: Path) -> Searcher:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    shutil.copy(run / DATABASE, folder)
    with open_store(folder, write=True) as store:
        hand_over(store, dict.fromkeys(tracklets, ()))
        delete_tracklets(store, tracklets)
        link_gallery(store, afresh=True)
    return Searcher(folder)


def trials(run: Path, truth: Path, crops: Path | None, scratch: Path) -> Iterator[tuple[Searcher, Pixels, set[int]]]:
    """A gallery, a crop, and the tracklets that would be right: none if the person is absent."""
    labelled, rng = label_tracklets(run, truth), random.Random(0)
    photos = read_crops(crops) if crops else {}

    def some(items: list) -> list:
        return rng.sample(items, min(len(items), QUERIES_PER_CAMERA))

    for camera in sorted({each for _, each, _, _ in labelled}):
        left_out = {key for key, each, _, _ in labelled if each == camera}
        searcher, theirs = without(run, left_out, scratch), dict[int | None, set[int]]()
        for key, _, person, _ in labelled:
            if person is not None and key not in left_out:
                theirs.setdefault(person, set()).add(key)
        if photos:
            number = int(camera.removeprefix("c"))
            files = [(person, own[number][-1]) for person, own in photos.items() if number in own]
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
    print_table(["", "searches", "of"], ([name, sum(each), len(each)] for name, each in shares.items()))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("scene", type=Path, metavar="SCENE")
    parser.add_argument("--crops", type=Path, help="as for benchmarks.stage_network")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        accuracy(arguments.run, arguments.scene, arguments.crops, Path(scratch))


if __name__ == "__main__":
    run_script(main)
