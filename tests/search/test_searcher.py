from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pytest
from sqlalchemy import delete

from reid_pipeline.gallery import decisions, schema
from reid_pipeline.gallery.store import open_store
from reid_pipeline.records import ModelRecord
from reid_pipeline.search import index, models, reference
from reid_pipeline.search.searcher import LIKELY, Filters, Searcher
from tests.gallery.made_up import START, MadeUp


class Site(MadeUp):
    """Also stands in for the embedder: a photo shows whichever look was asked for."""

    record = ModelRecord("none", "", "cpu", "")

    def embed(self, crops, infrared=False):
        return (self.sought + 0.4 * self.look() + self.bias)[None].astype(np.float32)

    def find(self, look, **filters):
        self.sought = look
        colours = self.rng.integers(0, 255, (64, 32, 3), np.uint8)
        return self.searcher.by_crops([colours], Filters(**filters))

    def sighting(self, who):
        return next(s for person in self.results.people for s in person.sightings if self.who(s) == who)


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path / "run", bias=0.08)
    monkeypatch.setattr(models, "Embedder", lambda *_: site)
    site.crowd(["a", "b"])
    site.ann = site.look()
    site.see("a", "ann", site.ann, 100)
    site.link()
    site.searcher = Searcher(site.folder)
    return site


@pytest.fixture
def saved(site, monkeypatch):
    """The index's file of rows, at a site that counts as large."""
    monkeypatch.setattr(index, "LEAST_SAVED", 10)
    monkeypatch.setattr(reference, "SETTLED", 10)
    with open_store(site.folder) as store:
        index.refresh_index(store)
    (path,) = (site.folder / "index").glob("*.rows")
    return path


def test_what_everyone_shares_is_no_match(site):
    best = site.find(site.ann)[0]
    assert best.person == site.sighting("ann").person and best.score > LIKELY
    assert all(site.find(site.look())[0].score < LIKELY for _ in range(20))
    assert not (site.folder / "index").exists()


def test_two_ids_of_one_person_are_both_likely_until_an_analyst_decides(site):
    site.see("b", "ann again", site.ann, 120)
    site.link()
    ann, again = site.sighting("ann"), site.sighting("ann again")
    with open_store(site.folder, write=True) as store:
        decisions.split(store, again.tracklets[0])
    assert [hit.score > LIKELY for hit in site.find(site.ann)[:3]] == [True, True, False]
    assert again.tracklets[0] not in [hit.tracklet for hit in site.searcher.by_person(ann.person)]
    with open_store(site.folder, write=True) as store:
        decisions.undo(store)
    assert [hit.score > LIKELY for hit in site.find(site.ann)[:2]] == [True, False]


def test_a_twin_seen_at_the_same_time_is_someone_else(site):
    twins = site.look()
    site.see("a", "one", twins, 200)
    site.see("a", "other", twins, 201)
    site.link()
    hits = site.searcher.by_person(site.sighting("one").person)
    assert hits and not {site.sighting(who).person for who in ("one", "other")} & {hit.person for hit in hits}


def test_infrared_is_never_a_likely_match_for_colour(site):
    owl = site.look()
    site.see("b", "owl", owl, 200, infrared=True)
    site.link()
    best = site.find(owl)[0]
    assert best.person == site.sighting("owl").person and 0.2 < best.score < LIKELY


@pytest.mark.parametrize(
    "since", [START + timedelta(seconds=90), datetime(2026, 1, 5, 9, 1, 30), "2026-01-05 10:01:30+01:00", 90.0]
)
def test_times_are_read_on_the_cameras_clock(site, since):
    assert [hit.person for hit in site.find(site.look(), since=since)] == [site.sighting("ann").person]


def test_the_saved_index_grows_in_place(site, saved):
    before, bob = saved.read_bytes(), site.look()
    site.see("new camera", "bob", bob, 200)
    site.link()
    best = site.find(bob)[0]
    assert best.person == site.sighting("bob").person and best.score > LIKELY
    assert saved.read_bytes().startswith(before) and saved.stat().st_size == len(before) * 26 // 25


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[: len(data) // 2 + 1]])
@pytest.mark.parametrize("pattern", ["*.rows", "*.npz"])
def test_a_damaged_index_is_made_again(site, saved, pattern, damage):
    (path,) = saved.parent.glob(pattern)
    size = path.stat().st_size
    path.write_bytes(damage(path.read_bytes()))
    assert site.find(site.ann)[0].person == site.sighting("ann").person
    assert path.stat().st_size == size


def test_a_removed_tracklet_leaves_the_index(site, saved):
    first = site.find(site.ann)[-1].tracklet
    with open_store(site.folder, write=True) as store:
        row = index.current_index(store).rows[first - 1]
        store.db.execute(delete(schema.tracklets).where(schema.tracklets.c.id == first))
    assert row.tobytes() in saved.read_bytes()
    assert first not in [hit.tracklet for hit in site.find(site.ann)]
    assert not any(row["vector"].tobytes() in path.read_bytes() for path in saved.parent.iterdir())


def test_threads_share_a_searcher(site):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(site.searcher.by_person, [1] * 8))
    assert answers[0] and answers == answers[:1] * 8
