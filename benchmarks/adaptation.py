#!/usr/bin/env python3
"""Measure what `adapt` gains or costs, on labelled scenes: folders of <camera>.mp4 with <camera>.gt.txt.

halves SCENE         adapt on the first half; cross-camera mAP and IDF1 on the second
tinted SCENE OTHER   adapt on SCENE with its cameras tinted; IDF1 on OTHER, which has other people, tinted alike
same SCENE...        adapt on each scene; IDF1 on it, before and after

Footage, runs and weights are kept in --work, and what is there is used again.
"""

import argparse
import time
from pathlib import Path

import reid_pipeline
from benchmarks.harder_scenes import View, tinted, write
from benchmarks.scene_retrieval import scene_trials
from reid_pipeline.learning.adaptation.run import Declined
from reid_pipeline.reid.evaluation.scoring import score_embedder


class Study:
    def __init__(self, work: Path, detector: str | None, minutes: float) -> None:
        self._work, self._detector, self._minutes = work, detector, minutes

    def halves(self, scene: Path) -> None:
        first, second = (
            self._made(f"{scene.name}-{name}", [View(video, part=part) for video in sorted(scene.glob("*.mp4"))])
            for name, part in (("first", (0, 0.5)), ("second", (0.5, 1)))
        )
        for weights in (None, *self._adapted(first)):
            embedder = reid_pipeline.Embedder(weights)
            print(f"mAP {score_embedder(embedder, scene_trials(second, embedder.spec.cameras))['mAP']:.1f}")
            self._score(second, weights)

    def tinted(self, scene: Path, other: Path) -> None:
        if shared := _people(scene) & _people(other):
            raise SystemExit(f"{len(shared)} people are in both scenes")
        learnt, tested = (self._made(f"{each.name}-tinted", tinted(each)) for each in (scene, other))
        self._score(other, None)
        for weights in (None, *self._adapted(learnt)):
            self._score(tested, weights)

    def same(self, *scenes: Path) -> None:
        for scene in scenes:
            for weights in (None, *self._adapted(scene)):
                self._score(scene, weights)

    def _made(self, name: str, views: list[View]) -> Path:
        write(self._work / name, views)
        return self._work / name

    def _run(self, scene: Path, weights: Path | None) -> Path:
        out = self._work / "runs" / f"{scene.name} {weights.stem if weights else 'default'}"
        return reid_pipeline.run(scene, out=out, detector=self._detector, embedder=weights).folder

    def _adapted(self, scene: Path) -> list[Path]:
        """No weights if it declines."""
        if not (weights := self._work / f"adapted-to-{scene.name}.safetensors").exists():
            run, began_s = self._run(scene, None), time.monotonic()
            try:
                print(*reid_pipeline.adapt(run, weights, minutes=self._minutes), sep="\n")
            except Declined as reason:
                print(f"Declined: {reason}")
            print(f"Adapting to {scene.name} took {time.monotonic() - began_s:.0f} s")
        return [weights] if weights.exists() else []

    def _score(self, scene: Path, weights: Path | None) -> None:
        run = self._run(scene, weights)
        print(run.name, vars(reid_pipeline.score(run, scene)), flush=True)


def _people(scene: Path) -> set[str]:
    return {row.split(",")[1] for labels in scene.glob("*.gt.txt") for row in labels.read_text().split()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["halves", "tinted", "same"])
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--detector")
    parser.add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    getattr(Study(arguments.work, arguments.detector, arguments.minutes), arguments.study)(*arguments.scenes)


if __name__ == "__main__":
    main()
