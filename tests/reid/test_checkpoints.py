"""The published files cannot be fetched in tests, so these write files in their documented layouts."""

import pickle
import re
import sys
import types

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.checkpoints import SPEC_KEY, load_model, save_model
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.published import translate
from reid_pipeline.reid.spec import ModelSpec

FASTREID = {"stem_relu": True, "resize": "bicubic"}
PIXEL_STATISTICS = {"pixel_mean": torch.full((1, 3, 1, 1), 127.5), "pixel_std": torch.full((1, 3, 1, 1), 63.75)}
STORED_STATISTICS = {"mean": (0.5,) * 3, "std": (0.25,) * 3}


def network(**settings):
    torch.manual_seed(0)
    model = AGW(ModelSpec(**{"depth": 18} | settings)).eval()
    for tensor in model.state_dict().values():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5)
    return model


def renamed(model, *rules):
    tensors = dict(model.state_dict())
    for pattern, replacement in rules:
        tensors = {re.sub(pattern, replacement, name): tensor for name, tensor in tensors.items()}
    return tensors


def in_authors_layout(model):
    return renamed(model, (r"^(stem\.|(?=layer|NL_))", "base.")) | {"classifier.weight": torch.zeros(5, 512)}


def in_fastreid_layout(model, neck="heads.bnneck."):
    rules = (r"^(stem\.|(?=layer|NL_))", "backbone."), ("^global_pool", "heads.pool_layer"), (r"^bottleneck\.", neck)
    return renamed(model, *rules)


def assert_loads_as(path, model):
    loaded = load_model(path)
    assert loaded.spec == model.spec
    assert not loaded.training
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_our_files_carry_their_spec(tmp_path):
    model = network(ibn=True, two_stream=True, height=96, width=48, resize="lanczos", non_local_width="half")
    save_model(model, tmp_path / "full.safetensors", half=False)
    save_model(model, tmp_path / "half.safetensors")
    assert_loads_as(tmp_path / "full.safetensors", model)
    halved = load_model(tmp_path / "half.safetensors")
    torch.testing.assert_close(halved.state_dict(), model.state_dict(), rtol=1e-3, atol=1e-6)


def test_the_authors_state_dict_from_several_gpus(tmp_path):
    model = network()
    tensors = {f"module.{name}": tensor for name, tensor in in_authors_layout(model).items() if "tracked" not in name}
    torch.save(tensors, tmp_path / "agw.pth")
    assert_loads_as(tmp_path / "agw.pth", model)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.filterwarnings("ignore:Couldn't retrieve source code")
def test_the_authors_pickled_module_loads_without_its_code(tmp_path, monkeypatch, zipped):
    model = network()
    with monkeypatch.context() as patch:
        modeling = types.ModuleType("modeling")
        modeling.Baseline = type("Baseline", (torch.nn.Module,), {"__module__": "modeling"})
        patch.setitem(sys.modules, "modeling", modeling)
        baseline = modeling.Baseline()
        baseline.base = torch.nn.ModuleDict(dict(model.stem.named_children()))
        for name, child in model.named_children():
            if name != "stem":
                (baseline.base if name.startswith(("layer", "NL_")) else baseline).add_module(name, child)
        torch.save(baseline, tmp_path / "agw.pth", _use_new_zipfile_serialization=zipped)
    assert_loads_as(tmp_path / "agw.pth", model)


def test_the_authors_two_stream_file(tmp_path):
    size = {"height": 288, "width": 144, "resize": "lanczos"}
    model = network(two_stream=True, stem_relu=True, learn_gem_power=False, **size)
    model.global_pool.p.fill_(3)
    rules = ("^stem", "visible_module.visible"), ("^infrared_stem", "thermal_module.thermal"), (r"\.g\.", ".g.0.")
    tensors = renamed(model, *rules, ("^layer", "base_resnet.base.layer"))
    del tensors["global_pool.p"]
    for unused in ("visible_module.visible.layer1.0.conv1.weight", "base_resnet.base.conv1.weight"):
        tensors[unused] = torch.zeros(1)
    torch.save({"net": tensors, "cmc": np.ones(20, np.float32), "mAP": np.float64(0.5)}, tmp_path / "sysu.t")
    assert_loads_as(tmp_path / "sysu.t", model)


