"""Readers for the published data sets, by name."""

from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets import cuhk03, image, infrared, partial, tracklets, video
from reid_pipeline.reid.datasets.base import Dataset

DATASETS: dict[str, type[Dataset]] = {
    "market1501": image.Market1501,
    "msmt17": image.MSMT17,
    "cuhk03-np": cuhk03.CUHK03Detected,
    "cuhk03-np-labelled": cuhk03.CUHK03Labelled,
    "folders": image.PersonFolders,
    "tracklets": tracklets.MarketTracklets,
    "mars": video.Mars,
    "mars-official": video.MarsOfficial,
    "prid2011": video.Prid2011,
    "ilids-vid": video.IlidsVid,
    "sysu-mm01": infrared.SysuAllSearch,
    "sysu-mm01-indoor": infrared.SysuIndoor,
    "regdb": infrared.RegDBVisibleToThermal,
    "regdb-thermal": infrared.RegDBThermalToVisible,
    "partial-reid": partial.PartialReid,
    "partial-ilids": partial.PartialIlids,
}


def open_dataset(name: str, root: str | Path, split: int = 0) -> Dataset:
    if name not in DATASETS:
        raise ReidError(f"unknown data set '{name}' (known: {', '.join(DATASETS)})")
    return DATASETS[name](Path(root), split)
