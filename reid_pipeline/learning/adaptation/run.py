"""Adapt in three stages, and keep each only if held-out tracklets show a gain."""

import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rich.progress import Progress

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.pairs import best_of_each
from reid_pipeline.core.records import Floats, Pixels
from reid_pipeline.gallery import audit
from reid_pipeline.gallery.without_expired import read_run
from reid_pipeline.gallery.written_files import noted_as_draft
from reid_pipeline.learning.adaptation.check import Candidate, Comparison, compare, hold_out, linked_cameras
from reid_pipeline.learning.adaptation.damping import fit_damping, fold_damping
from reid_pipeline.learning.adaptation.site_sample import SiteSample
from reid_pipeline.learning.adaptation.tuning import tune
from reid_pipeline.pipeline.progress import progress_display
from reid_pipeline.pipeline.reembed import follow_bundled_weights
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.checkpoints import load_model, save_model
from reid_pipeline.reid.colour import Correction, correct_colours, fit_corrections
from reid_pipeline.reid.embedder import Embedder
from reid_pipeline.reid.foreign import is_foreign
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.outputs import new_file
from reid_pipeline.reid.slimming import slim
from reid_pipeline.reports.current import keep_to_retention

LEAST_MINUTES, MOST_MINUTES = 1, 24 * 60
CROPS_PER_MINUTE, MOST_CROPS = 400, 20_000
LEAST_PEOPLE = 4
LEAST_GAIN = 0.5
"""In points of mAP."""
READING_SHARE = 0.2
CONVERSION_S = 20.0
CROPS_AT_ONCE = 256


@dataclass(frozen=True)
class Stage:
    name: str
    detail: str
    comparison: Comparison
    cameras_gained: int = 0
    """Cameras that had no link before. The comparison knows nobody in them, so it cannot show that gain."""

    @property
    def kept(self) -> bool:
        return self.comparison.after >= self.comparison.before + (-LEAST_GAIN if self.cameras_gained else LEAST_GAIN)

    def __str__(self) -> str:
        found = self.comparison
        gained = f"Cameras linked for the first time: {self.cameras_gained}. " if self.cameras_gained else ""
        return (
            f"{self.name} ({self.detail}): mAP {found.before:.1f} to {found.after:.1f} on {found.queries} held-out "
            f"crops, {'across' if found.across_cameras else 'within'} cameras. {gained}"
            f"{'Kept' if self.kept else 'Dropped'}."
        )


class Declined(ReidError):
    """Adapting did not help, or there was too little to tell. Nothing was written."""


