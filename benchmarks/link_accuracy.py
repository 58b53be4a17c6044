#!/usr/bin/env python3
"""Measure the linker on labelled scenes: its scores, how far its probabilities can be trusted, and what each cue adds.

A scene is a folder of <camera>.mp4 with <camera>.gt.txt. Its run is kept in RUNS, so only the first call reads video.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import reid_pipeline
from reid_pipeline.core.geometry import ious
from reid_pipeline.gallery.relinking import link_gallery
from reid_pipeline.gallery.results import Results, Sighting, read_results
from reid_pipeline.gallery.store import open_store
from reid_pipeline.linking.linker import CUES
from reid_pipeline.reports.tables import mot_tables
from reid_pipeline.scoring.labels import read_labels
from reid_pipeline.scoring.metrics import score_tracks

LEAST_IOU = 0.3
BANDS = (0.05, 0.2, 0.5, 0.9, 0.99, 1.0)


def true_person(sighting: Sighting, labels: np.ndarray) -> float | None:
    """The label that most of the sighting's boxes lie on."""
    votes: Counter[float] = Counter()
    for step in sighting.steps:
        rows = labels[labels[:, 0] == step["frame"]]
        overlaps = ious(step["box"][None], np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]))[0]
        if overlaps.max(initial=0) >= LEAST_IOU:
            votes[rows[overlaps.argmax(), 1]] += 1
    return votes.most_common(1)[0][0] if votes.total() > len(sighting.steps) / 2 else None


def judged_links(results: Results, truth: dict[str, np.ndarray]) -> list[tuple[float, bool]]:
    """The probability of each link across cameras between labelled people, and whether it is right."""
    judged = []
    for link in results.links:
        if link.first.camera != link.second.camera:
            first, second = (true_person(each, truth[each.camera]) for each in (link.first, link.second))
            if first is not None and second is not None:
                judged.append((link.score, first == second))
    return judged


def table(headings: list[str], rows: list[list[object]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join('-' if cell is None else str(cell) for cell in row)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path, metavar="RUNS")
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--detector")
    parser.add_argument("--embedder")
    arguments = parser.parse_args()
    scores, ablations, links = [], [], []
    for scene in arguments.scenes:
        run = arguments.runs / scene.name
        if not run.exists():
            reid_pipeline.run(scene, out=run, detector=arguments.detector, embedder=arguments.embedder)
        ablations.append([scene.name])
        with open_store(run, write=True) as store:
            for without in [*([cue] for cue in CUES), []]:
                link_gallery(store, without)
                results = read_results(store)
                truth = read_labels(scene, results.cameras)
                score = score_tracks(truth, mot_tables(results), LEAST_IOU)
                ablations[-1].append(score.idf1)
                store.db.rollback()
        ablations[-1][1:] = [f"{idf1 - score.idf1:+.1f}" for idf1 in ablations[-1][1:-1]]
        judged = judged_links(results, truth)
        sure = [right for probability, right in judged if probability >= 0.9]
        scores.append([scene.name, *vars(score).values(), f"{sum(sure)} of {len(sure)}"])
        links += judged
    table(["scene", *vars(score), "confident links right"], scores)
    table(["IDF1 without", *CUES], ablations)
    probability, right = np.array(links).T
    band = np.digitize(probability, BANDS) - 1
    rows = [
        [f"{BANDS[n]} to {BANDS[n + 1]}", (band == n).sum(), f"{right[band == n].mean():.0%}"] for n in np.unique(band)
    ]
    table(["probability", "links", "right"], rows)


if __name__ == "__main__":
    main()
