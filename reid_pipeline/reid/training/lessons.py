"""What teachers say of each training picture. It is worked out once and stored, so that epochs need no teacher."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from rich.console import Console
from rich.progress import Progress

from reid_pipeline.core.geometry import unit
from reid_pipeline.core.records import Floats
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.reid.evaluation.embedding import embed_crops
from reid_pipeline.runtime.weights import appearing_whole

PICTURES_PER_FILE = 2048
PICTURES_TO_KNOW_A_CAMERA = 50
PERSON_SHARE = 0.4
"""How far each picture's target is moved to the mean of its person, which shows more than one view can."""


def teacher_outputs(teacher: str, samples: Sequence[Sample], folder: Path, device: str, console: Console) -> Floats:
    """Unit vectors (N, D). They are kept in `folder` as they are made, so that a stopped run loses little."""
    embedder = Embedder(teacher, device)
    folder.mkdir(parents=True, exist_ok=True)
    parts = []
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        for start in progress.track(range(0, len(samples), PICTURES_PER_FILE), description=embedder.record.name):
            some = samples[start : start + PICTURES_PER_FILE]
            shown = [
                embedder.record.fingerprint,
                *((each.site, each.person, each.camera, _name(each)) for each in some),
            ]
            path = folder / f"{hashlib.sha256(repr(shown).encode()).hexdigest()[:24]}.npy"
            with FileLock(path.with_suffix(".lock")):  # Under torchrun, every process asks for the same files.
                if not path.exists():
                    outputs = unit(embed_crops(embedder, [each.crops[0] for each in some], infrared=False))
                    with appearing_whole(path) as draft:
                        np.save(draft, outputs.astype(np.float16))
            parts.append(np.load(path))
    return np.concatenate(parts).astype(np.float32)


def _name(sample: Sample) -> str:
    return sample.crops[0].name if isinstance(sample.crops[0], Path) else ""


def joined_targets(outputs: Sequence[Floats], samples: Sequence[Sample], width: int) -> Floats:
    """Unit vectors (N, width) in which every teacher counts alike, and a camera's own look counts for nothing."""
    sites, cameras, people = (
        np.unique([(each.site, getattr(each, name)) for each in samples], axis=0, return_inverse=True)[1]
        for name in ("site", "camera", "person")
    )
    centred = [each - _means(each, sites) for each in outputs]
    joined = unit(np.hstack([unit(each - _means(each, cameras, PICTURES_TO_KNOW_A_CAMERA)) for each in centred]))
    joined += PERSON_SHARE * (_means(joined, people) - joined)
    strongest = np.linalg.eigh(joined.T @ joined).eigenvectors[:, ::-1][:, :width]
    return unit(np.pad(joined @ strongest, ((0, 0), (0, width - strongest.shape[1]))))


def _means(vectors: Floats, groups: np.ndarray, doubt: int = 0) -> Floats:
    """For each row, the mean of its group, shrunk as if the group had `doubt` further rows of zeros."""
    sums = np.zeros((groups.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, groups, vectors)
    return (sums / (np.bincount(groups)[:, None] + doubt).astype(np.float32))[groups]
