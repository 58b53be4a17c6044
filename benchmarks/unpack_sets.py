"""Give the pictures of five small Re-ID sets the names that Market-1501 uses, in one folder of OUT for each set.

benchmarks/README.md says where to get the sets. scripts/split_sites.py then divides OUT into the training and test
people of the model card. A set that is already in OUT is left as it is.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from benchmarks.arguments import new_parser, run_script
from benchmarks.scenes import made_once
from reid_pipeline.reid.datasets.image import market_name
from reid_pipeline.reid.datasets.samples import images_in, parsing

JPEG_QUALITY = 97


class Picture(NamedTuple):
    path: Path
    person: tuple[int, ...]
    """People are numbered in the order of this key."""
    camera: int


def cuhk01(root: Path) -> Iterator[Picture]:
    """0012003.png is the third of person 12's four pictures, two from each camera."""
    for path in images_in(root / "CUHK01/campus"):
        with parsing(path):
            yield Picture(path, (int(path.stem[:4]),), 1 if int(path.stem[4:]) <= 2 else 2)


def cuhk03(root: Path) -> Iterator[Picture]:
    """0012_07.jpg is one of ten pictures, five from each camera. Both folders count their people from 0."""
    for part, folder in enumerate(("train", "val")):
        for path, person, shot in _named_in_parts(root / "detected" / folder):
            yield Picture(path, (part, person), 1 if int(shot) < 5 else 2)


def prid(root: Path) -> Iterator[Picture]:
    """0012_b.png is person 12 in camera B."""
    for path, person, camera in _named_in_parts(root / "PRID/archive"):
        yield Picture(path, (person,), 1 if camera == "a" else 2)


def caviar(root: Path) -> Iterator[Picture]:
    """0012_015.jpg is one of up to twenty pictures, of which the first ten are from one camera."""
    for path, person, shot in _named_in_parts(root / "CAVIAR4REID/archive"):
        yield Picture(path, (person,), 1 if int(shot) <= 10 else 2)


def three_dpes(root: Path) -> Iterator[Picture]:
    """12_34_FRAME_56_RGB.bmp is from clip 34. The camera is not given, so each of a person's clips counts as one."""
    cameras: dict[int, dict[str, int]] = {}
    for path, person, clip in _named_in_parts(root / "3DPeS/archive"):
        if not clip.isdecimal():  # Six pictures have a letter there. The model card's figures are without them.
            continue
        own = cameras.setdefault(person, {})
        yield Picture(path, (person,), own.setdefault(clip, len(own) + 1))


def _named_in_parts(folder: Path) -> Iterator[tuple[Path, int, str]]:
    for path in images_in(folder):
        with parsing(path):
            person, second = path.stem.split("_")[:2]
            yield path, int(person), second


def write_set(pictures: list[Picture], folder: Path) -> None:
    numbers = {key: number for number, key in enumerate(sorted({each.person for each in pictures}), 1)}
    for place, (path, person, camera) in enumerate(pictures):
        with Image.open(path) as image:
            image.convert("RGB").save(folder / market_name(numbers[person], camera, place, 0), quality=JPEG_QUALITY)


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--cuhk", type=Path, help="the folder that holds CUHK01/ and detected/")
    parser.add_argument("--peta", type=Path, help="the folder that holds PRID/, CAVIAR4REID/ and 3DPeS/")
    arguments = parser.parse_args()
    cuhk, peta = arguments.cuhk, arguments.peta
    if not (cuhk or peta):
        parser.error("give --cuhk, --peta or both")
    sets = {"cuhk01": cuhk01(cuhk), "cuhk03": cuhk03(cuhk)} if cuhk else {}
    sets |= {"prid": prid(peta), "caviar": caviar(peta), "3dpes": three_dpes(peta)} if peta else {}
    for name, pictures in sets.items():
        print(made_once(arguments.out / name, partial(write_set, list(pictures))), flush=True)


if __name__ == "__main__":
    run_script(main)
