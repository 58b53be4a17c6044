"""Fine-tune a network on a site's crops, until they are used up or time is."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from reid_pipeline.core.geometry import unit
from reid_pipeline.core.pairs import summed
from reid_pipeline.core.records import Pixels
from reid_pipeline.learning.adaptation.check import Candidate
from reid_pipeline.learning.adaptation.contrast import ContrastObjective
from reid_pipeline.learning.adaptation.site_sample import SiteSample
from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.training.batches import Batches
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.hardware import training_device
from reid_pipeline.reid.training.trainer import Trainer

CLUSTERS_AT_ONCE, CROPS_OF_EACH = 8, 2
STEPS_BETWEEN_CLOCK_CHECKS = 5
MOST_PASSES = 4
"""More would learn these people by heart."""
# With batch norms frozen nothing rescales a step, so the usual fine-tuning rates wreck the network.
RECIPE = {
    "augmentation": {"erase": 0.25, "zoom": 0.3, "colour": 0.3, "blur": 0.2},
    "optimiser": {"rate": 6e-6, "weight_decay": 0, "weight_averaging": 0.98},
    "schedule": {"warmup_epochs": 0, "step_epochs": [], "steps_per_epoch": STEPS_BETWEEN_CLOCK_CHECKS},
}


def tune(
    model: ReidModel,
    sample: SiteSample,
    pixels: Sequence[Pixels],
    start: Candidate,
    used: np.ndarray,
    until_s: float,
    device: str,
    on_progress: Callable[[float], None],
) -> tuple[ReidModel, int]:
    """The tuned network, and how many crops it was shown. `until_s` is on the monotonic clock."""
    labels, crops = start.labels, np.flatnonzero(used)
    rows = sample.row[crops]
    (person, camera), cluster = np.unique([labels.person[rows], sample.seen.camera[rows]], return_inverse=True, axis=1)
    same = person[:, None] == person
    unsure = np.zeros_like(same)
    for first, second in zip(*labels.may_be_one, strict=True):
        unsure[np.ix_(person == first, person == second)] = True
    tables = (
        summed(unit(start.embeddings[crops]), cluster).astype(np.float32),
        camera,
        same,
        ~(same | unsure | unsure.T),
        np.isin(np.arange(len(person)), cluster[np.isin(rows, labels.confirmed)]),
    )
    batch = {"people": min(CLUSTERS_AT_ONCE, len(person)), "samples": CROPS_OF_EACH}
    config = TrainingConfig.model_validate(RECIPE | {"model": model.spec, "batch": batch})
    samples = [Sample((pixels[crop].copy,), own, 0) for crop, own in zip(crops.tolist(), cluster.tolist(), strict=True)]
    steps: list[int] = []
    with training_device(device) as chosen:
        objective = ContrastObjective(model, config, *tables)
        trainer = Trainer(objective, Batches(samples, config, chosen))
        began_s, done, shown = time.monotonic(), 0.0, 0
        while done < 1:
            trainer.run_epoch(lambda step, _: steps.append(step))
            shown = len(steps) * batch["people"] * CROPS_OF_EACH
            done = max(shown / (MOST_PASSES * len(crops)), (time.monotonic() - began_s) / max(until_s - began_s, 1e-3))
            on_progress(done)
    return trainer.model.cpu(), shown
