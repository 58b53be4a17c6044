"""Image files, as people save them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from reid_pipeline.core.errors import first_line
from reid_pipeline.core.records import Pixels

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
    """Upright, as its EXIF says. `check_size` can refuse it before it is decoded. HEIC is read beside `formats`."""
    try:
        with _open(source, formats) as image:
            check_size(*image.size)
            return _upright_rgb(image)
    except Image.DecompressionBombError as error:
        raise HugeImageError(first_line(error)) from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:  # The last two are libheif's.
        raise UnreadableImageError(first_line(error)) from error


def _open(source: Path | BinaryIO, formats: Sequence[str] | None) -> Image.Image:
    try:
        return Image.open(source, formats=tuple(formats) if formats else None)
    # Once imported, Ultralytics answers an unknown format by importing a HEIF plugin.
    except (Image.UnidentifiedImageError, ImportError):
        return _open_heif(source)


def _open_heif(source: Path | BinaryIO) -> Image.Image:
    """Without registering the plugin, which would change what the host program's Pillow opens."""
    from pillow_heif import HeifImageFile

    if not isinstance(source, Path):
        source.seek(0)
    try:
        image = HeifImageFile(source)
    except SyntaxError as error:
        raise UnreadableImageError("not a picture") from error
    if Image.MAX_IMAGE_PIXELS and image.width * image.height > 2 * Image.MAX_IMAGE_PIXELS:  # As in `Image.open`.
        image.close()
        raise HugeImageError(f"{image.width}x{image.height} pixels are too many")
    return image


def _upright_rgb(image: Image.Image) -> Pixels:
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):  # Converting would clip nearly every pixel to white.
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    return np.asarray(upright.convert("RGB"))
