"""Visible-infrared data sets: SYSU-MM01 and RegDB."""

import random
from collections.abc import Iterator
from itertools import product

from reid_pipeline.reid.datasets.base import Dataset
from reid_pipeline.reid.datasets.samples import Sample, Trial, images_in, listed_images, locate, parsing

_SYSU_INFRARED_CAMERAS = (3, 6)
_SYSU_GALLERY_DRAWS = 10


class SysuAllSearch(Dataset):
    gallery_cameras: tuple[int, ...] = (1, 2, 4, 5)

    def training_samples(self) -> list[Sample]:
        people = sorted(self._people("train") + self._people("val"))
        return [sample for folder in self._folders(people, (1, 2, 3, 4, 5, 6)) for sample in folder]

    def trials(self) -> list[Trial]:
        people = self._people("test")
        queries = [sample for folder in self._folders(people, _SYSU_INFRARED_CAMERAS) for sample in folder]
        folders = list(self._folders(people, self.gallery_cameras))
        # Python's generator, these seeds and this order give the very galleries of the published figures.
        draws = [random.Random(seed) for seed in range(_SYSU_GALLERY_DRAWS)]
        galleries = [[draw.choice(folder) for folder in folders] for draw in draws]
        # Cameras 2 and 3 watch one room.
        return [Trial(queries, gallery, ignored_camera={3: 2}, rank_people=True) for gallery in galleries]

    def _people(self, part: str) -> list[int]:
        id_file = locate(self.root, f"exp/{part}_id.txt")
        with parsing(id_file):
            return sorted(int(person) for person in id_file.read_text().split(","))

    def _folders(self, people: list[int], cameras: tuple[int, ...]) -> Iterator[list[Sample]]:
        """The images of each person in each camera that saw them."""
        root = locate(self.root, "exp").parent
        for person, camera in product(people, cameras):
            if (folder := root / f"cam{camera}" / f"{person:04d}").is_dir():
                yield [Sample((path,), person, camera, camera in _SYSU_INFRARED_CAMERAS) for path in images_in(folder)]


class SysuIndoor(SysuAllSearch):
    gallery_cameras = (1, 2)


class RegDBVisibleToThermal(Dataset):
    splits = 10
    direction = ("visible", "thermal")

    def training_samples(self) -> list[Sample]:
        return self._read("train", "visible") + self._read("train", "thermal")

    def trials(self) -> list[Trial]:
        return [Trial(self._read("test", self.direction[0]), self._read("test", self.direction[1]))]

    def _read(self, part: str, modality: str) -> list[Sample]:
        list_file = locate(self.root, f"idx/{part}_{modality}_{self.split + 1}.txt")
        infrared = modality == "thermal"
        rows = listed_images(list_file, list_file.parent.parent)
        return [Sample((path,), person, int(infrared), infrared) for path, person in rows]


class RegDBThermalToVisible(RegDBVisibleToThermal):
    direction = ("thermal", "visible")
