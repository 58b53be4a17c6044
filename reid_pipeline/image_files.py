"""Image files, as people save them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from reid_pipeline.errors import first_line
from reid_pipeline.records import Pixels

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp"}


class UnreadableImageError(Exception):
    """The message is the cause."""


class HugeImageError(UnreadableImageError):
    """Pillow takes it for a decompression bomb."""


def read_image(
    source: Path | BinaryIO,
    formats: Sequence[str] | None = None,
    check_size: Callable[[int, int], None] = lambda width, height: None,
) -> Pixels:
    """Upright, as its EXIF says. `check_size` can refuse it before it is decoded."""
    try:
        with Image.open(source, formats=tuple(formats) if formats else None) as image:
            check_size(*image.size)
            return _upright_rgb(image)
    # Once imported, Ultralytics answers an unknown format by importing a HEIF plugin.
    except (Image.UnidentifiedImageError, ImportError) as error:
        raise UnreadableImageError("not a picture") from error
    except Image.DecompressionBombError as error:
        raise HugeImageError(first_line(error)) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableImageError(first_line(error)) from error


def _upright_rgb(image: Image.Image) -> Pixels:
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):  # Converting would clip nearly every pixel to white.
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    return np.asarray(upright.convert("RGB"))
