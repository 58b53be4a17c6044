"""Read folders of crops whose names start with <person>_c<camera>, as Market-1501's do."""

import re
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets.image import GALLERY, QUERY
from reid_pipeline.reid.datasets.samples import images_in

Crops = dict[int, dict[int, list[Path]]]
"""Files by person, and then by camera."""

_NAME = re.compile(r"(-?\d+)_c(\d+)")


def read_crops(folder: Path) -> Crops:
    """Of a whole data set, only the test people are read. Junk and distractors, persons -1 and 0, are left out."""
    parts = [folder / name for name in (QUERY, GALLERY) if (folder / name).is_dir()] or [folder]
    crops: Crops = {}
    for path in (path for part in parts for path in images_in(part)):
        if not (name := _NAME.match(path.name)):
            raise ReidError(f"the name of {path} does not start with <person>_c<camera>")
        if (person := int(name[1])) > 0:
            crops.setdefault(person, {}).setdefault(int(name[2]), []).append(path)
    return crops
