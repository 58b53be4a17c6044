"""Score an embedder on crops cut from labelled footage, as a measure of how it does on cameras it never saw.

    python scripts/scene_retrieval.py SCENE... [--embedder W] [--precision fp32]

A scene is a folder of <camera>.mp4 and <camera>.gt.txt (MOTChallenge rows whose ids hold across cameras).
With several cameras, each crop queries the crops of each other camera. With one, the first third of each
person's crops and the last third query each other. Boxes that are mostly hidden or out of frame are left out.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

from reid_pipeline.reid.colour import Correction
from reid_pipeline.reid.datasets.samples import Sample, Trial
from reid_pipeline.reid.evaluation.scoring import score_embedder

CROPS_PER_SECOND = 2.5
MAX_HIDDEN_SHARE = 0.3
MIN_HEIGHT_PX = 32
MIN_ASPECT = 0.2


def hidden_share(box: np.ndarray, boxes: np.ndarray) -> float:
    """The most that any one box with lower feet, and so nearer the camera, covers of this one."""
    nearer = boxes[boxes[:, 3] > box[3]]
    sides = (np.minimum(nearer[:, 2:], box[2:]) - np.maximum(nearer[:, :2], box[:2])).clip(0)
    return sides.prod(1).max(initial=0) / (box[2:] - box[:2]).prod()


def cut_crops(labels: Path, camera: int, correction: Correction | None) -> list[Sample]:
    import av

    rows = np.loadtxt(labels, delimiter=",", ndmin=2)
    samples = []
    with av.open(labels.with_name(labels.name.replace(".gt.txt", ".mp4"))) as video:
        spacing = max(round(video.streams.video[0].average_rate / CROPS_PER_SECOND), 1)
        for index, frame in enumerate(video.decode(video=0)):
            if index % spacing:
                continue
            present = rows[rows[:, 0] == index + 1]
            corners = np.hstack((present[:, 2:4], present[:, 2:4] + present[:, 4:6]))
            boxes = corners.round().clip(0, [frame.width, frame.height] * 2).astype(int)
            pixels = frame.to_ndarray(format="rgb24")
            for person, box in zip(present[:, 1], boxes, strict=True):
                crop = pixels[box[1] : box[3], box[0] : box[2]].copy()
                height, width = crop.shape[:2]
                usable = height >= MIN_HEIGHT_PX and width >= MIN_ASPECT * height
                if usable and hidden_share(box, boxes) <= MAX_HIDDEN_SHARE:
                    crop = correction.apply(crop) if correction else crop
                    samples.append(Sample((crop.copy,), int(person), camera))
    return samples


def early_and_late(samples: list[Sample]) -> list[list[Sample]]:
    by_person = defaultdict(list)
    for sample in samples:
        by_person[sample.person].append(sample)
    tracks = [track for track in by_person.values() if len(track) >= 3]
    early = [replace(sample, camera=0) for track in tracks for sample in track[: len(track) // 3]]
    late = [replace(sample, camera=1) for track in tracks for sample in track[-(len(track) // 3) :]]
    return [early, late]


def scene_trials(scene: Path, corrections: dict[str, Correction]) -> list[Trial]:
    views = [
        cut_crops(labels, camera, corrections.get(labels.name.removesuffix(".gt.txt")))
        for camera, labels in enumerate(sorted(scene.glob("*.gt.txt")))
    ]
    if not views:
        raise SystemExit(f"{scene} has no <camera>.gt.txt")
    return [Trial(*pair) for pair in permutations(views if len(views) > 1 else early_and_late(views[0]), 2)]


def main() -> None:
    from reid_pipeline.reid.embedder import Embedder

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--embedder")
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    embedder = Embedder(arguments.embedder, precision=arguments.precision)
    for scene in arguments.scenes:
        trials = scene_trials(scene, embedder.spec.cameras)
        scores = {name: round(value, 1) for name, value in score_embedder(embedder, trials).items()}
        print(json.dumps({"scene": scene.name, "queries": sum(len(trial.queries) for trial in trials), **scores}))


if __name__ == "__main__":
    main()
