"""Measure what `adapt` gains or costs, on labelled scenes: folders of <camera>.mp4 with <camera>.gt.txt.

halves SCENE         adapt on the first half; cross-camera mAP and IDF1 on the second
tinted SCENE OTHER   adapt on SCENE with its cameras tinted; IDF1 on OTHER, which has other people, tinted alike
same SCENE...        adapt on each scene; IDF1 on it, before and after

Footage, runs and weights are kept in --work, and what is there is used again.
"""

import time
from pathlib import Path

import reid_pipeline
from benchmarks.arguments import new_parser, run_script
from benchmarks.footage import View, scene_of_views, tinted
from benchmarks.scene_retrieval import scene_trials
from benchmarks.scenes import people_in, videos
from reid_pipeline.learning.adaptation.run import Declined
from reid_pipeline.reid.evaluation.scoring import score_embedder


class Study:
    def __init__(self, work: Path, detector: str | None, minutes: float) -> None:
        self._work, self._detector, self._minutes = work, detector, minutes

    def halves(self, scene: Path) -> None:
        first, second = (
            self._made(f"{scene.name}-{name}", [View(video, part=part) for video in videos(scene)])
            for name, part in (("first", (0, 0.5)), ("second", (0.5, 1)))
        )
        for weights in (None, *self._adapted(first)):
            embedder = reid_pipeline.Embedder(weights)
            print(f"mAP {score_embedder(embedder, scene_trials(second, embedder.spec.cameras))['mAP']:.1f}")
            self._score(second, weights)

    def tinted(self, scene: Path, other: Path) -> None:
        if shared := people_in(scene) & people_in(other):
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
        return scene_of_views(self._work / name, views)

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


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("study", choices=["halves", "tinted", "same"])
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--detector")
    parser.add_argument("--minutes", type=float, default=10)
    arguments = parser.parse_args()
    if (expected := {"halves": 1, "tinted": 2}.get(arguments.study)) not in (None, len(arguments.scenes)):
        parser.error(f"{arguments.study} takes {expected} of the scenes, not {len(arguments.scenes)}")
    getattr(Study(arguments.work, arguments.detector, arguments.minutes), arguments.study)(*arguments.scenes)


if __name__ == "__main__":
    run_script(main)
