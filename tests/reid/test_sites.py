"""Training on several data sets at once."""

import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.checkpoints import load_model
from reid_pipeline.reid.datasets.samples import Sample
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training import camera_faults
from reid_pipeline.reid.training.config import BatchConfig
from reid_pipeline.reid.training.losses import weighted_triplet_loss
from reid_pipeline.reid.training.prototypes import PrototypeObjective
from reid_pipeline.reid.training.run import train
from reid_pipeline.reid.training.sampling import plan_epoch
from reid_pipeline.reid.training.starting_weights import starting_model

pytestmark = pytest.mark.usefixtures("one_thread")


@given(st.lists(st.integers(3, 40), min_size=2, max_size=4), st.integers(0, 99))
def test_groups_come_from_one_site_and_sites_take_their_share(people, seed):
    samples = [
        Sample((), person, camera, site=site)
        for site, count in enumerate(people)
        for person in range(count)
        for camera in (1, 1, 1, 2)
    ]
    plan = plan_epoch(samples, ModelSpec(), BatchConfig(people=6, samples=2), np.random.default_rng(seed), steps=50)
    site, person, camera = np.array([(each.site, each.person, each.camera) for each in samples])[plan].T.reshape(
        3, 2, 3, 2, 50
    )
    assert (site == site[:, :1, :1]).all() and (person[:, :, 0] == person[:, :, 1]).all()
    assert (np.diff(np.sort(person[:, :, 0], axis=1), axis=1) > 0).all() and (camera[:, :, 0] != camera[:, :, 1]).all()
    assert np.bincount(site.ravel()) / site.size == pytest.approx(np.sqrt(people) / np.sqrt(people).sum(), abs=0.011)


def test_people_of_other_sites_are_no_negatives(recipe):
    features, labels, sites = torch.randn(8, 5), torch.arange(8) // 2, torch.arange(8) // 4
    apart = sum(weighted_triplet_loss(features[part], labels[part]) for part in (sites == 0, sites == 1)) / 2
    assert weighted_triplet_loss(features, labels, sites=sites) == pytest.approx(apart.item(), abs=1e-5)

    config = recipe()
    objective = PrototypeObjective(AGW(config.model), config, sites=torch.arange(4))
    losses = [objective(torch.randn(8, 3, 32, 16), labels)["loss"].item() for _ in range(2)]
    assert losses == [0, 0] and objective.prototypes.norm(dim=1) == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["agw", "prototypes"])
def test_the_command_trains_on_sites_with_different_layouts(command, recipe, market, tmp_path, loss):
    for path in (market / "bounding_box_train").iterdir():
        (folder := tmp_path / "shop" / path.name[:4]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    faults = dict.fromkeys(("tint", "dim", "compress", "from_above"), 0.5)
    config = recipe(dataset=["market1501", "folders"], loss={"kind": loss}, augmentation=faults)
    (tmp_path / "recipe.yaml").write_text(config.model_dump_json())
    arguments = "train", "--config", tmp_path / "recipe.yaml", "--out", tmp_path / "out", "--data", market
    assert "names 2, but --data gives 1" in command(*arguments)[2]
    assert command(*arguments, "--data", tmp_path / "shop")[0] == 0
    state = torch.load(tmp_path / "out/checkpoint.pt")["objective"]
    assert len(state["classifier.weight" if loss == "agw" else "prototypes"]) == 16
    assert load_model(tmp_path / "out/model.safetensors")(torch.zeros(1, 3, 32, 16)).isfinite().all()


def test_one_folder_twice_is_refused(recipe, market, tmp_path):
    with pytest.raises(ReidError, match="same folder twice"):
        train(recipe(), [market, market], tmp_path)


@pytest.mark.parametrize("fault", [camera_faults.tint, camera_faults.dim, camera_faults.compress, camera_faults.blur])
@pytest.mark.parametrize("size", [(32, 16), (37, 21)])
def test_a_fault_changes_a_picture_and_leaves_it_recognisable(fault, size):
    torch.manual_seed(0)
    images = torch.nn.functional.interpolate(torch.rand(6, 3, 4, 2), size, mode="bilinear")
    changed = fault(images)
    assert changed.min() >= 0 and changed.max() <= 1 + 1e-6 and not torch.equal(changed, images)
    assert torch.corrcoef(torch.stack([images.flatten(), changed.flatten()]))[0, 1] > 0.6


@pytest.mark.slow
def test_siglip_starts_as_its_publisher_runs_it():
    from transformers import SiglipVisionConfig, SiglipVisionModel

    torch.manual_seed(0)
    published = SiglipVisionModel(SiglipVisionConfig(image_size=32)).eval()
    ours = starting_model(ModelSpec(architecture="siglip2", height=32, width=32), "random").eval()
    ours.load_published({name.removeprefix("vision_model."): each for name, each in published.state_dict().items()})
    images = torch.randn(2, 3, 32, 32)
    with torch.no_grad():
        assert torch.allclose(ours.pool(ours.trunk(images)), published(images).pooler_output, atol=1e-3)
