import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch

from reid_pipeline import ReidError
from reid_pipeline.core.geometry import ious
from reid_pipeline.detectors import hugging_face
from reid_pipeline.detectors.catalog import load_detector
from reid_pipeline.runtime.gpu import GpuNetwork
from reid_pipeline.runtime.sample_photo import load_photo

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
PHOTO = cv2.resize(load_photo(), (480, 640), interpolation=cv2.INTER_AREA)


@pytest.mark.slow
@pytest.mark.parametrize(("precision", "least_iou"), [("fp32", 0.99), ("auto", 0.9)])
def test_yolo_agrees_with_ultralytics(yolo, precision, least_iou):
    from ultralytics import YOLO

    theirs = YOLO(yolo)(PHOTO[..., ::-1].copy(), classes=[0], conf=0.7, device="cpu")[0].boxes
    [ours] = load_detector(yolo, precision=precision).detect([PHOTO])
    ours = ours[ours.scores > 0.7]
    assert len(ours) == len(theirs) == 3
    assert ious(ours.boxes, theirs.xyxy.numpy()).max(0).min() > least_iou


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["yolo26n.yaml", "yolov8n-pose.yaml"])
def test_other_ultralytics_heads_decode_as_their_own(tmp_path, architecture):
    from ultralytics import YOLO

    from reid_pipeline.detectors.yolo_module import load_yolo

    model = YOLO(architecture).model.eval()
    model.names = {index: "person" if index == 0 else str(index) for index in model.names}
    model.model[-1].end2end = False
    torch.save({"model": model}, tmp_path / "a.pt")
    images = torch.rand(1, 3, 64, 96)
    with torch.no_grad():
        ours, theirs = load_yolo(tmp_path / "a.pt")[0](images)[0], model(images)[0][0]
    assert ours[:, 4].sigmoid() == pytest.approx(theirs[4], rel=1e-3)
    assert 8 * (ours[:96, 0] + ours[:96, 2]) == pytest.approx(theirs[2, :96], rel=1e-3)


@pytest.mark.slow
def test_a_checkpoint_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Payload()}, tmp_path / "a.pt")
    with pytest.raises(ReidError, match=r"a\.pt is not an Ultralytics checkpoint"):
        load_detector(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "torch", pytest.param("cuda", marks=needs_cuda)])
def test_a_saved_transformers_detector_with_sigmoid_scores(tmp_path, monkeypatch, device):
    import transformers as hub

    if device == "torch":  # The GPU's code, on a CPU.
        device = "cpu"
        monkeypatch.setattr(hugging_face, "load_network", lambda b, *_: GpuNetwork(b, b.source(), ["cpu"], "fp32"))

    backbone = hub.ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"])
    config = hub.ConditionalDetrConfig(
        backbone_config=backbone, encoder_layers=1, decoder_layers=1, num_queries=1, id2label={0: "car", 1: "Person"}
    )
    torch.manual_seed(0)
    model = hub.ConditionalDetrForObjectDetection(config).eval()
    processor = hub.ConditionalDetrImageProcessor(size={"height": 64, "width": 96})
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    image = cv2.resize(PHOTO, (96, 64))
    output = model(**processor(image, return_tensors="pt"))
    [theirs] = processor.post_process_object_detection(output, 0, [(64, 96)])
    [ours] = load_detector(tmp_path, device, "fp32").detect([image])
    person = theirs["labels"] == 1
    assert ours.scores == pytest.approx(theirs["scores"][person].detach().numpy(), abs=1e-3)
    assert ours.boxes == pytest.approx(theirs["boxes"][person].detach().numpy().clip(0, [96, 64] * 2), abs=0.1)
    assert np.all(ours.boxes[:, 2:] > ours.boxes[:, :2])


def test_a_missing_file_is_not_taken_for_a_hub_name():
    with pytest.raises(ReidError, match=r"models/mine\.pt is not a file"):
        load_detector("models/mine.pt")


@pytest.mark.slow
def test_dependencies_neither_report_nor_install():
    script = """
from reid_pipeline.runtime.environment import restrain_dependencies
restrain_dependencies()
from huggingface_hub import constants
from openvino_telemetry import Telemetry
from ultralytics import utils
from ultralytics.utils.events import events
assert not (events.enabled or utils.ONLINE or utils.AUTOINSTALL) and utils.SAFE_LOAD
assert Telemetry.opted_out_by_env() and constants.HF_HUB_DISABLE_TELEMETRY
"""
    plain = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "SYSTEMROOT")}
    assert subprocess.run([sys.executable, "-c", script], env=plain).returncode == 0
