"""The contract of a data-set reader."""

from abc import ABC, abstractmethod
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets.samples import Sample, Trial


class Dataset(ABC):
    """Reads nothing until asked, so that evaluation needs only the test files and training only the others."""

    splits = 1
    """Small data sets publish several divisions into training and test people. Each needs its own model."""

    def __init__(self, root: Path, split: int = 0) -> None:
        if not 0 <= split < self.splits:
            raise ReidError(f"there is no split {split}: this data set has {self.splits}, counted from 0")
        self.root = root
        self.split = split

    @abstractmethod
    def training_samples(self) -> list[Sample]: ...

    @abstractmethod
    def trials(self) -> list[Trial]:
        """The tests whose mean is the published figure."""
