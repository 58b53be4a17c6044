"""CUHK03 under the "new protocol" of Zhong et al. (2017), as the CUHK03-NP download or as the original MATLAB files."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets.base import Dataset
from reid_pipeline.reid.datasets.image import QUERY, TRAIN, Market1501
from reid_pipeline.reid.datasets.samples import Sample, Trial, locate, parsing, read_mat


class CUHK03Detected(Dataset):
    boxes = "detected"

    def training_samples(self) -> list[Sample]:
        pictures = self._pictures()
        return pictures.training_samples() if pictures else self._read("train")

    def trials(self) -> list[Trial]:
        pictures = self._pictures()
        return pictures.trials() if pictures else [Trial(self._read("query"), self._read("gallery"))]

    def _pictures(self) -> Market1501 | None:
        """CUHK03-NP has a folder in Market-1501's layout for each kind of box. `root` may be that folder, or above."""
        folders = (self.root.resolve(), self.root / self.boxes, *self.root.glob(f"*/{self.boxes}"))
        for folder in folders:
            if any((folder / part).is_dir() for part in (TRAIN, QUERY)):
                if folder.name in {"detected", "labeled"} - {self.boxes}:
                    raise ReidError(f"{folder} has the {folder.name} boxes, and this data set is of the {self.boxes}")
                return Market1501(folder)
        return None

    def _read(self, part: str) -> list[Sample]:
        archive = locate(self.root, "cuhk03_release/cuhk-03.mat", "cuhk-03.mat")
        protocol_file = locate(self.root, f"cuhk03_new_protocol_config_{self.boxes}.mat")
        samples = []
        with parsing(protocol_file):
            protocol = read_mat(protocol_file)
            names, people = protocol["filelist"].ravel(), protocol["labels"].ravel()
            for row in protocol[f"{part}_idx"].ravel().astype(int) - 1:
                pair, person, view, shot = map(int, Path(names[row].item()).stem.split("_"))
                crop = partial(_read_image, archive, self.boxes, pair - 1, person - 1, shot - 1)
                samples.append(Sample((crop,), int(people[row]), view))
        return samples


class CUHK03Labelled(CUHK03Detected):
    boxes = "labeled"


def _read_image(archive: Path, boxes: str, pair: int, person: int, shot: int) -> NDArray[np.uint8]:
    import h5py

    with parsing(archive), h5py.File(archive, "r") as file:
        # MATLAB writes column-major, so every array comes back with its axes reversed.
        cells = file[file[boxes][0, pair]]
        return np.ascontiguousarray(file[cells[shot, person]][()].T)
