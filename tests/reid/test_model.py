import copy

import pytest
import torch

from reid_pipeline.reid.layers import GeM, InstanceBatchNorm, NonLocal
from reid_pipeline.reid.model import AGW, normalise
from reid_pipeline.reid.slimming import slim
from reid_pipeline.reid.spec import ModelSpec


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def count_parameters(model):
    return sum(parameter.numel() for parameter in model.parameters())


def test_the_default_network_has_the_published_size():
    with torch.device("meta"):
        model = AGW(ModelSpec())
        maps = model.trunk(model.stem(torch.zeros(2, 3, 256, 128)))
    assert count_parameters(model) == 23_540_816
    assert maps.shape == (2, 2048, 16, 8)


@pytest.mark.parametrize("width", [1, 4])
def test_non_local_equals_the_all_pairs_definition(width):
    block, x = NonLocal(8, width).eval(), torch.randn(2, 8, 5, 3)
    assert torch.equal(block(x), x)

    torch.nn.init.normal_(block.W[1].weight)
    theta, phi, g = (layer(x).flatten(2) for layer in (block.theta, block.phi, block.g))
    attention = torch.einsum("nci,ncj->nij", theta, phi) / 15
    attended = torch.einsum("nij,ncj->nci", attention, g).unflatten(2, (5, 3))
    torch.testing.assert_close(block(x), x + block.W(attended))


def test_gem_is_a_generalised_mean_that_survives_half_precision():
    maps = torch.tensor([[[[100.0, 200.0]]]], dtype=torch.float16)
    assert GeM(3, learn=True)(maps).item() == pytest.approx(4.5e6 ** (1 / 3))


def test_instance_norm_is_the_same_in_training_and_inference():
    layer, x = InstanceBatchNorm(8), torch.randn(2, 8, 4, 4)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    torch.testing.assert_close(layer.train()(x)[:, :4], layer.eval()(x)[:, :4])


def test_clips_pool_by_mean_or_by_one_gem_over_time():
    maps = torch.rand(6, 512, 2, 1) + 0.1
    by_mean, by_gem = (AGW(ModelSpec(depth=18, frame_pooling=kind)) for kind in ("mean", "gem"))
    torch.testing.assert_close(by_mean.pool(maps, 3)[1], by_mean.pool(maps[3:]).mean(0))
    torch.testing.assert_close(by_gem.pool(maps, 3)[1], maps[3:].pow(3).mean((0, 2, 3)).pow(1 / 3))


@pytest.mark.parametrize("two_stream", [False, True])
def test_only_a_two_stream_model_treats_infrared_differently(two_stream):
    model, images = AGW(ModelSpec(depth=18, two_stream=two_stream)).eval(), torch.randn(1, 3, 32, 16)
    assert torch.equal(model(images), model(images, infrared=True)) != two_stream


def test_normalise_uses_each_channels_statistics():
    spec = ModelSpec(mean=(0, 0.5, 1), std=(1, 0.25, 2))
    assert normalise(torch.ones(1, 3, 2, 2), spec)[0, :, 1, 1].tolist() == [1, 2, 0]


@torch.no_grad()
def test_slimming_drops_dead_channels_but_keeps_constant_ones():
    model = AGW(ModelSpec(ibn=True)).eval()
    block = model.layer2[1]
    block.bn1.IN.weight[:40] = 0
    block.bn2.weight[10:] = 0
    block.bn2.bias[100:110] = 1
    images = torch.randn(2, 3, 64, 32)
    slimmed = slim(copy.deepcopy(model))
    assert slimmed.layer2[1].conv2.weight.shape[:2] == (32, 32 + 64)
    torch.testing.assert_close(slimmed(images), model(images))
