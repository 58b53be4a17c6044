from itertools import combinations

import cv2
import numpy as np
import pytest

from reid_pipeline import ReidError
from tests.gallery.made_up import MadeUp


@pytest.fixture
def site(tmp_path):
    return MadeUp(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("bias", [0.0, 0.3], ids=["centred", "strangers at 0.9"])
def test_no_threshold_is_tied_to_one_embedder(tmp_path, bias):
    site = MadeUp(tmp_path, bias=bias)
    site.crowd("abc")
    site.see("a", "loner", site.look(), 40)
    site.see("b", "other", site.look(), 55)
    assert len(site.link().people) == 14 and site.people() == [["loner"], ["other"]]


def test_links_carry_a_probability_and_reasons_that_add_up_to_it(site):
    site.crowd("ab")
    links = site.link().links
    assert len(links) == 12
    for link in links:
        assert link.confident and link.reasons.keys() >= {"appearance", "time", "place"}
        assert link.score == pytest.approx(1 / (1 + np.exp(-sum(link.reasons.values()))), abs=0.02)


def test_unrelated_cameras_share_nobody(site):
    for camera in "ab":
        site.crowd(camera, count=40)
    assert all(len(person.cameras) == 1 for person in site.link().people)


def test_twins_make_possible_links_that_merge_nothing(site):
    site.crowd("ab")
    look = site.look()
    site.see("a", "twin 1", look, 30, noise=0.1)
    site.see("a", "twin 2", look, 30.2, noise=0.1)
    site.see("b", "twin 1", look, 45, noise=0.1)
    site.link()
    assert site.people() == [["twin 1"], ["twin 1"], ["twin 2"]]
    assert site.possible() == [["twin 1", "twin 1"], ["twin 1", "twin 2"]]


def twins_who_came_at_different_times(site):
    """The first twin reaches b at the usual pace, before the second has left a."""
    look = site.look()
    site.see("a", "twin 1", look, 200, noise=0.1)
    site.see("a", "twin 2", look, 203, seconds=30, noise=0.1)
    site.see("b", "twin 1", look, 215, noise=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("route", "crowd"), [({"least_s": 5}, 5), ({"overlap": False}, 5), ({"usual_s": 11}, 5), ({}, 40)]
)
def test_declared_or_learned_travel_times_settle_twins(site, route, crowd):
    site.crowd("ab", crowd)
    twins_who_came_at_different_times(site)
    site.link([{"between": ["a", "b"], **route}])
    assert site.people() == [["twin 1", "twin 1"], ["twin 2"]]


def test_unknown_clocks_are_not_assumed_to_agree(tmp_path):
    site = MadeUp(tmp_path, clocks=False)
    site.crowd("ab", travel_s=0)
    assert len(site.link([{"between": ["a", "b"], "least_s": 60}]).people) == 12


def test_a_clock_offset_moves_times_and_constraints(site):
    site.crowd("ab", travel_s=0)
    [first, *_] = results = site.link([{"between": ["a", "b"], "least_s": 60}], b={"clock_offset_s": 100}).people
    assert len(results) == 12
    assert (first.sightings[1].start - first.sightings[0].start).total_seconds() == pytest.approx(100, abs=1)


HOMOGRAPHY = np.array([[-0.9, 0.15, 560], [0.05, 0.8, 30], [0.0001, 0.0002, 1]])


def see_in_both(site, who, look, start_s, late_s=0.0, seconds=20):
    rates, phases = site.rng.uniform(0.2, 0.6, (2, 1)), site.rng.uniform(0, 6, (2, 1))

    def here(times):
        return np.array([[320], [300]]) + np.array([[220], [130]]) * np.sin(rates * times + phases)

    site.see("a", who, look, start_s, seconds, here)
    site.see(
        "b",
        who,
        look,
        start_s + late_s,
        seconds,
        lambda t: cv2.perspectiveTransform(here(t - late_s).T[None], HOMOGRAPHY)[0].T,
    )


def test_the_ground_settles_look_alikes_and_reveals_the_clock_offset(tmp_path):
    site = MadeUp(tmp_path, clocks=False)
    coat = site.look()
    for number in range(8):
        see_in_both(site, f"p{number}", coat if number >= 5 else site.look(), 3.0 * number, late_s=12.4)
    [overlap] = site.link().overlaps
    assert overlap["offset_s"] == pytest.approx(12.4, abs=0.15)
    assert site.people() == [[f"p{number}"] * 2 for number in range(8)]


def test_ground_points_settle_a_site_of_two_look_alikes(site):
    coat = site.look()
    see_in_both(site, "p0", coat, 0)
    see_in_both(site, "p1", coat, 1)
    plan = np.array([[[100, 200], [500, 200], [500, 400], [100, 400]]], float)
    points = {
        camera: {
            "ground_points": [
                {"pixel": p, "ground": g} for p, g in zip(pixels[0].tolist(), plan[0].tolist(), strict=True)
            ]
        }
        for camera, pixels in (("a", plan), ("b", cv2.perspectiveTransform(plan, HOMOGRAPHY)))
    }
    site.link(**points)
    assert site.people() == [["p0", "p0"], ["p1", "p1"]]


def test_motion_rejoins_someone_who_was_hidden(site):
    look = site.look()
    for start_s in (0.0, 3.0):
        site.see("a", "p", look, start_s, 2, lambda t: (50 + 80 * t, 300 + 0 * t), noise=2, quality=0.2)
    [person] = site.link().people
    assert len(person.sightings) == 1


@pytest.mark.slow
@pytest.mark.parametrize("two_stream", [False, True])
def test_day_and_night_are_only_possible_unless_the_embedder_compares_them(site, two_stream):
    site.crowd("ab")
    look = site.look()
    site.see("a", "p", look, 30)
    site.see("b", "p", look, 45, infrared=True)
    site.link(two_stream=two_stream)
    assert (site.people(), site.possible()) == (([["p", "p"]], []) if two_stream else ([["p"], ["p"]], [["p", "p"]]))


def test_zones_and_glimpses_make_no_people(site):
    site.crowd("a")
    site.see("a", "poster", site.look(), 0.01, 30, lambda t: (30 + 0 * t, 120 + 0 * t))
    site.see("a", "elbow", site.look(), 50, 1, quality=0.05)
    results = site.link(a={"ignore": [[[0, 0], [50, 0], [50, 130], [0, 130]]]})
    assert site.people() == [] and [site.who(glimpse) for glimpse in results.glimpses] == ["elbow"]


@pytest.mark.slow
def test_ids_stay_and_merged_ids_resolve(site):
    site.crowd("ab")
    front, back = site.look(), site.look()
    site.see("a", "p", front + 0.4 * back, 30)
    site.see("b", "p", back + 0.4 * front, 45)
    before = {
        person.id: site.who(person.sightings[0])
        for person in site.link([{"between": ["a", "b"], "least_s": 12}]).people
    }
    assert list(before.values()).count("p") == 2

    site.see("a", "early", site.look(), 0.01)
    site.see("b", "late", site.look(), 90)
    after = site.link()
    assert site.people() == [["early"], ["late"], ["p", "p"]]
    assert {key: site.who(after.person(key).sightings[0]) for key in before} == before
    assert sorted(person.id for person in after.people)[-2:] == [len(before) + 1, len(before) + 2]
    with pytest.raises(ReidError, match="no person 999"):
        after.person(999)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_constraints_hold_through_chains_of_merges(tmp_path, seed):
    site = MadeUp(tmp_path, seed=seed)
    site.crowd("abc")
    looks = [site.look() for _ in range(3)]
    for _ in range(40):
        site.see(site.rng.choice(list("abc")), "x", looks[site.rng.integers(3)], site.rng.uniform(0, 200))
    results = site.link([{"between": ["a", "b"], "least_s": 6}])
    assert any(len(person.sightings) > 3 for person in results.people)
    for person in results.people:
        for one, other in combinations(person.sightings, 2):
            away_s = other.offset_s - one.offset_s - one.duration_s
            assert away_s > {"aa": 0, "bb": 0, "cc": 0, "ab": 6, "ba": 6}.get(one.camera + other.camera, -np.inf)
