"""A picture of ranked lists: a query on the left, then its nearest samples, green if right and red if wrong."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from reid_pipeline.core.records import Floats
from reid_pipeline.reid.datasets.samples import Sample, Trial, read_crop
from reid_pipeline.reid.evaluation.metrics import Judge

_ROWS, _ANSWERS = 12, 10
_CROP_SIZE, _BORDER, _GAP = (64, 128), 4, 6
_QUERY_COLOUR, _RIGHT_COLOUR, _WRONG_COLOUR = "#444444", "#1a9850", "#d73027"


class RankedLists:
    """Keeps the lists of a few evenly spaced queries as their distances pass on the way to being scored."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._rows: list[list[tuple[Sample, str]]] = []

    def watch(self, distances: Iterable[Floats]) -> Iterator[Floats]:
        judge, spacing = Judge(self._trial), -(-len(self._trial.queries) // _ROWS)
        for number, row in enumerate(distances):
            if number % spacing == 0:
                query = self._trial.queries[number]
                right, wrong = judge.right_and_wrong(query)
                order = np.lexsort((right, row))
                answers = order[(right | wrong)[order]][:_ANSWERS]
                marked = [(self._trial.gallery[i], _RIGHT_COLOUR if right[i] else _WRONG_COLOUR) for i in answers]
                self._rows.append([(query, _QUERY_COLOUR), *marked])
            yield row

    def save(self, path: Path) -> None:
        width, height = (side + 2 * _BORDER + _GAP for side in _CROP_SIZE)
        sheet = Image.new("RGB", (width * (_ANSWERS + 1) + 2 * _GAP, height * len(self._rows)), "white")
        for line, row in enumerate(self._rows):
            for column, (sample, colour) in enumerate(row):
                crop = Image.fromarray(read_crop(sample.crops[len(sample.crops) // 2])).resize(_CROP_SIZE)
                left = column * width + (2 * _GAP if column else 0)
                sheet.paste(ImageOps.expand(crop, _BORDER, colour), (left, line * height))
        sheet.save(path)
