"""Optimise an objective, an epoch at a time. Knows nothing of files, so any caller can decide when to stop."""

import copy
import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.training.augmentation import augment
from reid_pipeline.reid.training.batches import Batches
from reid_pipeline.reid.training.cuda_graph import GraphedStep
from reid_pipeline.reid.training.hardware import has_fast_bf16, process_place
from reid_pipeline.reid.training.objective import Objective
from reid_pipeline.runtime.cuda import true_fp32


class Trainer:
    def __init__(self, objective: Objective, batches: Batches) -> None:
        self.config = config = objective.config
        self.epochs_done = 0
        self._steps_done = 0
        self.batches = batches
        self._device = device = batches.device
        self._objective = objective.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._forward = DistributedDataParallel(objective) if distributed.is_initialized() else objective
        self._optimisers = [objective.scheduled_optimiser(), *objective.constant_optimisers()]
        self._base_rates = [group["lr"] for group in self._optimisers[0].param_groups]
        # A CUDA graph would freeze a plain number, but reads a tensor anew at each replay.
        self._rates = [torch.zeros((), device=device) for _ in self._base_rates]
        self._average = _WeightAverage(objective.model, config.optimiser.weight_averaging)
        precision = config.compute.precision
        self._bf16 = has_fast_bf16(device) if precision == "auto" else precision == "bf16"
        graphed = config.compute.cuda_graph and device.type == "cuda" and not distributed.is_initialized()
        self._step = GraphedStep(self._eager_step) if graphed else self._eager_step

    @property
    def model(self) -> ReidModel:
        """The network to keep: the average of the weights, if that is on."""
        return self._average.model

    def run_epoch(self, on_step: Callable[[int, int], None] = lambda done, steps: None) -> dict[str, float]:
        """Returns the epoch's mean of everything that the objective reports, and the rate."""
        rank, processes = process_place()
        # Seeding each epoch afresh is what makes a resumed run equal an unbroken one.
        torch.manual_seed(int(np.random.SeedSequence([self.config.seed, self.epochs_done, rank]).generate_state(1)[0]))
        factor = self.config.schedule.rate_factor(self.epochs_done)
        for group, rate, base in zip(self._optimisers[0].param_groups, self._rates, self._base_rates, strict=True):
            group["lr"] = rate.fill_(base * factor)

        epoch = self.batches.plan(self.epochs_done, rank, processes, self._objective.by_sample)
        history = []
        for pixels, labels in self.batches.load(epoch):
            with nullcontext() if self._bf16 else true_fp32():
                results = self._step(pixels, labels)
            history.append(torch.stack(list(results.values())))
            self._steps_done += 1
            self._average.update(self._steps_done)
            on_step(len(history), len(epoch.labels))

        means = dict(zip(results, torch.stack(history).mean(0).tolist(), strict=True))
        if not math.isfinite(means["loss"]):
            raise ReidError(f"the loss became {means['loss']} in epoch {self.epochs_done + 1}: lower optimiser.rate")
        self.epochs_done += 1
        return means | {"rate": self._base_rates[0] * factor}

    def _eager_step(self, pixels: Tensor, labels: Tensor) -> dict[str, Tensor]:
        self._objective.zero_grad()
        images = augment(pixels, self.config.augmentation, self.config.model)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16, cache_enabled=False):
            results = self._forward(images, labels)
        results["loss"].backward()
        for optimiser in self._optimisers:
            optimiser.step()
        return {name: value.detach() for name, value in results.items()}

    def state_dict(self) -> dict[str, Any]:
        return {
            "epochs_done": self.epochs_done,
            "steps_done": self._steps_done,
            "objective": self._objective.state_dict(),
            "targets_digest": self._objective.targets_digest,
            "average": self.model.state_dict(),
            "optimisers": [optimiser.state_dict()["state"] for optimiser in self._optimisers],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Call before the first epoch: a captured graph would go on using the optimisers' old tensors."""
        self.epochs_done, self._steps_done = state["epochs_done"], state["steps_done"]
        self._objective.load_state_dict(state["objective"])
        self.model.load_state_dict(state["average"])
        if state.get("targets_digest", "") != self._objective.targets_digest:
            self._objective.align_targets(self.batches)
        for optimiser, stored in zip(self._optimisers, state["optimisers"], strict=True):
            # The groups' settings depend on the device, which may have changed, so they are not restored.
            optimiser.load_state_dict(optimiser.state_dict() | {"state": stored})


class _WeightAverage:
    """An exponential moving average of weights and batch-norm statistics. With decay 0 it is the network itself."""

    def __init__(self, model: ReidModel, decay: float) -> None:
        self._decay = decay
        self.model = copy.deepcopy(model) if decay else model
        self._averaged, self._current = (
            [tensor for tensor in each.state_dict().values() if tensor.is_floating_point()]
            for each in (self.model, model)
        )

    def update(self, steps_done: int) -> None:
        if self._decay:
            # Early on the memory is kept short, so that a brief run is not mostly its starting weights.
            torch._foreach_lerp_(self._averaged, self._current, max(1 - self._decay, 10 / (steps_done + 9)))
