"""Let the user say which of several people they mean."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Pixels
from reid_pipeline.gallery.index_files import FOLDER
from reid_pipeline.search.photos import Box, scaled

PICTURE = "choose.jpg"
LONGEST_SIDE, TILE_HEIGHT, TILE_WIDTH, TILES_ACROSS = 1280, 256, 128, 10
YELLOW, BLACK = (255, 220, 0), (0, 0, 0)

Ask = Callable[[str, int], int]
"""Given a question and the number of people, gives the number of one."""


class Chooser:
    def __init__(self, run_folder: Path, picks: Sequence[int], ask: Ask | None) -> None:
        """`picks` answer the questions in turn, and `ask` those that remain."""
        # Beside the index, so that erasing takes it too.
        self._picture, self._picks, self._ask = run_folder / FOLDER / PICTURE, list(picks), ask

    def choose(self, what: str, count: int, draw: Callable[[], Pixels]) -> int:
        """A position from 0."""
        if count == 1:
            return 0
        if self._picks:
            number = self._picks.pop(0)
        else:
            self._picture.parent.mkdir(mode=0o700, exist_ok=True)
            Image.fromarray(draw()).save(self._picture, quality=90)
            question = f"{what} shows {count} people, numbered in {self._picture}"
            if not self._ask:
                raise ReidError(f"{question}: choose one with --pick N")
            number = self._ask(question, count)
        if not 1 <= number <= count:
            raise ReidError(f"{what} shows {count} people: pick from 1 to {count}, not {number}")
        self._picture.unlink(missing_ok=True)
        return number - 1

    def finish(self) -> None:
        if any(number != 1 for number in self._picks):
            raise ReidError(f"--pick {max(self._picks)} chooses nobody: give one for each picture of several people")


def numbered_boxes(photo: Pixels, boxes: Sequence[Box]) -> Pixels:
    zoom = LONGEST_SIDE / max(photo.shape[:2])
    return _numbered(scaled(photo, zoom), (np.array(boxes) * zoom).astype(int).tolist())


def numbered_crops(crops: Sequence[Pixels]) -> Pixels:
    across, down = min(len(crops), TILES_ACROSS), -(-len(crops) // TILES_ACROSS)
    sheet, boxes = np.zeros((down * TILE_HEIGHT, across * TILE_WIDTH, 3), np.uint8), []
    for place, crop in enumerate(crops):
        x, y = place % across * TILE_WIDTH, place // across * TILE_HEIGHT
        sheet[y : y + TILE_HEIGHT, x : x + TILE_WIDTH] = cv2.resize(crop, (TILE_WIDTH, TILE_HEIGHT))
        boxes.append([x, y, x + TILE_WIDTH, y + TILE_HEIGHT])
    return _numbered(sheet, boxes)


def _numbered(picture: Pixels, boxes: list[list[int]]) -> Pixels:
    for x0, y0, x1, y1 in boxes:
        cv2.rectangle(picture, (x0, y0), (x1, y1), YELLOW, 2)
    for number, (x, y, *_) in enumerate(boxes, 1):
        cv2.rectangle(picture, (x, y), (x + 8 + 18 * len(str(number)), y + 28), YELLOW, cv2.FILLED)
        cv2.putText(picture, str(number), (x + 4, y + 23), cv2.FONT_HERSHEY_SIMPLEX, 0.8, BLACK, 2, cv2.LINE_AA)
    return picture
