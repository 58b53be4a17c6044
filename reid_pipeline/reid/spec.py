"""What a set of weights needs to know about itself: its architecture and its preprocessing."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from reid_pipeline.config.yaml_file import FieldError, Strict
from reid_pipeline.reid.colour import Correction

# Config files give every value as text, which pydantic does not convert for a Literal.
_FROM_TEXT = BeforeValidator(lambda value: int(value) if isinstance(value, str) and value.isdecimal() else value)


class ModelSpec(Strict):
    """The defaults are the network that the AGW authors released."""

    architecture: Literal["agw", "siglip2"] = "agw"
    """Of the settings down to `two_stream`, SigLIP 2 has only `clip_length` and `patch_dropout`."""
    patch_dropout: float = Field(default=0, ge=0, lt=1)
    """The share of an image's patches that SigLIP 2 does not see in training, which saves that share of the work."""
    depth: Annotated[Literal[18, 34, 50, 101], _FROM_TEXT] = 50
    last_stride: Annotated[Literal[1, 2], _FROM_TEXT] = 1
    ibn: bool = False
    """IBN-a: in the first three stages, half of each block's first norm is an instance norm."""
    non_local_width: NonNegativeInt | Literal["half"] = 1
    """Inner width: 1 as released, 512 in the paper, "half" of the block's channels, or 0 for no such blocks."""
    stem_relu: bool = False
    stem_ceil_pool: bool = False
    """FastReID since November 2020 pools with no padding, which moves each window by one cell."""
    gem_power: PositiveFloat = 3.0
    """Where the pooling exponent starts. 1 is average pooling."""
    learn_gem_power: bool = True
    clip_length: PositiveInt = 1
    """How many frames of a tracklet made one training sample. 1 for image models."""
    frame_pooling: Literal["mean", "gem"] = "mean"
    """How a clip's frames merge: the paper's mean, or the released AGW+'s one GeM over time and space."""
    reduced_width: PositiveInt | None = None
    """The released AGW+ has a linear layer of this width before the BNNeck."""
    two_stream: bool = False
    """Whether infrared images have a stem of their own."""

    height: int = Field(default=256, ge=32)
    width: int = Field(default=128, ge=16)
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    """Of RGB values in 0-1, as is `std`."""
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)
    colours: Literal["rgb", "bgr"] = "rgb"
    """The order in which an ONNX or OpenVINO file takes them, after they are normalised."""
    resize: Literal["bilinear", "bicubic", "lanczos"] = "bilinear"
    cameras: dict[str, Correction] = Field(default={})
    """Of weights that were adapted to a site: what is done first to the colour crops of each camera, by its id."""

    @model_validator(mode="after")
    def _check_architecture(self) -> Self:
        if self.architecture == "siglip2" and (self.two_stream or self.reduced_width):
            raise FieldError("siglip2 has no two_stream or reduced_width", "architecture")
        return self

    @property
    def trunk_width(self) -> int:
        if self.architecture == "siglip2":
            return 768
        return 2048 if self.depth >= 50 else 512

    @property
    def embedding_width(self) -> int:
        return self.reduced_width or self.trunk_width


def resize_crop(crop: NDArray[np.uint8], spec: ModelSpec) -> NDArray[np.uint8]:
    """Stretch an RGB crop (h, w, 3) to the network's input size.

    Pillow, because every published checkpoint was trained with it: OpenCV's filters do not smooth when shrinking.
    """
    resized = Image.fromarray(crop).resize((spec.width, spec.height), Image.Resampling[spec.resize.upper()])
    return np.asarray(resized)
