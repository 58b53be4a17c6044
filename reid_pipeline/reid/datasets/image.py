"""Image data sets: Market-1501, MSMT17 and a plain folder per person."""

import re
from itertools import count
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets.base import Dataset
from reid_pipeline.reid.datasets.samples import Sample, Trial, folders_in, images_in, listed_images, locate, parsing

JUNK_PERSON = -1
_MARKET_NAME = re.compile(r"(-1|\d+)_c(\d+)")
TRAIN, QUERY, GALLERY = "bounding_box_train", "query", "bounding_box_test"


def market_name(person: int, camera: int, tracklet: int, position: int) -> str:
    """As Market-1501 has them, with the tracklet in place of the frame."""
    return f"{person:04d}_c{camera}s1_{tracklet:06d}_{position:02d}.jpg"


class Market1501(Dataset):
    """Also reads any data set repacked with Market's folders and `<person>_c<camera>` names."""

    def training_samples(self) -> list[Sample]:
        return self._read(TRAIN)

    def trials(self) -> list[Trial]:
        return [Trial(self._read(QUERY), self._read(GALLERY))]

    def _read(self, folder: str) -> list[Sample]:
        samples = []
        for path in images_in(locate(self.root, folder)):
            if not (name := _MARKET_NAME.match(path.name)):
                raise ReidError(f"the name of {path} does not start with <person>_c<camera>")
            samples.append(Sample((path,), int(name[1]), int(name[2])))
        return [sample for sample in samples if sample.person != JUNK_PERSON]


class MSMT17(Dataset):
    """Versions 1 and 2. Training includes the validation list, as the AGW authors' does."""

    def training_samples(self) -> list[Sample]:
        folder = locate(self.root, "train", "mask_train_v2")
        return self._read("train", folder) + self._read("val", folder)

    def trials(self) -> list[Trial]:
        folder = locate(self.root, "test", "mask_test_v2")
        return [Trial(self._read("query", folder), self._read("gallery", folder))]

    def _read(self, part: str, folder: Path) -> list[Sample]:
        list_file = locate(folder.parent, f"list_{part}.txt")
        with parsing(list_file):
            rows = listed_images(list_file, folder)
            return [Sample((path,), person, int(path.name.split("_")[2])) for path, person in rows]


class PersonFolders(Dataset):
    """`<person>/<image>`, optionally below `train/` and `test/`. Each test image queries all the others."""

    def training_samples(self) -> list[Sample]:
        return self._read("train")

    def trials(self) -> list[Trial]:
        samples = self._read("test")
        return [Trial(samples, samples)]

    def _read(self, part: str) -> list[Sample]:
        is_divided = any((self.root / name).is_dir() for name in ("train", "test"))
        folder = locate(self.root, part if is_divided else ".")
        if not (people := folders_in(folder)):
            raise ReidError(f"{folder} should hold one folder of images for each person")
        # Cameras are unknown. Giving each image its own makes a query ignore only itself.
        cameras = count()
        return [
            Sample((path,), person, next(cameras)) for person, each in enumerate(people) for path in images_in(each)
        ]
