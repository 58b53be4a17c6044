"""CUHK03 under the "new protocol" of Zhong et al. (2017), read straight from its MATLAB files."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reid_pipeline.reid.datasets.base import Dataset
from reid_pipeline.reid.datasets.samples import Sample, Trial, locate, parsing, read_mat


class CUHK03Detected(Dataset):
    boxes = "detected"

    def training_samples(self) -> list[Sample]:
        return self._read("train")

    def trials(self) -> list[Trial]:
        return [Trial(self._read("query"), self._read("gallery"))]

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
