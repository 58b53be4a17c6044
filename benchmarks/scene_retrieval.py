"""Score an embedder on crops cut from labelled footage, as a measure of how it does on cameras it never saw.

A scene is a folder of <camera>.mp4 and <camera>.gt.txt (MOTChallenge rows whose ids hold across cameras).
With several cameras, each crop queries the crops of each other camera. With one, the first third of each
person's crops and the last third query each other. Boxes that are mostly hidden or out of frame are left out.
"""

import json
from collections import defaultdict
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import av
import numpy as np

import reid_pipeline
from benchmarks.arguments import new_parser, run_script
from benchmarks.scenes import corners, frames_and_rate, labels_of, videos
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


def cut_crops(video: Path, camera: int, correction: Correction | None) -> list[Sample]:
    rows, samples = labels_of(video), []
    spacing = max(round(frames_and_rate(video)[1] / CROPS_PER_SECOND), 1)
    with av.open(video) as container:
        for index, frame in enumerate(container.decode(video=0)):
            if index % spacing:
                continue
            present = rows[rows[:, 0] == index + 1]
            boxes = corners(present).round().clip(0, [frame.width, frame.height] * 2).astype(int)
            pixels = np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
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
    views = [cut_crops(video, camera, corrections.get(video.stem)) for camera, video in enumerate(videos(scene))]
    return [Trial(*pair) for pair in permutations(views if len(views) > 1 else early_and_late(views[0]), 2)]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("scenes", nargs="+", type=Path)
    parser.add_argument("--embedder")
    parser.add_argument("--precision", default="auto")
    arguments = parser.parse_args()
    embedder = reid_pipeline.Embedder(arguments.embedder, precision=arguments.precision)
    for scene in arguments.scenes:
        trials = scene_trials(scene, embedder.spec.cameras)
        scores = {name: round(value, 1) for name, value in score_embedder(embedder, trials).items()}
        print(json.dumps({"scene": scene.name, "queries": sum(len(trial.queries) for trial in trials), **scores}))


if __name__ == "__main__":
    run_script(main)
