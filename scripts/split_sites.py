"""Divide the small Re-ID sets into people to train on and people to test on: split_sites.py SETS OUT

SETS holds a folder of crops for each set, named as in Market-1501 (<person>_c<camera>...jpg). OUT gets a folder for
each in Market-1501's layout, for `train` and `evaluate`. The test has one picture for each person and camera, the
first: camera 1's are the queries, and the other cameras' are the gallery.
"""

import shutil
import sys
from pathlib import Path

from reid_pipeline.reid.datasets.image import GALLERY, QUERY, TRAIN

# The share of each set's people, from the lowest number up, who are kept out of all training.
HELD_OUT = {"cuhk03": 0.0, "cuhk01": 0.5, "3dpes": 0.5, "prid": 1.0, "caviar": 1.0}


def split(crops: Path, held_out: float, out: Path) -> None:
    paths = sorted(crops.glob("*.jpg"))
    people = sorted({path.name.split("_")[0] for path in paths})
    tested = set(people[: round(len(people) * held_out + 0.01)])
    shown = set()
    for path in paths:
        person, view = path.name.split("_")[:2]
        camera = view.split("s")[0]
        if (person, camera) in shown:
            continue
        if person in tested:
            shown.add((person, camera))
        folder = out / (TRAIN if person not in tested else QUERY if camera == "c1" else GALLERY)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for name, share in HELD_OUT.items():
        split(Path(sys.argv[1]) / name, share, Path(sys.argv[2]) / name)
