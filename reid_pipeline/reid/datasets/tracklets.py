"""The folders that the `dataset` command writes, read as tracklets."""

from collections import defaultdict
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets.image import Market1501
from reid_pipeline.reid.datasets.samples import Sample, Trial


class MarketTracklets(Market1501):
    """Images whose names differ only after the last underscore are one tracklet. A query stands for its tracklet."""

    def training_samples(self) -> list[Sample]:
        return list(_tracklets(super().training_samples()).values())

    def trials(self) -> list[Trial]:
        images = super().trials()[0]
        gallery, asked = _tracklets(list(images.gallery)), _tracklets(list(images.queries))
        if missing := asked.keys() - gallery.keys():
            raise ReidError(f"the query tracklet {min(missing)} is not among the test images of {self.root}")
        return [Trial([gallery[name] for name in asked], list(gallery.values()))]


def _tracklets(images: list[Sample]) -> dict[str, Sample]:
    parts = defaultdict(list)
    for image in images:
        parts[Path(str(image.crops[0])).stem.rpartition("_")[0]].append(image)
    return {
        name: Sample(tuple(image.crops[0] for image in own), own[0].person, own[0].camera)
        for name, own in parts.items()
    }
