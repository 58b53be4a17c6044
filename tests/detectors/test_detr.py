"""The detector that runs where YOLO cannot be downloaded."""

import json
import logging

import numpy as np
import pytest
from hypothesis import given, settings, strategies

import reid_pipeline
from reid_pipeline.core.geometry import ious
from reid_pipeline.detectors import catalog, detr
from reid_pipeline.runtime.sample_photo import PEDESTRIANS, load_photo
from reid_pipeline.runtime.weights import DownloadError, hub_file


@pytest.fixture
def without_yolo(monkeypatch):
    def refuse(url, _):
        raise DownloadError(f"cannot download {url}")

    monkeypatch.setattr(catalog, "download", refuse)


@pytest.fixture
def snapshot():
    try:
        hub_file(catalog.FALLBACK, detr.WEIGHTS)
        return hub_file(catalog.FALLBACK, "config.json").parent
    except DownloadError:
        pytest.skip("needs the Hugging Face hub")


@pytest.mark.slow
def test_it_finds_the_people_of_a_photo_and_keeps_the_identity_that_older_runs_stored(without_yolo, snapshot):
    detector = catalog.load_detector(device="cpu")
    [found] = detector.detect([load_photo()[::2, ::2]])
    assert (ious(np.array(PEDESTRIANS) / 2, found.boxes[found.scores > 0.8]).max(1) > 0.8).all()
    assert (detector.record.name, detector.record.fingerprint) == (catalog.FALLBACK, snapshot.name)


@pytest.mark.slow
def test_shop_is_followed_well(without_yolo, snapshot, shared, tmp_path):
    reid_pipeline.run(shared / "scenes/shop", out=tmp_path / "run", device="cpu")
    assert reid_pipeline.score(tmp_path / "run", shared / "scenes/shop").idf1 >= 65


def test_with_no_hub_either_both_causes_are_named(without_yolo, monkeypatch):
    monkeypatch.setattr(catalog, "hub_file", catalog.download)
    with pytest.raises(reid_pipeline.ReidError, match=r"yolo11n\.pt.*out of reach too"):
        catalog.load_detector(device="cpu")


@pytest.mark.parametrize(("kind", "labels", "expected"), [("detr", 91, True), ("detr", 2, False), ("yolos", 91, False)])
def test_only_detr_as_published_is_cut_down(tmp_path, kind, labels, expected):
    assert not detr.is_coco_detr(str(tmp_path))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind, "id2label": dict.fromkeys(range(labels))}))
    assert detr.is_coco_detr(str(tmp_path)) == expected


@settings(derandomize=True, deadline=None)
@given(strategies.integers(64, 4096), strategies.integers(64, 4096))
def test_a_frame_of_any_shape_costs_about_its_area(height, width):
    size = detr.input_size(height, width)
    assert size[0] % 32 == size[1] % 32 == 0
    assert 0.6 < size[0] * size[1] / (detr.WIDTH_SHARE * max(height * width, detr.LEAST_PIXELS)) < 1.7


def test_int8_may_move_a_person_to_another_query_but_not_lose_them():
    exact = np.array([[0.3, 0.5, 0.2, 0.6, 6], [0.7, 0.5, 0.2, 0.6, 6], [0.3, 0.5, 0.2, 0.6, -6]])
    assert detr._people_agree([exact], [exact[::-1]]) and not detr._people_agree([exact], [exact[1:]])


@pytest.mark.slow
def test_loading_leaves_the_host_programs_logging_and_progress_bars(tmp_path):
    from huggingface_hub.utils import are_progress_bars_disabled
    from transformers.utils import logging as theirs

    from reid_pipeline.detectors.hugging_face_module import PersonQueries

    def state():
        theirs.set_tqdm_hook(hook := theirs.set_tqdm_hook(None))
        return logging.getLogger("transformers").level, theirs.is_progress_bar_enabled(), hook

    before = state(), are_progress_bars_disabled()
    with pytest.raises(reid_pipeline.ReidError, match="cannot load"):
        PersonQueries(str(tmp_path))
    assert (state(), are_progress_bars_disabled()) == before and before[0][0] != logging.ERROR
