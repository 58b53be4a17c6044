"""A training run's output folder: its recipe, its checkpoint and its finished weights."""

import hashlib
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout

from reid_pipeline.config.yaml_file import load_config
from reid_pipeline.core.errors import ReidError, first_line
from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.slimming import narrow_to
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.trainer import Trainer
from reid_pipeline.runtime.weights import appearing_whole


class RunFolder:
    def __init__(self, path: Path, config: TrainingConfig) -> None:
        self.path = path
        self.weights = path / "model.safetensors"
        self.curves = path / "tensorboard"
        self.lessons = path / "lessons"
        self._recipe = path / "recipe-as-run.yaml"
        self._checkpoint = path / "checkpoint.pt"
        self._config = config

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this run, unless it has another run's work or a process is training into it."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / ".lock", timeout=0):
                self._check_is_ours()
                if not self._checkpoint.exists():
                    self._recipe.write_text(yaml.safe_dump(self._config.model_dump(mode="json"), sort_keys=False))
                yield
        except Timeout as error:
            raise ReidError(f"another process is training into {self.path}") from error
        except OSError as error:
            raise ReidError(f"cannot write to {self.path}: {first_line(error)}") from error

    def _check_is_ours(self) -> None:
        if self.weights.exists() and not self._checkpoint.exists():
            raise ReidError(f"{self.weights} already exists: choose another output folder")
        if self._checkpoint.exists():
            earlier = load_config(self._recipe, TrainingConfig)
            changed = [name for name, value in earlier if name != "compute" and value != getattr(self._config, name)]
            if changed:
                raise ReidError(
                    f"{self.path} holds a run with a different '{changed[0]}': choose another output folder"
                )

    def has_checkpoint(self) -> bool:
        return self._checkpoint.exists()

    def resume(
        self, model: ReidModel, samples: Sequence[Sample], new_trainer: Callable[[ReidModel], Trainer]
    ) -> Trainer:
        try:
            state: dict[str, Any] = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            if state["labels_digest"] != _labels_digest(samples):
                raise ReidError("it was trained on other data")
            trainer = new_trainer(narrow_to(model, state["average"]))
            trainer.load_state_dict(state)
        except Exception as error:  # A damaged file can raise anything.
            raise ReidError(f"cannot resume from {self._checkpoint}: {first_line(error)}") from error
        return trainer

    def save_checkpoint(self, trainer: Trainer) -> None:
        content = io.BytesIO()  # PyTorch's own writer reports a full disk as an "unexpected pos".
        torch.save(trainer.state_dict() | {"labels_digest": _labels_digest(trainer.batches.samples)}, content)
        with appearing_whole(self._checkpoint) as draft:
            draft.write_bytes(content.getbuffer())


def _labels_digest(samples: Sequence[Sample]) -> str:
    labels = [(sample.person, sample.camera, len(sample.crops)) for sample in samples]
    return hashlib.sha256(repr(labels).encode()).hexdigest()
