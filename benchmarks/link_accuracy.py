"""Measure the linker on labelled scenes: its scores, how far its probabilities can be trusted, and what each cue adds.

Each scene's run is kept in RUNS, so only the first call reads video. Use a new RUNS for other weights.
"""

from collections.abc import Iterator
from dataclasses import astuple
from itertools import pairwise
from pathlib import Path

import numpy as np

import reid_pipeline
from benchmarks.arguments import add_models, new_parser, run_script
from benchmarks.run_copies import open_copy
from benchmarks.scenes import LEAST_IOU, SCORE_HEADINGS, true_person
from benchmarks.tables import print_table
from reid_pipeline.gallery.relinking import link_gallery
from reid_pipeline.gallery.results import Results, read_results
from reid_pipeline.gallery.store import open_store
from reid_pipeline.linking.linker import CUES
from reid_pipeline.reports.tables import mot_tables
from reid_pipeline.scoring.labels import read_labels
from reid_pipeline.scoring.metrics import score_tracks

CONFIDENT = 0.9
BANDS = (0.05, 0.2, 0.5, CONFIDENT, 0.99, 1.0)


def judged_links(results: Results, truth: dict[str, np.ndarray]) -> list[tuple[float, bool]]:
    """The probability of each link across cameras between labelled people, and whether it is right."""
    judged = []
    for link in results.links:
        if link.first.camera != link.second.camera:
            first, second = (true_person(each.steps, truth[each.camera]) for each in (link.first, link.second))
            if first is not None and second is not None:
                judged.append((link.score, first == second))
    return judged


def without_each_cue(run: Path, truth: dict[str, np.ndarray]) -> Iterator[float]:
    """IDF1 after linking without each of the cues in turn. The run stays as it was."""
    for cue in CUES:
        with open_copy(run) as store:
            link_gallery(store, [cue])
            yield score_tracks(truth, mot_tables(read_results(store)), LEAST_IOU).idf1


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("runs", type=Path, metavar="RUNS")
    parser.add_argument("scenes", type=Path, nargs="+", metavar="SCENE")
    add_models(parser)
    parser.add_argument("--cues", action="store_true", help="also link without each cue in turn")
    arguments = parser.parse_args()
    scores, changes, links = [], [], []
    for scene in arguments.scenes:
        if (run := arguments.runs / scene.name).exists():
            with open_store(run, write=True) as store:
                link_gallery(store, afresh=True)
                results = read_results(store)
        else:
            results = reid_pipeline.run(
                scene, out=run, detector=arguments.detector, embedder=arguments.embedder
            ).results
        truth, score = read_labels(scene, results.cameras), reid_pipeline.score(run, scene)
        judged = judged_links(results, truth)
        sure = [right for probability, right in judged if probability >= CONFIDENT]
        scores.append([scene.name, *astuple(score), f"{sum(sure)} of {len(sure)}"])
        links += judged
        if arguments.cues:
            changes.append([scene.name, *(f"{idf1 - score.idf1:+.1f}" for idf1 in without_each_cue(run, truth))])
    print_table(["scene", *SCORE_HEADINGS, "confident links right"], scores)
    if changes:
        print_table(["IDF1 without", *CUES], changes)
    bands = {
        f"{low} to {high}": [right for probability, right in links if low <= probability < high]
        for low, high in pairwise(BANDS)
    }
    print_table(["probability", "links", "right"], ([name, len(each), sum(each)] for name, each in bands.items()))


if __name__ == "__main__":
    run_script(main)
