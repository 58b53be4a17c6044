import json

import pytest

import reid_pipeline
from reid_pipeline import ReidError
from reid_pipeline.gallery import audit, decisions
from reid_pipeline.gallery.relinking import link_gallery
from reid_pipeline.gallery.results import read_results, resolve_person
from reid_pipeline.gallery.store import open_store
from tests.gallery.made_up import MadeUp


@pytest.fixture
def site(tmp_path):
    """Twins in a, and one of them in b: two possible links."""
    site = MadeUp(tmp_path)
    site.crowd("ab")
    look = site.look()
    for camera, who, start_s in (("a", "left", 30), ("a", "right", 30.2), ("b", "later", 45)):
        site.see(camera, who, look, start_s, noise=0.1)
    site.link()
    return site


def sightings(site, who):
    return [each for person in site.results.people for each in person.sightings if site.who(each) == who]


def handle(site, who, index=0):
    return sightings(site, who)[index].tracklets[0]


def decide(site, action, *arguments):
    with open_store(site.folder, decide=True) as store:
        outcome = action(store, *arguments)
        site.results = read_results(store)
    return outcome


def relinked(site):
    """The people with their ids, which linking again must not change."""
    before = {person.id: sorted(map(site.who, person.sightings)) for person in site.results.people}
    site.results = reid_pipeline.link(site.folder).results
    assert {person.id: sorted(map(site.who, person.sightings)) for person in site.results.people} == before
    return site.people()


@pytest.mark.slow
def test_a_confirmation_joins_lasts_and_can_be_undone(site):
    ids = [person.id for person in site.results.people]
    decide(site, decisions.confirm, handle(site, "right"), handle(site, "later"))
    assert relinked(site) == [["later", "right"], ["left"]] and site.possible() == []
    assert [site.who(link.first) for link in site.results.links if link.decided] == ["right"]
    assert decide(site, decisions.undo).kind == "confirm"
    assert [person.id for person in site.results.people] == ids and len(site.possible()) == 2
    actions = [json.loads(line)["action"] for line in (site.folder / "audit.jsonl").read_text().splitlines()]
    assert [action for action in actions if action != "export"] == ["confirm", "undo"]


@pytest.mark.slow
def test_a_rejection_clears_the_way_for_the_other_twin(site):
    decide(site, decisions.reject, handle(site, "left"), handle(site, "later"))
    assert site.possible() == [["later", "right"]]
    with pytest.raises(ReidError, match="ruled different"):
        decide(site, decisions.confirm, handle(site, "left"), handle(site, "later"))
    assert relinked(site) == [["later"], ["left"], ["right"]]
    decide(site, lambda store: link_gallery(store, afresh=True))
    assert site.people() == [["later", "right"], ["left"]]


@pytest.mark.slow
@pytest.mark.parametrize("leaving", [0, 1])
def test_a_split_outranks_the_linker_and_the_rest_keep_their_id(site, leaving):
    person = sightings(site, "extra3")[0].person
    decide(site, decisions.split, handle(site, "extra3", leaving))
    relinked(site)
    assert [each.camera for each in site.results.person(person).sightings] == ["ba"[leaving]]
    assert len({each.person for each in sightings(site, "extra3")}) == 2


def test_people_seen_together_cannot_be_merged(site):
    with pytest.raises(ReidError, match="at once"):
        decide(site, decisions.merge, *(sightings(site, who)[0].person for who in ("left", "right")))


@pytest.mark.slow
def test_a_merge_and_a_name_survive_new_footage(site):
    first, second = (sightings(site, who)[0].person for who in ("extra0", "later"))
    decide(site, decisions.name, second, " <b>Zoë</b> ")
    decide(site, decisions.merge, first, second)
    site.see("a", "new", site.look(), 100)
    person = site.link().person(second)
    assert (person.id, person.name) == (first, "<b>Zoë</b>")
    assert {"extra0", "later"} <= set(map(site.who, person.sightings))
    with open_store(site.folder) as store:
        assert resolve_person(store, "<b>zoë</b>") == resolve_person(store, second) == first
        assert [each.id for each in read_results(store, [first]).people[0].sightings] == [
            s.id for s in person.sightings
        ]


def test_a_decision_can_be_made_while_a_run_holds_the_gallery(site):
    with open_store(site.folder, write=True) as running:
        running.commit()
        decide(site, decisions.name, 1, "A")
    assert site.results.person(1).name == "A"


@pytest.mark.slow
@pytest.mark.parametrize("leaving", [0, 1])
def test_a_name_stays_with_those_who_stay(site, leaving):
    person = sightings(site, "extra3")[0].person
    decide(site, decisions.name, person, "Alice")
    decide(site, decisions.split, handle(site, "extra3", leaving))
    assert [each.id for each in site.results.people if each.name] == [person]


@pytest.mark.slow
@pytest.mark.parametrize("camera", "ab")
def test_a_name_outlasts_a_partial_erasure(site, camera):
    decide(site, decisions.name, 1, "Bob")
    reid_pipeline.erase(site.folder, person="Bob", camera=camera)
    assert reid_pipeline.link(site.folder).results.person(1).name == "Bob"


def test_a_refused_request_is_neither_stored_nor_logged(site):
    with pytest.raises(ReidError, match="digits"), open_store(site.folder, decide=True) as store:
        decisions.name(store, 1, "Ann")
        decisions.name(store, 2, "4")
    assert "name" not in [entry["action"] for entry in audit.entries(site.folder)]
    assert decide(site, decisions.history) == []