def adapt(
    run: str | Path,
    to: str | Path,
    *,
    minutes: float = 10,
    embedder: str | Path | None = None,
    device: str = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> list[Stage]:
    """Write weights adapted to a run's site, or raise `Declined`. `embedder` says where the run's weights are now."""
    if not LEAST_MINUTES <= minutes <= MOST_MINUTES:
        raise ReidError(f"minutes should be from {LEAST_MINUTES} to {MOST_MINUTES}, not {minutes:g}")
    until_s, folder = time.monotonic() + 60 * minutes, Path(run).expanduser()
    keep_to_retention(folder)
    with new_file(Path(to).expanduser(), (".safetensors",), overwrite) as draft, noted_as_draft(folder, draft):
        follow_bundled_weights(folder, embedder, device, progress)
        with read_run(folder) as store:
            sample = SiteSample.read(
                store, min(round(CROPS_PER_MINUTE * minutes), MOST_CROPS), until_s - 60 * minutes * (1 - READING_SHARE)
            )
            weights = resolve_embedder(embedder or store.site.analysis.embedder)
            own = store.fact("models")["embedder"]
        if Path(to).expanduser().resolve() == weights.resolve():
            raise ReidError(f"{to} holds the run's own weights, which it needs until it is moved: choose another name")
        loaded = Embedder(weights, device)
        if loaded.record.fingerprint != own["fingerprint"]:
            raise ReidError(f"{weights.name} did not make this run: name its {own['name']} with --embedder")
        spec = loaded.spec
        if is_foreign(weights) or spec.architecture != "agw" or spec.two_stream or spec.clip_length > 1:
            raise ReidError(
                f"{weights.name} cannot be adapted: that takes an AGW image model's own weights, with one stem"
            )
        with progress_display(progress) as bars:
            stages = _Adapter(folder, sample, loaded, device, bars).adapt(weights, draft, until_s)
        audit.record(folder, "adapt", to=str(Path(to).expanduser().absolute()), crops=len(sample.crops))
    return stages


class _Adapter:
    def __init__(self, folder: Path, sample: SiteSample, embedder: Embedder, device: str, bars: Progress) -> None:
        self._folder, self._sample, self._device, self._bars = folder, sample, device, bars
        self._pixels = [crop.pixels for crop in sample.crops]
        self._embedder = embedder
        self._best = self._candidate(self._embed(embedder, self._corrected(embedder.spec.cameras)))
        self._held_out = hold_out(sample, self._best.labels)
        self._stages: list[Stage] = []

    def adapt(self, weights: Path, draft: Path, until_s: float) -> list[Stage]:
        sample, embedder, used = self._sample, self._embedder, self._sample.clear & ~self._held_out
        if (people := len(set(self._best.labels.person[sample.row[used]]))) < LEAST_PEOPLE:
            raise Declined(f"adapting needs {LEAST_PEOPLE} clearly seen people to learn from, and the run has {people}")
        self._compare(self._best)
        corrections, pixels = embedder.spec.cameras, self._corrected(embedder.spec.cameras)
        if found := self._fit_corrections():
            corrected = self._corrected(found)
            if self._try("Camera colours", f"{len(found)} corrected", self._embed(embedder, corrected), learnt=False):
                corrections, pixels = found, corrected

        model = slim(load_model(weights))
        assert isinstance(model, AGW)
        model.spec = model.spec.model_copy(update={"cameras": corrections})
        until_s -= CONVERSION_S + 1.5 * len(pixels) * _seconds_per_crop(embedder, pixels)
        advance = partial(self._bars.update, self._bars.add_task("Fine-tuning", total=1))
        tuned, shown = tune(
            deepcopy(model), sample, pixels, self._best, used, until_s, self._device, lambda x: advance(completed=x)
        )
        save_model(tuned, draft)
        if self._try("Fine-tuning", f"{shown:,} crops shown", self._embed(Embedder(draft, self._device), pixels)):
            model.load_state_dict(tuned.state_dict())

        damping = fit_damping(sample, embeddings := self._best.embeddings, used)
        if self._try("Pose damping", f"{used.sum():,} crops", embeddings @ damping):
            fold_damping(model, fit_damping(sample, embeddings, sample.clear))  # Now from all of them.
        save_model(model, draft)
        if not any(stage.kept for stage in self._stages):
            found_text = " ".join(map(str, self._stages))
            raise Declined(f"adapting gained nothing, so keep the weights that the run has. {found_text}")
        return self._stages

    def _fit_corrections(self) -> dict[str, Correction]:
        sample, cameras = self._sample, dict[str, list[Pixels]]()
        quality = np.array([crop.quality for crop in sample.crops])
        for crop in best_of_each(sample.seen.track[sample.row], quality):
            if sample.clear[crop]:
                cameras.setdefault(sample.cameras[crop], []).append(self._pixels[crop])
        return fit_corrections(cameras)

    def _corrected(self, corrections: dict[str, Correction]) -> list[Pixels]:
        return correct_colours(self._pixels, self._sample.cameras, corrections)

    def _embed(self, embedder: Embedder, pixels: Sequence[Pixels]) -> Floats:
        starts = self._bars.track(range(0, len(pixels), CROPS_AT_ONCE), description="Checking")
        return np.concatenate([embedder.embed(pixels[start : start + CROPS_AT_ONCE]) for start in starts])

    def _candidate(self, embeddings: Floats) -> Candidate:
        with read_run(self._folder) as store:
            return Candidate(embeddings, self._sample.label(store, embeddings))

    def _compare(self, candidate: Candidate) -> Comparison:
        if not (comparison := compare(self._sample, self._held_out, self._best, candidate)):
            raise Declined("too few people were seen twice to check the result on: adapt on more footage")
        return comparison

    def _try(self, name: str, detail: str, embeddings: Floats, learnt: bool = True) -> bool:
        """New links are no evidence for a stage that has `learnt` from the labels."""
        candidate = self._candidate(embeddings)
        before, after = (linked_cameras(self._sample, each.labels) for each in (self._best, candidate))
        self._stages.append(
            stage := Stage(name, detail, self._compare(candidate), 0 if learnt else len(after - before))
        )
        if stage.kept:
            self._best = candidate
        return stage.kept


def _seconds_per_crop(embedder: Embedder, pixels: Sequence[Pixels]) -> float:
    embedder.embed(some := pixels[:16])
    began_s = time.monotonic()
    embedder.embed(some)
    return (time.monotonic() - began_s) / len(some)
