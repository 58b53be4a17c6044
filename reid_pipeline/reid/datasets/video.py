"""Video data sets: MARS, PRID2011 and iLIDS-VID."""

import json
from abc import abstractmethod
from pathlib import Path

from reid_pipeline.reid.datasets.base import Dataset
from reid_pipeline.reid.datasets.image import JUNK_PERSON
from reid_pipeline.reid.datasets.samples import Sample, Trial, folders_in, images_in, locate, parsing, read_mat


class Mars(Dataset):
    """As the AGW authors use it: the queries are taken out of the gallery."""

    queries_in_gallery = False

    def training_samples(self) -> list[Sample]:
        return _without_junk(self._tracklets("train"))

    def trials(self) -> list[Trial]:
        tracklets = self._tracklets("test")
        query_file = locate(self.root, "info/query_IDX.mat")
        with parsing(query_file):
            rows = {int(row) - 1 for row in read_mat(query_file)["query_IDX"].ravel()}
            queries = [tracklets[row] for row in sorted(rows)]
        gallery = [each for row, each in enumerate(tracklets) if self.queries_in_gallery or row not in rows]
        return [Trial(_without_junk(queries), _without_junk(gallery))]

    def _tracklets(self, part: str) -> list[Sample]:
        folder = locate(self.root, f"bbox_{part}")
        name_file = locate(self.root, f"info/{part}_name.txt")
        with parsing(name_file):
            paths = [folder / name[:4] / name for name in name_file.read_text().split()]
        track_file = locate(self.root, f"info/tracks_{part}_info.mat")
        with parsing(track_file):
            rows = read_mat(track_file)[f"track_{part}_info"].astype(int).tolist()
            if not all(1 <= first <= last <= len(paths) for first, last, *_ in rows):
                raise ValueError(f"a tracklet lies outside the {len(paths)} lines of {name_file.name}")
            return [Sample(tuple(paths[first - 1 : last]), person, camera) for first, last, person, camera in rows]


class MarsOfficial(Mars):
    """As the data set's own kit has it: the queries stay in the gallery."""

    queries_in_gallery = True


def _without_junk(tracklets: list[Sample]) -> list[Sample]:
    return [tracklet for tracklet in tracklets if tracklet.person != JUNK_PERSON]


class _CameraPair(Dataset):
    """One tracklet for each person in each of two cameras. The first camera queries the second."""

    splits = 10

    @abstractmethod
    def _camera_folders(self) -> tuple[Path, Path]: ...

    @abstractmethod
    def _people(self, part: str) -> list[str]:
        """The folder names of the "train" or "test" people."""

    def training_samples(self) -> list[Sample]:
        return self._tracklets("train", 0) + self._tracklets("train", 1)

    def trials(self) -> list[Trial]:
        return [Trial(self._tracklets("test", 0), self._tracklets("test", 1))]

    def _tracklets(self, part: str, camera: int) -> list[Sample]:
        folder = self._camera_folders()[camera]
        return [Sample(tuple(images_in(folder / name)), i, camera) for i, name in enumerate(self._people(part))]


class Prid2011(_CameraPair):
    def _camera_folders(self) -> tuple[Path, Path]:
        return locate(self.root, "multi_shot/cam_a"), locate(self.root, "multi_shot/cam_b")

    def _people(self, part: str) -> list[str]:
        split_file = locate(self.root, "splits_prid2011.json")
        with parsing(split_file):
            return sorted(json.loads(split_file.read_text())[self.split][part])


class IlidsVid(_CameraPair):
    def _camera_folders(self) -> tuple[Path, Path]:
        return locate(self.root, "sequences/cam1"), locate(self.root, "sequences/cam2")

    def _people(self, part: str) -> list[str]:
        names = [folder.name for folder in folders_in(self._camera_folders()[0])]
        split_file = locate(self.root, "train-test people splits/train_test_splits_ilidsvid.mat")
        with parsing(split_file):
            positions = read_mat(split_file)["ls_set"][self.split].astype(int) - 1
            half = len(positions) // 2
            return sorted(names[i] for i in (positions[:half] if part == "test" else positions[half:]))
