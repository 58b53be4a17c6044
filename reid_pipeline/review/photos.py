"""Photos to search with. They stay in memory, so that the run never holds a picture that `erase` does not know."""

import secrets
from collections import deque
from dataclasses import dataclass, field

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Pixels
from reid_pipeline.search.photos import Box, scaled

KEPT = 6
LONGEST_KEPT = 4096


def at_most(pixels: Pixels, longest_side: int) -> Pixels:
    zoom = longest_side / max(pixels.shape[:2])
    return scaled(pixels, zoom) if zoom < 1 else pixels


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    boxes: list[Box]
    """The people in it."""
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    def cut(self, box: str) -> Pixels:
        """`box` is "x0,y0,x1,y1", or empty for the whole photo."""
        if not box:
            return self.pixels
        try:
            x0, y0, x1, y1 = (max(int(side), 0) for side in box.split(","))
        except ValueError as error:
            raise ReidError("write a box as x0,y0,x1,y1 in whole pixels") from error
        if min((crop := self.pixels[y0:y1, x0:x1]).shape[:2]) < 4:
            raise ReidError("that box is too small, or outside the photo")
        return crop


class Photos:
    def __init__(self) -> None:
        self._latest: deque[Photo] = deque(maxlen=KEPT)

    def add(self, photo: Photo) -> None:
        self._latest.append(photo)

    def get(self, id: str) -> Photo:
        for photo in self._latest.copy():
            if photo.id == id:
                return photo
        raise ReidError(f"that photo is gone, as only the latest {KEPT} are kept: choose it again")
