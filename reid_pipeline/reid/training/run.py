"""Train a model from a recipe and a data set, into a folder."""

import logging
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import Progress
from torch import distributed
from torch.utils.tensorboard import SummaryWriter

from reid_pipeline.config.yaml_file import load_config
from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.base_model import ReidModel
from reid_pipeline.reid.catalog import resolve_embedder
from reid_pipeline.reid.checkpoints import load_model, save_model
from reid_pipeline.reid.datasets import open_dataset
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.foreign import is_foreign
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.slimming import slim
from reid_pipeline.reid.training.batches import Batches
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.reid.training.distillation import DistillationObjective
from reid_pipeline.reid.training.hardware import process_place, training_device
from reid_pipeline.reid.training.lesson_objective import LessonObjective
from reid_pipeline.reid.training.lessons import joined_targets, teacher_outputs
from reid_pipeline.reid.training.mixed_people import mixed_people
from reid_pipeline.reid.training.objective import AGWObjective
from reid_pipeline.reid.training.outlines import with_outlines
from reid_pipeline.reid.training.prototypes import PrototypeObjective
from reid_pipeline.reid.training.redressed_people import redressed_people
from reid_pipeline.reid.training.run_folder import RunFolder
from reid_pipeline.reid.training.starting_weights import starting_model
from reid_pipeline.reid.training.stored_outputs import StoredOutputs
from reid_pipeline.reid.training.trainer import Trainer
from reid_pipeline.reid.training.unused_settings import unused_settings

log = logging.getLogger(__name__)

LESSON_WIDTH = 512


def train(
    config: TrainingConfig | str | Path,
    data: str | Path | Sequence[str | Path],
    out: str | Path,
    device: str = "auto",
    quiet: bool = False,
) -> Path:
    """Train, or go on from the checkpoint in `out`, and return the path of the final weights.

    `data` is a data set's folder, or several, each from a different site.
    """
    if not isinstance(config, TrainingConfig):
        config = load_config(Path(config), TrainingConfig)
    samples = _training_samples(config, [data] if isinstance(data, str | Path) else data)
    folder = RunFolder(Path(out), config)

    with training_device(device) as chosen_device:
        is_writer = process_place()[0] == 0
        # Refuse a data set that cannot fill a batch before anything is downloaded or written.
        Batches(samples, config, chosen_device).plan(0)
        for sentence in unused_settings(config, samples[-1].site + 1) if is_writer else ():
            log.warning("%s", sentence)
        torch.manual_seed(config.seed)
        console = Console(stderr=True, quiet=quiet or not is_writer, highlight=False)
        live_teacher = _live_teacher(config)
        stored_teachers = () if live_teacher else config.teachers
        spec = config.model
        if stored_teachers and not config.loss.beside_teachers:  # The embedding itself must then match the teachers'.
            spec = spec.model_copy(update={"reduced_width": spec.reduced_width or LESSON_WIDTH})
        model = starting_model(spec, "random" if folder.has_checkpoint() else config.start_from)

        with folder.claimed() if is_writer else nullcontext():
            stored = StoredOutputs(folder.lessons, console)
            samples = _with_made_up_people(samples, config, stored, chosen_device)
            batches = Batches(samples, config, chosen_device)
            outputs = [teacher_outputs(each, samples, stored, chosen_device.type) for each in stored_teachers]

            def new_trainer(model: ReidModel) -> Trainer:
                if live_teacher:
                    return Trainer(DistillationObjective(model, config, live_teacher), batches)
                if outputs:
                    targets = joined_targets(outputs, samples, spec.reduced_width or LESSON_WIDTH)
                    lessons = LessonObjective(model, config, torch.from_numpy(targets), batches)
                    if not folder.has_checkpoint():
                        lessons.fit_head(samples, chosen_device)
                    return Trainer(lessons, batches)
                objective = AGWObjective if config.loss.kind == "agw" else PrototypeObjective
                return Trainer(objective(model, config, batches.sites), batches)

            trainer = folder.resume(model, samples, new_trainer) if folder.has_checkpoint() else new_trainer(model)
            if is_writer:
                _train_and_record(trainer, folder, console)
            while trainer.epochs_done < config.schedule.epochs:  # The other processes only contribute gradients.
                trainer.run_epoch()
        if distributed.is_initialized():
            distributed.barrier()  # So that the path is good in every process.
    return folder.weights


def _training_samples(config: TrainingConfig, folders: Sequence[str | Path]) -> list[Sample]:
    readers = [config.dataset] * len(folders) if isinstance(config.dataset, str) else config.dataset
    if not folders or len(readers) != len(folders):
        raise ReidError(f"the recipe's 'dataset' names {len(readers) or 1}, but --data gives {len(folders)}")
    if len({Path(folder).resolve() for folder in folders}) < len(folders):
        raise ReidError("--data gives the same folder twice")
    samples = [
        replace(sample, site=site)
        for site, (reader, folder) in enumerate(zip(readers, folders, strict=True))
        for sample in open_dataset(reader, folder, config.split).training_samples()
    ]
    if config.needs_outlines and any(len(sample.crops) > 1 for sample in samples):
        raise ReidError("background, relight and redressed_people work on images, and this data set holds tracklets")
    return samples


def _with_made_up_people(
    real: list[Sample], config: TrainingConfig, stored: StoredOutputs, device: torch.device
) -> list[Sample]:
    if config.needs_outlines:
        real = with_outlines(real, stored, device)
    samples = real + mixed_people(real, config.mixed_people, config.seed)
    unused = max(sample.person for sample in samples) + 1
    return samples + redressed_people(real, unused, config.redressed_people, config.seed)


def _live_teacher(config: TrainingConfig) -> AGW | None:
    """A lone AGW teacher runs beside the student, since it can teach each region. Others' outputs are stored.

    So are its own with `beside_teachers`, since only stored outputs can be learned together with labels.
    """
    if config.teacher and (
        config.model.two_stream or config.model.clip_length > 1 or config.model.architecture != "agw"
    ):
        raise ReidError("only AGW image models can learn from a teacher: no two_stream, clip_length or siglip2")
    if not isinstance(config.teacher, str) or config.loss.beside_teachers:
        return None
    if is_foreign(path := resolve_embedder(config.teacher)):
        return None
    teacher = slim(load_model(path))
    return teacher if isinstance(teacher, AGW) else None


def _train_and_record(trainer: Trainer, folder: RunFolder, console: Console) -> None:
    epochs = trainer.config.schedule.epochs
    if trainer.epochs_done:
        console.print(f"Resuming after epoch {trainer.epochs_done} of {epochs}")
    saved_at = time.monotonic()
    with (
        SummaryWriter(str(folder.curves), purge_step=trainer.epochs_done + 1) as curves,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        bar = progress.add_task("Training", total=epochs, completed=trainer.epochs_done)
        while trainer.epochs_done < epochs:
            started_at = time.monotonic()
            means = trainer.run_epoch(lambda done, steps: progress.advance(bar, 1 / steps))
            means["seconds"] = time.monotonic() - started_at
            for name, value in means.items():
                curves.add_scalar(name, value, trainer.epochs_done)
            if (
                trainer.epochs_done == epochs
                or time.monotonic() - saved_at >= trainer.config.compute.checkpoint_every_s
            ):
                curves.flush()
                folder.save_checkpoint(trainer)
                saved_at = time.monotonic()
            figures = "  ".join(f"{name} {value:.3g}" for name, value in means.items())
            console.print(f"Epoch {trainer.epochs_done}/{epochs}  {figures}", soft_wrap=True)
    save_model(trainer.model, folder.weights)
