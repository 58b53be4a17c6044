"""Embed a data set's images and tracklets the way their protocols prescribe."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from reid_pipeline.core.geometry import unit
from reid_pipeline.core.records import Floats, Pixels
from reid_pipeline.reid.clips import dense_clips
from reid_pipeline.reid.datasets.samples import CropSource, Sample, read_crop
from reid_pipeline.reid.spec import ModelSpec

Sampling = Literal["dense", "single"]
_CROPS_AT_ONCE = 256
_PAPER_CLIP_LENGTH = 4


class CropEmbedder(Protocol):
    @property
    def spec(self) -> ModelSpec: ...

    def embed(self, crops: Sequence[Pixels], infrared: bool = False) -> Floats: ...


@runtime_checkable
class ClipEmbedder(Protocol):
    def embed_clip(self, frames: Sequence[Pixels], infrared: bool) -> Floats: ...


def embed_crops(
    embedder: CropEmbedder,
    crops: Sequence[CropSource],
    infrared: bool,
    on_done: Callable[[int], None] = lambda count: None,
) -> Floats:
    """BNNeck outputs (N, D). Only a few images are decoded at a time."""
    chunks = []
    for start in range(0, len(crops), _CROPS_AT_ONCE):
        chunks.append(embedder.embed([read_crop(crop) for crop in crops[start : start + _CROPS_AT_ONCE]], infrared))
        on_done(len(chunks[-1]))
    return np.concatenate(chunks)


def embed_samples(
    embedder: CropEmbedder, samples: Sequence[Sample], sampling: Sampling, on_done: Callable[[int], None]
) -> dict[Sample, Floats]:
    """A unit vector for each image, and for each tracklet the mean of its clips' unit vectors."""
    embeddings: dict[Sample, Floats] = {}
    for infrared in (False, True):
        if images := [each for each in samples if len(each.crops) == 1 and each.infrared == infrared]:
            vectors = embed_crops(embedder, [image.crops[0] for image in images], infrared, on_done)
            embeddings.update(zip(images, unit(vectors), strict=True))
    for tracklet in samples:
        if len(tracklet.crops) > 1:
            embeddings[tracklet] = _embed_tracklet(embedder, tracklet, sampling)
            on_done(1)
    return embeddings


def _embed_tracklet(embedder: CropEmbedder, tracklet: Sample, sampling: Sampling) -> Floats:
    length = embedder.spec.clip_length if embedder.spec.clip_length > 1 else _PAPER_CLIP_LENGTH
    clips = dense_clips(len(tracklet.crops), length)[: None if sampling == "dense" else 1]
    if isinstance(embedder, ClipEmbedder):
        pixels = ([read_crop(tracklet.crops[frame]) for frame in clip] for clip in clips)
        return unit(np.stack([embedder.embed_clip(clip, tracklet.infrared) for clip in pixels])).mean(0)
    frames, places = np.unique(clips, return_inverse=True)
    per_frame = embed_crops(embedder, [tracklet.crops[frame] for frame in frames], tracklet.infrared)
    # The BNNeck is affine, so the mean of its outputs is its output for the mean.
    return unit(per_frame[places.reshape(clips.shape)].mean(1)).mean(0)
