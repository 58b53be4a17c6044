"""The GPU code, on PyTorch's CPU device and on CUDA where there is one."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from reid_pipeline.core.geometry import ious
from reid_pipeline.detectors import yolo as yolo_detector
from reid_pipeline.detectors.catalog import load_detector
from reid_pipeline.reid import embedder
from reid_pipeline.runtime import cuda, gpu
from reid_pipeline.runtime.blueprint import Blueprint
from reid_pipeline.runtime.gpu import GpuNetwork
from reid_pipeline.runtime.sample_photo import load_photo, sample_crops

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
LEVELS = list(range(1, 13))


class Level(torch.nn.Module):
    def forward(self, images):
        return (images.mean((1, 2, 3))[:, None] * 255).round()


def network_of(module, device="cpu", **options):
    blueprint = Blueprint("net", "", type(module), (4, 4), **{"gpu_batch": 2, "replayable": True} | options)
    return GpuNetwork(blueprint, module, [f"{device}:0" if device == "cuda" else device], "fp32")


def levels_through(network, side=4):
    return np.concatenate(network.run([np.full((side, side, 3), level, np.uint8) for level in LEVELS])).tolist()


@pytest.fixture
def checkpoint(request):
    """scripts/check_gpu.py names one, so that these tests also run where there is no ../shared."""
    return os.environ.get("REID_PIPELINE_TEST_YOLO") or request.getfixturevalue("yolo")


@pytest.fixture
def replays(monkeypatch):
    """Counts replays. On a CPU a stand-in records: like a graph, it reads one tensor and overwrites another."""
    counted = []

    def stand_in(forward):
        output = torch.empty_like(forward())
        return lambda: output.copy_(forward())

    def counting(record):
        def recorder(forward):
            replay = record(forward)
            return lambda: counted.append(1) or replay()

        return recorder

    monkeypatch.setattr(gpu, "_RECORDERS", {"cpu": counting(stand_in), "cuda": counting(gpu.record_graph)})
    return counted


def through_pytorch(monkeypatch, device, precision):
    """Two replicas, also where there is only one device."""
    devices = ["cpu"] * 2 if device == "cpu" else ["cuda:0", f"cuda:{torch.cuda.device_count() - 1}"]

    def load(blueprint, *_):
        return GpuNetwork(replace(blueprint, gpu_batch=2), blueprint.source(), devices, precision)

    monkeypatch.setattr(yolo_detector, "load_network", load)


@on_each_device
def test_replays_see_new_images_and_leave_earlier_results_alone(replays, device):
    assert levels_through(network_of(Level(), device)) == LEVELS
    assert len(replays) == 1 + 3  # The comparison, and the batches after the third.


def test_graphs_are_limited_in_number_and_to_networks_that_allow_them(replays, monkeypatch):
    assert levels_through(network_of(Level(), replayable=False)) == LEVELS
    assert not replays
    monkeypatch.setattr(gpu, "MOST_GRAPHS", 1)
    network = network_of(Level())
    assert levels_through(network, side=4) == levels_through(network, side=8) == LEVELS
    assert len(replays) == 4


@pytest.mark.parametrize(
    ("record", "cause"), [(lambda forward: lambda: forward() + 1, "results differ"), (lambda _: 1 / 0, "by zero")]
)
def test_a_graph_that_differs_or_fails_is_dropped(monkeypatch, caplog, record, cause):
    monkeypatch.setattr(gpu, "_RECORDERS", {"cpu": record})
    monkeypatch.setattr(gpu.log, "handlers", [caplog.handler])
    assert levels_through(network_of(Level())) == LEVELS
    assert cause in caplog.text


def test_no_graph_is_replayed_after_another_on_its_stream_was_dropped(monkeypatch):
    recorded = []

    def record(forward):
        recorded.append(own := {"workspace": True})
        if len(recorded) == 2:
            recorded[0]["workspace"] = False
            raise RuntimeError("disturbed")
        return lambda: forward() * own["workspace"]

    monkeypatch.setattr(gpu, "_RECORDERS", {"cpu": record})
    network = network_of(Level())
    assert [levels_through(network, side) for side in (4, 8, 4)] == [LEVELS] * 3
    assert len(recorded) == 3


def test_fp32_is_not_tf32_and_the_setting_is_given_back():
    class Precision(Level):
        def forward(self, images):
            return super().forward(images) * (torch.backends.cudnn.conv.fp32_precision == "ieee")

    assert levels_through(network_of(Precision())) == LEVELS
    assert torch.backends.cudnn.conv.fp32_precision == "tf32" and torch.backends.cudnn.allow_tf32


def test_a_gpu_that_pytorch_has_no_kernels_for_is_not_usable(monkeypatch, caplog):
    def ones(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(cuda.log, "handlers", [caplog.handler])
    assert not cuda.has_usable_gpu.__wrapped__()
    assert "no kernel image" in caplog.text


@on_each_device
@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")])
def test_running_out_of_memory_shrinks_the_batch(device, error):
    class Greedy(Level):
        def forward(self, images):
            if len(images) > 2:
                raise error
            return super().forward(images)

    assert levels_through(network_of(Greedy(), device, gpu_batch=8)) == LEVELS


def test_other_errors_are_not_taken_for_lack_of_memory():
    with pytest.raises(RuntimeError, match="to have 5 channels"):
        levels_through(network_of(torch.nn.Conv2d(5, 1, 1)))


@on_each_device
def test_only_likely_rows_come_back_with_their_numbers(device):
    class Rows(torch.nn.Module):
        def forward(self, images):
            return (images[:, 0] * 255).round()

    image = np.zeros((3, 2, 3), np.uint8)
    image[..., 0] = [[7, 9], [8, 0], [6, 5]]
    found = network_of(Rows(), device, least_score=5).run([0 * image, image])
    assert found[0].shape == (0, 3)
    assert found[1].tolist() == [[7, 9, 0], [6, 5, 2]]


@pytest.mark.slow
@on_each_device
def test_cameras_that_share_batches_get_openvinos_boxes_in_any_company(checkpoint, monkeypatch, replays, device):
    views = [cv2.resize(load_photo(), size, interpolation=cv2.INTER_AREA) for size in ((120, 160), (100, 130))]
    cameras = [[view, 0 * view, view[:, ::-1].copy()] for view in views] * 4
    reference = load_detector(checkpoint, "cpu", "fp32")
    through_pytorch(monkeypatch, device, "fp32")
    detector = load_detector(checkpoint, "cpu", "fp32")
    alone = [[detector.detect([image])[0] for image in images] for images in cameras[:2]]
    for images, found in zip(cameras, alone, strict=False):
        assert len(found[0]) >= 3 and not len(found[1])
        for ours, theirs in zip(found, reference.detect(images), strict=True):
            assert ours[ours.scores > 0.5].boxes == pytest.approx(theirs[theirs.scores > 0.5].boxes, abs=0.5)
    replays.clear()
    with ThreadPoolExecutor(len(cameras)) as threads:
        for together, expected in zip(threads.map(detector.detect, cameras), alone * 4, strict=True):
            for ours, theirs in zip(together, expected, strict=True):
                assert np.array_equal(ours.boxes, theirs.boxes) and np.array_equal(ours.scores, theirs.scores)
    assert len(replays) > 2


@pytest.mark.slow
@on_each_device
def test_yolo_in_half_precision_finds_openvinos_boxes(checkpoint, monkeypatch, device):
    view = cv2.resize(load_photo(), (120, 160), interpolation=cv2.INTER_AREA)
    [exact] = load_detector(checkpoint, "cpu", "fp32").detect([view])
    through_pytorch(monkeypatch, device, "fp16")
    [half] = load_detector(checkpoint, "cpu").detect([view])
    assert ious(exact[exact.scores > 0.5].boxes, half.boxes).max(1).min() > 0.97


@needs_cuda
def test_both_networks_replay_side_by_side_in_half_precision_as_they_ran_eagerly(checkpoint, replays):
    detector, describer = load_detector(checkpoint, "cuda"), embedder.Embedder(None, "cuda")
    photo, crops = cv2.resize(load_photo(), (480, 640)), sample_crops(5, (256, 128), count=5)
    calls = [lambda: detector.detect([photo])[0].boxes, lambda: describer.embed(crops)]
    with ThreadPoolExecutor(2) as threads:
        for results in threads.map(lambda call: [call() for _ in range(10)], calls):
            assert all(np.array_equal(result, results[0]) for result in results)
    assert len(replays) == 2 * (1 + 7)


@needs_cuda
def test_cuda_goes_on_after_a_recording_that_really_fails(replays):
    class Waiting(Level):
        def forward(self, images):
            return super().forward(images) + 0 * images.sum().item()

    assert levels_through(network_of(Waiting(), "cuda")) == LEVELS
    assert not replays
    assert levels_through(network_of(Level(), "cuda")) == LEVELS
    assert replays
