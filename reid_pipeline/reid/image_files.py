"""Image files, as people save them."""

import numpy as np
from PIL import Image, ImageOps

from reid_pipeline.records import Pixels


def upright_rgb(image: Image.Image) -> Pixels:
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):  # Converting would clip nearly every pixel to white.
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    return np.asarray(upright.convert("RGB"))
