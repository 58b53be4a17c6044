"""Runs that were made with the weights that an earlier release bundled."""

import pytest

import reid_pipeline
from reid_pipeline import ReidError
from reid_pipeline.core.records import ModelRecord
from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store
from reid_pipeline.pipeline import reembed, run
from reid_pipeline.reid import catalog
from reid_pipeline.search import models
from reid_pipeline.search.searcher import Searcher
from tests.staging import ColourEmbedder, walk, write_video


class Updated(ColourEmbedder):
    """Sees the tops in one camera and the trousers in the others, so it would group people otherwise."""

    record = ModelRecord("updated", "updated", "cpu", "fp32")

    def embed(self, crops, infrared=False, cameras=()):
        found = super().embed(crops)
        return found * [[camera == "door"] * 4 + [camera != "door"] * 4 for camera in cameras or ["door"]]


@pytest.fixture
def earlier(stand_ins, two_cameras, tmp_path, monkeypatch, request):
    """Ann is person 1, and person 2's second sighting was split off."""
    monkeypatch.chdir(tmp_path)
    name = getattr(request, "param", None)
    finished = reid_pipeline.run(two_cameras, embedder=name)
    with open_store(finished.folder, decide=True) as store:
        decisions.name(store, 1, "Ann")
        decisions.split(store, finished.results.people[1].sightings[1].tracklets[0])
    reid_pipeline.link(finished.folder)
    monkeypatch.setitem(catalog.REPLACED, ColourEmbedder().record.fingerprint, name or catalog.DEFAULT)
    for module in (run, reembed, models):
        monkeypatch.setattr(module, "Embedder", lambda *_: Updated())
    return finished.folder


def state(folder, cameras=("door", "hall")):
    with open_store(folder) as store:
        results, embedder = read_results(store), store.fact("models")["embedder"]["fingerprint"]
    people = {
        (each.id, each.name): [(seen.tracklets, seen.camera) for seen in each.sightings if seen.camera in cameras]
        for each in results.people
    }
    return {key: seen for key, seen in people.items() if seen}, embedder


def confident_links(folder):
    with open_store(folder) as store:
        return sorted(store.db.exec_driver_sql("SELECT first, second, score FROM links WHERE confident"))


def test_the_first_search_embeds_it_again_and_changes_nobody(earlier):
    (people, _), links = state(earlier), confident_links(earlier)
    assert len(people) == 4 and len(people[1, "Ann"]) == 2
    assert Searcher(earlier).by_crops([walk([(0, 0, 0.0)], 2)[-1]])
    assert state(earlier) == (people, "updated") and confident_links(earlier) == links


@pytest.mark.slow
@pytest.mark.parametrize("earlier", [None, "light"], indirect=True)
def test_the_same_command_carries_on_and_keeps_the_people_until_link_is_asked_for(earlier, two_cameras, request):
    decisions.undo(earlier, 1)  # The name would hold its person together too.
    (people, _), links = state(earlier), confident_links(earlier)
    assert reid_pipeline.run(two_cameras, embedder=request.node.callspec.params["earlier"]).folder == earlier
    assert state(earlier) == (people, "updated") and confident_links(earlier) == links
    write_video(earlier.parents[1] / "more/yard.mp4", walk([(1, 0, 0.5), (3, 1, 2.0)], 6))
    added = reid_pipeline.run(earlier.parents[1] / "more", out=earlier, add=True)
    assert state(earlier)[0] == people and "yard" in added.results.cameras
    reid_pipeline.link(earlier)
    assert state(earlier)[0] != people


def test_a_decision_parts_a_kept_person_and_taking_it_back_joins_them_again(earlier, two_cameras):
    people, _ = state(earlier)
    Searcher(earlier)
    with open_store(earlier, decide=True) as store:
        decisions.split(store, people[1, "Ann"][1][0][0])
    assert len(reid_pipeline.run(two_cameras).results.people) > len(people)
    with open_store(earlier, decide=True) as store:
        decisions.undo(store)
    assert state(earlier)[0] == people


def test_a_run_that_cannot_be_written_says_what_to_do(earlier):
    with open_store(earlier, write=True) as writer:
        writer.commit()
        searcher = Searcher(earlier)
        assert searcher.by_person("Ann") is not None
        with pytest.raises(ReidError, match="search a copy"):
            searcher.by_crops([walk([(0, 0, 0.0)], 2)[-1]])


def test_only_the_same_name_replaces_earlier_weights(monkeypatch):
    monkeypatch.setitem(catalog.REPLACED, "old", catalog.LIGHT)
    assert catalog.replaces("light", "old") and catalog.replaces(catalog.LIGHT_WEIGHTS, "old")
    assert not any(catalog.replaces(name, "old") for name in (None, "default", "/copy/of/old.safetensors"))
