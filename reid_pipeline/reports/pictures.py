"""Choose and read the stored crops that stand for a sighting."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from PIL import Image

from reid_pipeline.gallery.crops import list_crops, read_jpeg
from reid_pipeline.gallery.results import Person, Sighting
from reid_pipeline.gallery.store import Store

SMALL_SIDE, SMALL_BYTES = 128, 2000


@dataclass(frozen=True)
class Picture:
    id: int
    offset_s: float
    quality: float


class Pictures:
    """Everybody's or one person's. They are read one at a time, as the page is written."""

    def __init__(self, store: Store, person: Person | None = None, small: bool = False) -> None:
        self._store, self._small = store, small
        self._of_tracklet = defaultdict(list)
        for key, tracklet, offset_s, quality in list_crops(store, person.tracklets if person else None):
            self._of_tracklet[tracklet].append(Picture(key, offset_s, quality))

    def of(
        self, sighting: Sighting, count: int, worth: Callable[[Picture], float] = lambda crop: crop.quality
    ) -> list[Picture]:
        """The best of each equal part of the sighting, so that a change of person would show."""
        crops = [crop for key in sighting.tracklets for crop in self._of_tracklet[key]]
        count = min(count, len(crops))
        parts = (crops[len(crops) * i // count : len(crops) * (i + 1) // count] for i in range(count))
        return [max(part, key=worth) for part in parts]

    def jpeg(self, picture: Picture) -> bytes:
        return read_jpeg(self._store, picture.id) or b""

    def address(self, picture: Picture) -> str:
        jpeg = self.jpeg(picture)
        return jpeg_address(_thumbnail(jpeg) if self._small and len(jpeg) > SMALL_BYTES else jpeg)


def _thumbnail(jpeg: bytes) -> bytes:
    image = Image.open(io.BytesIO(jpeg))
    image.thumbnail((SMALL_SIDE, SMALL_SIDE), Image.Resampling.BILINEAR, reducing_gap=1)
    return jpeg_of(image, 60)


def jpeg_address(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def jpeg_of(image: Image.Image, quality: int = 88) -> bytes:
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=quality, optimize=True)
    return jpeg.getvalue()
