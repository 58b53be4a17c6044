from itertools import combinations

import numpy as np
import pytest

import reid_pipeline
from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store
from reid_pipeline.review.queue import Queue, look_further
from tests.gallery.made_up import MadeUp
from tests.review.sites import set_possible_links, strangers


def asked(store, long_shots=()):
    return [{link.first.person, link.second.person} for link in Queue(store, long_shots).questions(0, 1000)]


def unlike_people(folder, stays, possible, **site_settings):
    """Persons 1, 2 and so on, each seen once: (camera, start, seconds), in the order of their starts."""
    site = MadeUp(folder)
    for number, (camera, start_s, seconds) in enumerate(stays, 1):
        site.see(camera, number, site.look(), start_s, seconds)
    assert [site.who(each.sightings[0]) for each in site.link(**site_settings).people] == list(range(1, len(stays) + 1))
    set_possible_links(folder, possible)
    return folder


def test_a_question_that_joins_more_comes_before_a_likelier_one(tmp_path):
    stays = [("a", 0, 2), ("b", 10, 2), ("a", 20, 10), ("b", 40, 10)]
    with open_store(unlike_people(tmp_path, stays, {(1, 2): 0.8, (3, 4): 0.3})) as store:
        assert asked(store) == [{3, 4}, {1, 2}]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_no_question_is_implied_and_none_is_lost(tmp_path, seed):
    """Every pair not seen together starts as a question, and the answers are tosses of a coin."""
    rng = np.random.default_rng(seed)
    starts = np.sort(rng.choice(16, 8, replace=False)) * 1.5
    stays = [(str(rng.choice(["a", "b"])), start_s, 4) for start_s in starts]
    pairs = list(combinations(range(1, 9), 2))
    apart = {(i, j) for i, j in pairs if stays[i - 1][0] == stays[j - 1][0] and starts[j - 1] - starts[i - 1] < 4}
    unlike_people(tmp_path, stays, {pair: rng.uniform(0.1, 0.8) for pair in pairs if pair not in apart})
    leader = {person: person for person in range(1, 9)}
    with open_store(tmp_path, decide=True) as store:
        while True:
            ruled = {frozenset((leader[i], leader[j])) for i, j in apart}
            unknown = set(map(frozenset, combinations(set(leader.values()), 2))) - ruled
            assert sorted(map(sorted, asked(store))) == sorted(map(sorted, unknown))
            if not unknown:
                break
            link = Queue(store).questions(int(rng.integers(len(unknown))), 1)[0]
            low, high = sorted((link.first.person, link.second.person))
            same = rng.random() < 0.5
            (decisions.confirm if same else decisions.reject)(store, link.first.tracklets[0], link.second.tracklets[0])
            if same:
                leader = {person: low if own == high else own for person, own in leader.items()}
            else:
                apart.add((low, high))


def test_a_confirmation_can_make_a_route_too_quick(tmp_path):
    stays = [("a", 0, 4), ("b", 8, 4), ("c", 100, 4)]
    routes = [{"between": ["a", "b"], "overlap": False, "least_s": 30}]
    with open_store(unlike_people(tmp_path, stays, {(1, 3): 0.5, (2, 3): 0.4}, routes=routes), decide=True) as store:
        assert asked(store) == [{1, 3}, {2, 3}]
        decisions.merge(store, 1, 3)
        assert asked(store) == []


def test_progress_follows_the_answers(serve, tmp_path):
    client = serve(strangers(tmp_path, {(1, 2): 0.75, (2, 3): 0.25, (4, 5): 0.5}))
    progress = client.get("api/queue").json()["progress"]
    assert progress == {"people": 12, "settled": 7, "answers": 0, "expected_matches": 1.5}
    client.post("api/merge", json={"person": 4, "other": 5})
    client.post("api/name", json={"person": 4, "name": "Red coat"})
    progress = client.get("api/queue").json()["progress"]
    assert progress == {"people": 11, "settled": 8, "answers": 1, "expected_matches": 1}
    assert "8 of 11 people" in client.get("queue").text


@pytest.fixture
def changed_looks(tmp_path):
    """People who look ever less like themselves in the second camera, and take unusual times to get there."""
    site = MadeUp(tmp_path)
    site.crowd("ab")
    for number, change in enumerate(np.linspace(2, 8, 12)):
        look, start_s = site.look(), 50 + 10 * number
        site.see("a", f"changed{number}", look, start_s)
        site.see(
            "b", f"changed{number}", (look + change * site.look()) / np.hypot(1, change), start_s + 200 + 7 * number
        )
    site.link()
    return site


@pytest.mark.slow
def test_looking_further_finds_missed_matches_and_stores_nothing(changed_looks, serve):
    site, client = changed_looks, serve(changed_looks.folder)
    before = client.get("api/queue").json()["total"]
    assert client.post("api/further").json()["total"] > before
    who = {person.id: site.who(person.sightings[0]) for person in site.results.people}
    long_shots = [link for link in client.get("api/queue").json()["links"] if link["outcome"] == "long shot"]
    assert any(len({who[each["person"]] for each in link["sightings"]}) == 1 for link in long_shots)
    with open_store(site.folder) as store:
        assert len(Queue(store)) == before and len(read_results(store).links) == len(site.results.links)


@pytest.mark.slow
def test_long_shots_go_when_they_are_answered_or_erased(changed_looks):
    with open_store(changed_looks.folder, decide=True) as store:
        long_shots = look_further(store)
        last = Queue(store, long_shots).questions(0, 1000)[-1]
        decisions.reject(store, last.first.tracklets[0], last.second.tracklets[0])
        pair = {last.first.person, last.second.person}
        assert pair not in asked(store, long_shots) + asked(store, look_further(store))
        decisions.undo(store)
        assert pair in asked(store, long_shots)
    reid_pipeline.erase(changed_looks.folder, camera="b")
    in_b = {each.id for each in changed_looks.results.people if each.cameras == ["b"]}
    with open_store(changed_looks.folder) as store:
        assert not any(pair & in_b for pair in asked(store, long_shots))
    reid_pipeline.erase(changed_looks.folder, camera="a")
    with open_store(changed_looks.folder) as store:
        assert look_further(store) == asked(store, long_shots) == []
