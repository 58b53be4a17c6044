"""A training recipe. The defaults are image AGW as its authors released it."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from reid_pipeline.config.yaml_file import FieldError, Strict
from reid_pipeline.reid.datasets import DATASETS
from reid_pipeline.reid.spec import ModelSpec

Share = Annotated[float, Field(ge=0, le=1)]
BelowOne = Annotated[float, Field(ge=0, lt=1)]
Name = Annotated[str, Field(min_length=1)]


class BatchConfig(Strict):
    people: int = Field(default=16, ge=2)
    samples: int = Field(default=4, ge=2)
    """Images or tracklets of each person; for a two-stream model, of each person in each modality."""
    sites: PositiveInt = 2
    """With several data sets: how many equal groups a batch has, each of people from one of them."""


class AugmentationConfig(Strict):
    """A `Share` is the probability that an image gets that treatment."""

    flip: Share = 0.5
    shift_px: NonNegativeInt = 10
    erase: Share = 0.5
    partial: Share = 0
    zoom: Share = 0
    occlude: Share = 0
    blur: Share = 0
    compress: Share = 0
    dim: Share = 0
    tint: Share = 0
    from_above: Share = 0
    background: Share = 0
    relight: Share = 0
    colour: Share = 0
    colour_strength: float = Field(default=1, gt=0, le=4)


class LossConfig(Strict):
    kind: Literal["agw", "prototypes"] = "agw"
    """`label_smoothing` and the settings after it are those of AGW's losses."""
    beside_teachers: NonNegativeFloat = 0
    """With teachers: the weight of the prototype loss on labels, beside theirs."""
    label_smoothing: BelowOne = 0.1
    dropout: BelowOne = 0
    triplet: Literal["released", "exact"] = "released"
    centre_weight: NonNegativeFloat = 0.0005
    centre_rate: PositiveFloat = 0.5


class OptimiserConfig(Strict):
    kind: Literal["adam", "sgd"] = "adam"
    rate: PositiveFloat = 3.5e-4
    head_rate_factor: PositiveFloat = 1
    """Multiplies the rate of the BNNeck and the classifier."""
    weight_decay: NonNegativeFloat = 5e-4
    weight_averaging: BelowOne = 0
    """The decay, at each step, of a moving average of the weights, which is what gets saved. 0 is off."""


class ScheduleConfig(Strict):
    epochs: PositiveInt = 120
    steps_per_epoch: PositiveInt | None = None
    """Without it, an epoch has about as many images as the data."""
    warmup_epochs: NonNegativeInt = 10
    decay: Literal["steps", "cosine"] = "steps"
    step_epochs: tuple[PositiveInt, ...] = (40, 70)
    """With `decay: steps`, the rate falls to a tenth after each of these epochs."""

    def rate_factor(self, epoch: int) -> float:
        """What multiplies the rate during an epoch, counted from 0."""
        if epoch < self.warmup_epochs:
            return (epoch + 1) / self.warmup_epochs
        if self.decay == "cosine":
            return (1 + math.cos(math.pi * (epoch - self.warmup_epochs) / (self.epochs - self.warmup_epochs))) / 2
        return 0.1 ** sum(epoch >= step for step in self.step_epochs)


class ComputeConfig(Strict):
    """How the work is done, as opposed to what is learned. These may change when a run is resumed."""

    precision: Literal["auto", "bf16", "fp32"] = "auto"
    cuda_graph: bool = True
    compile: bool = False
    cache_gb: NonNegativeFloat = 4
    """Resized training images stay on the device if they fit in this. Otherwise each batch is read from disk."""
    checkpoint_every_s: NonNegativeFloat = 60


class TrainingConfig(Strict):
    dataset: str | tuple[str, ...] = "market1501"
    """The reader of every data set, or one for each."""
    split: NonNegativeInt = 0
    seed: NonNegativeInt = 0
    start_from: Name = "imagenet"
    """Either "imagenet", "random", or the name or path of an embedder to fine-tune."""
    teacher: Name | Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    """The name or path of an embedder to distil, or several. They take the place of the losses on labels."""
    mixed_people: float = Field(default=0, ge=0, le=100)
    """With a teacher: how many pictures of made-up people to add, for each real picture."""
    redressed_people: float = Field(default=0, ge=0, le=100)
    """Likewise, of real people in clothes of other colours."""
    model: ModelSpec = ModelSpec()
    batch: BatchConfig = BatchConfig()
    augmentation: AugmentationConfig = AugmentationConfig()
    loss: LossConfig = LossConfig()
    optimiser: OptimiserConfig = OptimiserConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    compute: ComputeConfig = ComputeConfig()

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name in [self.dataset] if isinstance(self.dataset, str) else self.dataset:
            if name not in DATASETS:
                raise FieldError(f"unknown data set '{name}' (known: {', '.join(DATASETS)})", "dataset")
        if self.augmentation.shift_px >= min(self.model.height, self.model.width):
            raise FieldError("would move the whole image out of view", "augmentation", "shift_px")
        for name in ("mixed_people", "redressed_people"):
            if getattr(self, name) and not self.teacher:
                raise FieldError("needs a 'teacher'", name)
        if self.loss.beside_teachers and not self.teacher:
            raise FieldError("needs a 'teacher'", "loss", "beside_teachers")
        if self.model.colours != "rgb":
            raise FieldError("is only for ONNX and OpenVINO files: networks are trained on rgb", "model", "colours")
        if self.needs_outlines and self.model.clip_length > 1:
            raise FieldError("background, relight and redressed_people work on images only", "model", "clip_length")
        return self

    @property
    def teachers(self) -> tuple[str, ...]:
        return (self.teacher,) if isinstance(self.teacher, str) else self.teacher or ()

    @property
    def needs_outlines(self) -> bool:
        return bool(self.augmentation.background or self.augmentation.relight or self.redressed_people)
