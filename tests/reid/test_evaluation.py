"""Evaluation, embedding and the model commands, end to end."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from reid_pipeline.config.yaml_file import load_config
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.geometry import unit
from reid_pipeline.reid import catalog
from reid_pipeline.reid.checkpoints import load_model, save_model
from reid_pipeline.reid.datasets.samples import Sample, read_crop
from reid_pipeline.reid.evaluation.embedding import embed_samples
from reid_pipeline.reid.evaluation.run import embed_images
from reid_pipeline.reid.evaluation.whole_clips import WholeClipEmbedder
from reid_pipeline.reid.model import AGW, normalise
from reid_pipeline.reid.slimming import slim
from reid_pipeline.reid.spec import ModelSpec, resize_crop
from reid_pipeline.reid.training.config import TrainingConfig
from reid_pipeline.runtime.sample_photo import PEDESTRIANS, load_photo

EXACT = ("--precision", "fp32", "--device", "cpu")


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REID_PIPELINE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def saved_network(path, **settings):
    torch.manual_seed(0)
    save_model(AGW(ModelSpec(depth=18, height=32, width=16, **settings)), path)
    return path


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return saved_network(tmp_path_factory.mktemp("weights") / "tiny.safetensors", two_stream=True)


@torch.no_grad()
def embed_in_torch(model, crops, infrared=False):
    pixels = torch.from_numpy(np.stack([resize_crop(crop, model.spec) for crop in crops]))
    return unit(model(normalise(pixels.permute(0, 3, 1, 2) / 255, model.spec), infrared).numpy())


@pytest.mark.slow
def test_evaluate_prints_scores_and_draws_ranked_lists(command, market, weights, tmp_path):
    picture = tmp_path / "lists.png"
    status, printed, _ = command("evaluate", market, "--embedder", weights, "--json", "--picture", picture, *EXACT)
    scores = json.loads(printed)
    assert status == 0
    assert scores["rank1"] > 80 and scores.keys() >= {"rank5", "rank10", "mAP", "mINP"}
    colours = {colour for _, colour in Image.open(picture).getcolors(1 << 24)}
    assert {(0x1A, 0x98, 0x50), (0xD7, 0x30, 0x27)} <= colours

    assert "already exists" in command("evaluate", market, "--embedder", weights, "--picture", picture)[2]
    assert "mINP" in command("evaluate", market, "--embedder", weights, "--rerank", *EXACT)[1]


@pytest.mark.slow
@pytest.mark.parametrize("infrared", [False, True])
def test_embed_writes_unit_vectors_in_order(command, market, weights, tmp_path, infrared):
    images = sorted((market / "query").iterdir(), reverse=True)
    command("embed", *images, "--embedder", weights, "--to", tmp_path / "out.npy", *EXACT, *["--infrared"] * infrared)
    expected = embed_in_torch(load_model(weights), map(read_crop, images), infrared)
    assert np.allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-4)


def test_a_failed_embed_keeps_the_old_file(command, weights, tmp_path):
    (tmp_path / "broken.jpg").write_text("not an image")
    (tmp_path / "out.npy").write_text("precious")
    arguments = "embed", tmp_path / "broken.jpg", "--embedder", weights, *EXACT, "--to"
    assert "already exists" in command(*arguments, tmp_path / "out.npy")[2]
    assert "broken.jpg" in command(*arguments, tmp_path / "out.npy", "--overwrite")[2]
    assert "should end in .npy" in command(*arguments, tmp_path / "broken.jpg", "--overwrite")[2]
    assert (tmp_path / "out.npy").read_text() == "precious"


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".onnx", ".safetensors"])
def test_an_export_embeds_as_its_source_does(command, market, weights, tmp_path, suffix):
    exported = tmp_path / f"exported{suffix}"
    assert command("models", "export", weights, "--to", exported, "--infrared")[0] == 0
    images = sorted((market / "query").iterdir())
    found = embed_images(images, exported, infrared=True, device="cpu", precision="fp32")
    assert np.allclose(embed_images(str(images[0]), exported, infrared=True, precision="fp32"), found[:1], atol=1e-3)
    assert np.allclose(found, embed_in_torch(load_model(weights), map(read_crop, images), True), atol=1e-4)


class FirstPixel:
    spec = ModelSpec(clip_length=2)

    def embed(self, crops, infrared=False):
        return np.array([crop[0, 0] for crop in crops], np.float32)


@pytest.mark.parametrize(("sampling", "expected"), [("dense", [0.3, 0.4, 0.5]), ("single", [0.6, 0.8, 0])])
def test_a_tracklet_is_the_mean_of_its_clips_unit_vectors(sampling, expected):
    frames = [np.array([[colour]], np.uint8) for colour in ([3, 0, 0], [0, 0, 90], [0, 4, 0], [0, 0, 10])]
    tracklet = Sample(tuple(frame.copy for frame in frames), 0, 0)
    assert embed_samples(FirstPixel(), [tracklet], sampling, lambda count: None)[tracklet] == pytest.approx(expected)


def test_the_released_video_model_pools_whole_clips(tmp_path, figure):
    path = saved_network(tmp_path / "video.safetensors", frame_pooling="gem", clip_length=2)
    frames = [figure(1, 0), figure(2, 0)]
    tracklet, embedder = Sample(tuple(frame.copy for frame in frames), 0, 0), WholeClipEmbedder(path, "cpu")
    found = embed_samples(embedder, [tracklet], "dense", lambda count: None)[tracklet]
    # This untrained BNNeck only scales, so the frames' outputs pool as their features do.
    assert np.allclose(found, unit(np.cbrt((embedder.embed(frames) ** 3).mean(0))), atol=1e-5)


def test_names_download_with_their_checksum(command, monkeypatch, tmp_path):
    asked = []
    monkeypatch.setattr(catalog, "download", lambda *arguments: asked.append(arguments) or tmp_path)
    assert command("models", "download", "market-agw-r50")[1].strip() == str(tmp_path)
    assert asked[0][0].endswith("/v0.1.1/market_agw_R50.pth") and len(asked[0][1]) == 64
    assert "market-agw-r50" in command("models", "download", "market-agw")[2]
    assert command("models", "list")[1].count("untested") == len(catalog.DOWNLOADS)


def test_missing_bundled_weights_have_no_fallback(monkeypatch, tmp_path):
    monkeypatch.setattr(catalog, "BUNDLED_WEIGHTS", tmp_path / "gone.safetensors")
    with pytest.raises(ReidError, match="bundled weights are missing"):
        catalog.resolve_embedder(None)


@pytest.mark.slow
def test_the_bundled_weights_match_their_recipe_and_tell_people_apart():
    path = catalog.resolve_embedder(None)
    model = load_model(path)
    assert path.stat().st_size + catalog.LIGHT_WEIGHTS.stat().st_size < 45_000_000
    recipe = load_config(Path(__file__).parents[2] / "configs/bundled-finish.yaml", TrainingConfig)
    assert model.spec == recipe.model

    crops = [load_photo()[y0:y1, x0:x1] for x0, y0, x1, y1 in PEDESTRIANS]
    originals = embed_in_torch(model, crops)
    mirrored_and_dim = embed_in_torch(model, [(crop[::6, ::-6] * 0.7).astype(np.uint8) for crop in crops])
    assert (originals @ mirrored_and_dim.T).argmax(1).tolist() == [0, 1, 2]
    assert np.allclose(embed_in_torch(slim(model), crops), originals, atol=1e-4)