def test_the_authors_video_file(tmp_path):
    model = network(stem_relu=True, frame_pooling="gem", clip_length=6, reduced_width=64)
    tensors = renamed(model, (r"^(stem\.|(?=layer))", "base."), ("^reduction", "reduc.0"))
    unused = {"base.fc.weight": torch.zeros(1), "classifier.1.weight": torch.zeros(1)}
    torch.save({"state_dict": tensors | unused, "rank1": np.float32(0.8), "epoch": 3}, tmp_path / "mars.pth.tar")
    assert_loads_as(tmp_path / "mars.pth.tar", model)


@pytest.mark.parametrize("neck", ["heads.bnneck.", "heads.bottleneck.0."])
def test_fastreid_release_files(tmp_path, neck):
    model = network(ibn=True, **FASTREID, **STORED_STATISTICS)
    tensors = in_fastreid_layout(model, neck) | PIXEL_STATISTICS | {"heads.classifier.weight": torch.zeros(1)}
    tensors["heads.bnneck.num_batches_tracked"] = tensors.pop(f"{neck}num_batches_tracked")
    torch.save({"model": tensors, "optimizer": {"state": {0: torch.zeros(1)}}}, tmp_path / "market_agw.pth")
    assert_loads_as(tmp_path / "market_agw.pth", model)


@pytest.mark.parametrize(
    ("file_name", "settings"),
    [
        ("market_agw_R101-ibn.pth", {"depth": 101, "ibn": True}),
        ("market_sbs_R50.pth", {"height": 384}),
        ("market_agw_R34.pth", {"depth": 34, "non_local_width": "half"}),
        ("market_bot_R50.pth", {"non_local_width": 0, "gem_power": 1, "learn_gem_power": False}),
        ("recent_agw.pth", {"stem_ceil_pool": True, "learn_gem_power": False}),
    ],
)
def test_fastreid_variants_are_recognised(file_name, settings):
    is_recent = settings.get("stem_ceil_pool", False)
    spec = ModelSpec(**FASTREID, **settings, **({} if is_recent else STORED_STATISTICS))
    with torch.device("meta"):
        model = AGW(spec)
    stored = in_fastreid_layout(model) | ({"heads.weight": torch.zeros(1)} if is_recent else PIXEL_STATISTICS)
    if not spec.learn_gem_power:
        del stored["heads.pool_layer.p"]
    found, tensors = translate(stored, file_name)
    assert found == spec
    assert tensors.keys() == model.state_dict().keys()


@pytest.mark.parametrize(
    ("name", "tensor", "problem"),
    [
        ("bottleneck.running_var", None, "missing"),
        ("bottleneck.weight", torch.ones(3), "of the wrong shape"),
        ("bottleneck.weight", torch.full((512,), torch.nan), "not finite"),
        ("surprise", torch.ones(1), "unexpected"),
    ],
)
def test_loading_is_strict(tmp_path, name, tensor, problem):
    tensors = in_authors_layout(network()) | {name: tensor}
    save_file({name: each for name, each in tensors.items() if each is not None}, tmp_path / "agw.safetensors")
    with pytest.raises(ReidError, match=f"{name} is {problem}"):
        load_model(tmp_path / "agw.safetensors")


@pytest.mark.parametrize("save", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value))])
def test_code_in_a_pickle_is_not_run(tmp_path, save):
    class TouchesFile:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    save({"model": TouchesFile()}, tmp_path / "model.pth")
    with pytest.raises(ReidError, match="cannot load"):
        load_model(tmp_path / "model.pth")
    assert not (tmp_path / "touched").exists()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_is_refused(tmp_path):
    torch.jit.trace(torch.nn.Linear(1, 1), torch.zeros(1)).save(tmp_path / "model.pt")
    with pytest.raises(ReidError, match="TorchScript"):
        load_model(tmp_path / "model.pt")


@pytest.mark.parametrize(("spec", "cause"), [("{", "metadata"), ('{"depth": 7}', "depth"), ("{}", "missing")])
def test_bad_metadata_is_named(tmp_path, spec, cause):
    save_file({"x": torch.zeros(1)}, tmp_path / "model.safetensors", {SPEC_KEY: spec})
    with pytest.raises(ReidError, match=cause):
        load_model(tmp_path / "model.safetensors")


@given(st.sampled_from([b"", b"PK\x03\x04", b"\x80\x02", b"\x02" + bytes(7) + b"{"]), st.binary(max_size=40))
def test_any_junk_gives_a_clear_error(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "junk.pth"
    path.write_bytes(start + rest)
    with pytest.raises(ReidError, match=r"junk\.pth"):
        load_model(path)


def test_the_starter_keeps_its_input_size(shared):
    assert load_model(shared / "models" / "agw-starter.safetensors").spec == ModelSpec(height=128, width=64)
