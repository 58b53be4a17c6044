from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pytest

from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.store import open_store
from reid_pipeline.search.searcher import LIKELY, Filters
from tests.gallery.made_up import START


@pytest.mark.slow
def test_what_everyone_shares_is_no_match(site):
    best = site.find(site.ann)[0]
    assert best.person == site.sighting("ann").person and best.score > LIKELY
    assert all(site.find(site.look())[0].score < LIKELY for _ in range(20))
    assert not (site.folder / "index").exists()


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_twin_seen_at_the_same_time_is_someone_else(site):
    twins = site.look()
    site.see("a", "one", twins, 200)
    site.see("a", "other", twins, 201)
    site.link()
    hits = site.searcher.by_person(site.sighting("one").person)
    assert hits and not {site.sighting(who).person for who in ("one", "other")} & {hit.person for hit in hits}


@pytest.mark.slow
def test_infrared_is_never_a_likely_match_for_colour(site):
    owl = site.look()
    site.see("b", "owl", owl, 200, infrared=True)
    site.link()
    best = site.find(owl)[0]
    assert best.person == site.sighting("owl").person and 0.2 < best.score < LIKELY


@pytest.mark.slow
@pytest.mark.parametrize(
    "since", [START + timedelta(seconds=90), datetime(2026, 1, 5, 9, 1, 30), "2026-01-05 10:01:30+01:00", 90.0]
)
def test_times_are_read_on_the_cameras_clock(site, since):
    assert [hit.person for hit in site.find(site.look(), since=since)] == [site.sighting("ann").person]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_filters_admit_exactly_the_rows_that_touch_their_windows(site, seed):
    rng = np.random.default_rng(seed)
    start_s = rng.integers(0, 20, 200).astype(float)
    rows = {"recording": rng.integers(0, 5, 200), "start_s": start_s, "end_s": start_s + rng.integers(0, 5, 200)}
    with open_store(site.folder) as store:
        for _ in range(20):
            since, until = sorted(START + timedelta(seconds=int(each)) for each in rng.integers(-10, 35, 2))
            filters = Filters(["a", "b"][: rng.integers(3)], since, until)
            windows = filters.windows(store)
            expected = [
                key in windows and last_s >= windows[key][0] and first_s <= windows[key][1]
                for key, first_s, last_s in zip(*rows.values(), strict=True)
            ]
            assert filters.admit(store, rows).tolist() == expected


@pytest.mark.slow
def test_threads_share_a_searcher(site):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(site.searcher.by_person, [1] * 8))
    assert answers[0] and answers == answers[:1] * 8
