"""From what the user typed to a detector."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.detectors.base import Detector
from reid_pipeline.detectors.detr import WEIGHTS, DetrDetector, is_coco_detr
from reid_pipeline.detectors.hugging_face import HuggingFaceDetector
from reid_pipeline.detectors.yolo import YoloDetector
from reid_pipeline.runtime.devices import choose_device
from reid_pipeline.runtime.weights import DownloadError, download, hub_file

log = logging.getLogger(__name__)

DEFAULT = "yolo11n"
FALLBACK = "facebook/detr-resnet-50"
_YOLO_NAME = re.compile(r"(yolo(v8|11|12|26)[nsmlx])(\.pt)?")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def load_detector(name_or_path: str | Path | None = None, device: str = "auto", precision: str = "auto") -> Detector:
    """An Ultralytics name or .pt file, or a Hugging Face name or folder. None means the default."""
    device = choose_device(device)
    if name_or_path is None:
        return _load_default(device, precision)
    name, path = str(name_or_path), Path(name_or_path).expanduser()
    if path.is_file():
        return YoloDetector(path, device, precision)
    if path.is_dir():
        return _load_from_transformers(str(path), device, precision)
    if yolo := _YOLO_NAME.fullmatch(name):
        release = "v8.4.0" if yolo[2] == "26" else "v8.3.0"
        url = f"https://github.com/ultralytics/assets/releases/download/{release}/{yolo[1]}.pt"
        return YoloDetector(download(url, None), device, precision)
    if _HUB_NAME.fullmatch(name) and path.suffix != ".pt":
        return _load_from_transformers(name, device, precision)
    raise ReidError(f"the detector {name} is not a file or folder, nor a name such as {DEFAULT} or {FALLBACK}")


def _load_from_transformers(source: str, device: str, precision: str) -> Detector:
    return (DetrDetector if is_coco_detr(source) else HuggingFaceDetector)(source, device, precision)


def _load_default(device: str, precision: str) -> Detector:
    try:
        return load_detector(DEFAULT, device, precision)
    except DownloadError as failure:
        note = f"{DEFAULT} could not be downloaded, so the detector is the slower {FALLBACK}."
        log.warning(note)  # Before its download and conversion, which take a while.
        try:
            hub_file(FALLBACK, WEIGHTS)
        except DownloadError as error:
            raise ReidError(f"{failure}; {FALLBACK} is out of reach too. Name a file with --detector") from error
    detector = load_detector(FALLBACK, device, precision)
    detector.record = replace(detector.record, note=note)
    return detector
