"""Partial-body test sets: Partial-REID and Partial-iLIDS. Models for them are trained on Market-1501."""

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets.base import Dataset
from reid_pipeline.reid.datasets.samples import Sample, Trial, images_in, locate, parsing


class _TestOnly(Dataset):
    def training_samples(self) -> list[Sample]:
        raise ReidError("the partial data sets are for testing only: train on market1501")

    def _read(self, folder: str, camera: int | None = None) -> list[Sample]:
        """Images named `<person>_<n>`. With no camera given, n stands in for it."""
        samples = []
        for path in images_in(locate(self.root, folder)):
            with parsing(path):
                fields = path.stem.split("_")
                samples.append(Sample((path,), int(fields[0]), int(fields[1]) if camera is None else camera))
        return samples


class PartialReid(_TestOnly):
    def trials(self) -> list[Trial]:
        return [Trial(self._read("partial_body_images"), self._read("whole_body_images"))]


class PartialIlids(_TestOnly):
    def trials(self) -> list[Trial]:
        return [Trial(self._read("query", camera=0), self._read("gallery", camera=1))]
