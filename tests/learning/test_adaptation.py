import math
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import reid_pipeline
from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.store import open_store
from reid_pipeline.learning.adaptation import run as adapting
from reid_pipeline.learning.adaptation.check import Candidate, compare, hold_out
from reid_pipeline.learning.adaptation.contrast import ContrastObjective
from reid_pipeline.learning.adaptation.damping import fold_damping
from reid_pipeline.learning.adaptation.site_sample import Labels, SiteSample
from reid_pipeline.reid.checkpoints import load_model, save_model
from reid_pipeline.reid.model import AGW
from reid_pipeline.reid.spec import ModelSpec
from reid_pipeline.reid.training.config import TrainingConfig
from tests.staging import ColourEmbedder

PEOPLE = 40
NO_ROWS = np.zeros(0, int)


class Seen(SimpleNamespace):
    def __len__(self):
        return len(self.camera)


def site(noise):
    """Each person has a tracklet of two crops in each of two cameras."""
    person, row = np.arange(PEOPLE).repeat(2), np.arange(2 * PEOPLE).repeat(2)
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(PEOPLE, 16))[person[row]] + noise * rng.normal(size=(len(row), 16))
    sample = SimpleNamespace(seen=Seen(camera=np.tile([0, 1], PEOPLE)), row=row, clear=np.ones(len(row), bool))
    sample.together = np.zeros((2, 0), int)
    return sample, Candidate(embeddings, Labels(2 * person, (NO_ROWS, NO_ROWS), NO_ROWS))


def test_whole_people_are_held_out():
    sample, candidate = site(0)
    held_out, person = hold_out(sample, candidate.labels), candidate.labels.person[sample.row]
    assert held_out.mean() == 0.2 and not set(person[held_out]) & set(person[~held_out])


def test_a_better_embedder_is_kept_and_a_worse_one_is_not():
    (sample, worse), (_, better) = site(1.5), site(0.5)
    held_out = hold_out(sample, worse.labels)
    gain, loss = compare(sample, held_out, worse, better), compare(sample, held_out, better, worse)
    assert gain.across_cameras and (gain.before, gain.after) == (loss.after, loss.before)
    assert adapting.Stage("", "", gain).kept and not adapting.Stage("", "", loss).kept


def test_an_embedder_gains_nothing_by_confusing_strangers():
    sample, right = site(0.3)
    twins = right.labels.person // 4 * 4
    confused = Candidate(right.embeddings[2 * twins[sample.row]], replace(right.labels, person=twins))
    found = compare(sample, hold_out(sample, right.labels), right, confused)
    assert not adapting.Stage("", "", found).kept


def loss_of(embeddings, labels, different=True, trusted=False):
    """Clusters 0 and 1 are two people in one camera. Cluster 2 is someone in another."""
    config = TrainingConfig(model=ModelSpec(depth=18, reduced_width=3))
    same = np.eye(3, dtype=bool)
    tables = same.astype(np.float32), np.array([0, 0, 1]), same, ~same & different, np.full(3, trusted)
    objective = ContrastObjective(AGW(config.model), config, *tables).train()
    objective.features = lambda images: images
    return objective(torch.tensor(embeddings).float(), torch.tensor(labels))["loss"].item()


def test_only_sure_strangers_in_the_same_camera_are_pushed_away():
    assert loss_of([[1, 1, 0]], [0]) == pytest.approx(np.log(2))
    assert loss_of([[1, 1, 0]], [0], different=False) == 0
    assert loss_of([[1, 0, 1]], [0]) < 0.01


def test_a_wrong_label_is_ignored_unless_an_analyst_gave_it():
    batch = [[1, 0, 0]] * 16, [0] * 15 + [1]
    assert loss_of(*batch) < 0.01 < 0.3 < loss_of(*batch, trusted=True)


def test_labels_follow_decisions(stand_ins, two_cameras, tmp_path):
    people = reid_pipeline.run(two_cameras, out=tmp_path).results.people
    first, second = next(person for person in people if len(person.sightings) == 2).sightings

    def labelled_alike():
        with open_store(tmp_path) as store:
            sample = SiteSample.read(store, 100, math.inf)
            embeddings = ColourEmbedder().embed([crop.pixels for crop in sample.crops])
            person = dict(zip(sample.seen.ids, sample.label(store, embeddings).person, strict=True))
        return person[first.tracklets[0]] == person[second.tracklets[0]]

    assert labelled_alike()
    with open_store(tmp_path, write=True) as store:
        decisions.reject(store, first.tracklets[0], second.tracklets[0])
    assert not labelled_alike()


def test_too_few_people_are_declined_and_nothing_is_written(stand_ins, monkeypatch, two_cameras, tmp_path):
    record = reid_pipeline.run(two_cameras, out=tmp_path / "run").results.models["embedder"]
    loaded = SimpleNamespace(record=SimpleNamespace(**record), spec=ModelSpec(), embed=ColourEmbedder().embed)
    monkeypatch.setattr(adapting, "Embedder", lambda *_: loaded)
    with pytest.raises(adapting.Declined, match="needs 4 clearly seen people"):
        reid_pipeline.adapt(tmp_path / "run", tmp_path / "site.safetensors")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize("minutes", [0, float("nan"), 1e9])
def test_an_unusable_budget_is_refused(tmp_path, minutes):
    with pytest.raises(ReidError, match="minutes should be"):
        reid_pipeline.adapt(tmp_path, tmp_path / "site.safetensors", minutes=minutes)


@pytest.mark.slow
@pytest.mark.parametrize("reduced_width", [None, 8])
def test_damping_folded_into_a_network_gives_the_same_embeddings(reduced_width, tmp_path):
    torch.manual_seed(0)
    model, images = AGW(ModelSpec(depth=18, reduced_width=reduced_width)), torch.randn(4, 3, 32, 16)
    model(images)  # So that its batch norms have statistics.
    width, rng = model.spec.embedding_width, np.random.default_rng(0)
    damping = rng.standard_normal((width, width), np.float32)
    expected = model.eval()(images).detach().numpy() @ damping
    fold_damping(model, damping)
    save_model(model, tmp_path / "folded.safetensors", half=False)
    assert np.allclose(load_model(tmp_path / "folded.safetensors")(images).detach(), expected, atol=1e-3)


def test_a_small_run_gets_more_crops_while_its_video_is_there(stand_ins, two_cameras, tmp_path):
    shutil.copytree(two_cameras, tmp_path / "site")
    reid_pipeline.run(tmp_path / "site", out=tmp_path / "run")
    with open_store(tmp_path / "run") as store:
        more = SiteSample.read(store, 100, math.inf)
        shutil.rmtree(tmp_path / "site")
        stored = SiteSample.read(store, 100, math.inf)
    assert len(more.crops) == len(stored.crops) + len(stored.seen.steps)
    for outfits in more.by_tracklet(ColourEmbedder().embed([crop.pixels for crop in more.crops])):
        assert np.ptp(outfits, axis=0).max() < 0.3
