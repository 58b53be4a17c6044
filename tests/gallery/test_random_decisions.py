"""Random decisions, take-backs, linking, new footage and erasing. The gallery's rules hold after every step."""

import random
from itertools import combinations

import pytest
from sqlalchemy import select

import reid_pipeline
from reid_pipeline import ReidError, decisions
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.people.components import Components
from reid_pipeline.gallery.people.history import held_sightings, related
from reid_pipeline.gallery.people.settling import people_of_sightings, settle
from reid_pipeline.gallery.relinking import adopt, form_opinion, link_gallery
from reid_pipeline.gallery.replacing import replace_tracklets
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store
from tests.gallery.made_up import MadeUp, tracklets_again

STEPS = 36


def people_in(results):
    return {
        each.id: (frozenset(seen.id for seen in each.sightings), tuple(each.former_ids), each.names)
        for each in results.people
    }


def all_of(results):
    links = [(link.first.id, link.second.id, link.confident, link.decided, link.score) for link in results.links]
    return people_in(results), sorted(links)


def sightings_in(results):
    return {seen.id: seen for seen in (*(x for each in results.people for x in each.sightings), *results.glimpses)}


class Analyst:
    """Decides by the toss of a coin, about a few people who look rather alike and keep coming back."""

    def __init__(self, folder, seed):
        self.folder, self.random, self.site = folder, random.Random(seed), MadeUp(folder, seed=seed)
        outfit = self.site.look()
        self.looks = [self.site.look() + 0.5 * outfit for _ in range(7)]
        self.time_s, self.names, self.has_lost_links = 0.0, 0, False
        self.ended_labels, self.erased_names, self.erased_places = set(), set(), set()
        self.filmed, self.made = {}, 0
        self.now = self.film(7)

    def film(self, count):
        for look in self.random.sample(self.looks, count):
            self.time_s += self.random.uniform(1, 7)
            for place, camera in enumerate(self.random.sample("abc", self.random.randint(1, 3))):
                start_s = self.time_s + 12 * place + self.random.random()
                self.site.see(camera, 0, look, start_s, noise=self.random.choice([0.3, 0.8, 2]))
                if self.random.random() < 0.4:  # The track carries on in a second tracklet.
                    self.site.see(camera, 0, look, start_s + 4, quality=self.random.choice([0.9, 0.05]), seconds=2)
                    own = self.site.tracklets[camera]
                    own[-1].follows, own[-1].doubt = own[-2].number, 0.3
        results = self.site.link()
        with open_store(self.folder) as store:  # A later analysis finds everyone again, also those erased by then.
            new = {each.id for each in results.recordings} - self.filmed.keys()
            self.filmed |= {key: tracklets_again(store, key) for key in sorted(new)}
        return results

    def read(self):
        with open_store(self.folder) as store:
            return read_results(store)

    def decide(self):
        """Gives the decision if it is a new one, and the people whom it names."""
        pick, people = self.random.choice, self.now.people
        if not people:
            return None, set()
        one, other = pick([each for each in people if each.sightings[1:]] or people), pick(people)
        a, b, c = pick(one.sightings), pick(one.sightings), pick(other.sightings)
        self.names += 1
        action, arguments, named = pick(
            [
                (decisions.confirm, (a, b), {one.id}),
                (decisions.confirm, (a, c), {one.id, other.id}),
                (decisions.confirm, (a, b, c), {one.id, other.id}),
                (decisions.merge, (one.id, other.id), {one.id, other.id}),
                (decisions.reject, (a, b), {one.id}),
                (decisions.reject, (a, c), {one.id, other.id}),
                (decisions.split, (a,), {one.id}),
                (decisions.split, (a, b), {one.id}),
                (decisions.name, (other.id, f"<name {self.names}>"), {other.id}),
            ]
        )
        with open_store(self.folder, decide=True) as store:
            earlier = decisions.history(store)
            try:
                made = action(store, *arguments)
            except ReidError:
                assert decisions.history(store) == earlier
                return None, set()
            assert action(store, *arguments) == made and len(decisions.history(store)) <= len(earlier) + 1
        self.made += made not in earlier
        return (None if made in earlier else made), named

    def step_decide(self):
        before = people_in(self.now)
        made, named = self.decide()
        after = people_in(self.read())
        assert all(after.get(key) == each for key, each in before.items() if key not in named)
        if made and made.kind == "split":
            assert not any(own.issuperset(made.sightings) for own, _, _ in after.values())
        if made and made.kind != "name":
            assert {x for each in before.values() for x in each[2]} == {x for each in after.values() for x in each[2]}
        return made

    def step_decide_and_take_back(self):
        if made := self.step_decide():
            reid_pipeline.link(self.folder)
            assert decisions.undo(self.folder, made.id) == made
        assert all_of(self.read()) == all_of(self.now)

    def step_take_any_back(self):
        if earlier := decisions.history(self.folder):
            chosen = self.random.choice(earlier)
            with open_store(self.folder) as store:
                about = select(schema.decision_sightings.c.sighting).filter_by(decision=chosen.id)
                named = set(people_of_sightings(store.db, related(store.db, store.db.scalars(about))).values())
            decisions.undo(self.folder, chosen)
            after = people_in(self.read())
            assert all(after.get(key) == each for key, each in people_in(self.now).items() if key not in named)
            assert decisions.history(self.folder) == [each for each in earlier if each != chosen]

    def step_take_several_back_in_any_order(self):
        start, made = self.now, []
        for _ in range(5):
            made += filter(None, [self.decide()[0]])
            self.check()
        self.random.shuffle(made)
        for each in made:
            decisions.undo(self.folder, each)
            self.check()
        assert all_of(self.now) == all_of(start)

    def step_link_with_nothing_new(self):
        assert all_of(reid_pipeline.link(self.folder).results) == all_of(self.now)

    def step_link_afresh(self):
        with open_store(self.folder, write=True) as store:
            link_gallery(store, self.random.choice([(), ("motion", "rivals")]), afresh=True)
            link_gallery(store)
        self.check_held_people()

    def step_add_footage(self):
        self.film(self.random.randint(1, 3))
        self.check_held_people()

    def step_adopt_a_stale_opinion(self):
        with open_store(self.folder) as store:
            opinion = form_opinion(store, latest=self.random.choice([None, 12]))
        for _ in range(2):
            self.random.choice([self.step_decide, self.step_decide, self.step_take_any_back, self.step_erase])()
            self.check()
        with open_store(self.folder, write=True) as store:
            adopt(store, opinion)
        self.has_lost_links = True
        self.check_held_people()

    def step_analyse_again(self):
        with open_store(self.folder, write=True) as store:
            recording, new = self.random.choice(list(self.filmed.items()))
            replace_tracklets(store, recording, 0.0, new)
            assert all_of(read_results(store)) == all_of(self.now)
            self.now = read_results(store)
            link_gallery(store)
        self.check_held_people()

    def step_lose_a_recording_and_find_it_again(self):
        with open_store(self.folder, write=True) as store:
            recording, found = self.random.choice(list(self.filmed.items()))
            for new in (self.random.sample(found, len(found) // 2), found):
                replace_tracklets(store, recording, 0.0, new)
                link_gallery(store, afresh=True)
            after = read_results(store)
        self.has_lost_links = True
        self.check_held_people()
        places = ({x.id: x.camera for x in sightings_in(each).values() if x.person} for each in (self.now, after))
        assert next(places).items() <= next(places).items(), "a sighting did not get its id back"
        self.now = after

    def step_erase(self):
        if not self.now.people:
            return
        person = self.random.choice([each for each in self.now.people if each.names] + self.now.people[:3])
        camera = self.random.choice([None, *person.cameras])
        gone = [each for each in person.sightings if camera in (None, each.camera)]
        reid_pipeline.erase(self.folder, person=person.id, camera=camera)
        expected = people_in(self.now)
        own, *rest = expected.pop(person.id)
        if left := own - {each.id for each in gone}:
            expected[person.id] = left, *rest
        else:
            self.erased_names.update(person.names)
        self.ended_labels.update(each.id for each in gone)
        self.erased_places.update((each.camera, each.recording, each.offset_s) for each in gone)
        self.has_lost_links = True
        after = self.read()
        assert people_in(after) == expected
        stored = b"".join(path.read_bytes() for path in self.folder.glob("gallery.db*"))
        assert not any(name.encode() in stored for name in self.erased_names)
        self.now = after

    def check_held_people(self):
        """The machine broke up, renumbered and renamed nobody who is named or confirmed."""
        after, confirmed = people_in(self.read()), {link.first.person for link in self.now.links if link.decided}
        for key, (own, former, names) in people_in(self.now).items():
            if names or key in confirmed:
                assert own <= after[key][0] and set(former) <= set(after[key][1]) and names == after[key][2]
        for each in decisions.history(self.folder):
            if each.kind == "split" and each.sightings[1:]:
                were_one, are_one = (
                    any(own.issuperset(each.sightings) for own, _, _ in people.values())
                    for people in (people_in(self.now), after)
                )
                assert were_one or not are_one, "the machine took a split back"

    def check(self):
        before, self.now = sightings_in(self.now), self.read()
        after = sightings_in(self.now)
        for label, seen in before.items():
            if label in after:
                assert set(seen.tracklets) & set(after[label].tracklets), "an id passed to another sighting"
            else:
                assert label.startswith("glimpse"), "a sighting lost its id"
                self.ended_labels.add(label)
        assert self.ended_labels.isdisjoint(after)
        assert self.erased_places.isdisjoint((x.camera, x.recording, x.offset_s) for x in after.values())
        for decision in decisions.history(self.folder):
            people = [after[label].person for label in decision.sightings]
            if decision.kind in ("confirm", "merge"):
                assert len(set(people)) <= 1
            elif decision.kind == "reject":
                assert len(set(people)) == len(people)
        number = {label: place for place, label in enumerate(after)}
        linked = Components((number[x.first.id], number[x.second.id]) for x in self.now.links if x.confident)
        for person in self.now.people:
            assert self.has_lost_links or len(linked.grouped(number[each.id] for each in person.sightings)) == 1
            for a, b in combinations(person.sightings, 2):
                if (a.camera, a.recording) == (b.camera, b.recording):
                    assert not set(a.steps["frame"]) & set(b.steps["frame"]), "one person is in view twice"
        ids = [key for each in self.now.people for key in (each.id, *each.former_ids)]
        assert len(ids) == len(set(ids))
        with open_store(self.folder, decide=True) as store:  # What is stored is what replaying gives.
            settle(store.db, held_sightings(store.db))
            assert all_of(read_results(store)) == all_of(self.now)
            assert not store.db.exec_driver_sql("PRAGMA foreign_key_check").all()
            bare = store.db.scalars(select(schema.sightings.c.id).where(schema.sightings.c.label.is_(None)))
            assert held_sightings(store.db).issuperset(bare)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_rules_hold_after_every_step(tmp_path, seed, monkeypatch):
    monkeypatch.setattr("reid_pipeline.reports.html.write_page", lambda _, path, **values: path.write_text(""))
    analyst = Analyst(tmp_path, seed)
    steps = {
        analyst.step_decide: 10,
        analyst.step_decide_and_take_back: 3,
        analyst.step_take_any_back: 4,
        analyst.step_take_several_back_in_any_order: 1,
        analyst.step_link_with_nothing_new: 1,
        analyst.step_link_afresh: 1,
        analyst.step_add_footage: 3,
        analyst.step_analyse_again: 1,
        analyst.step_lose_a_recording_and_find_it_again: 1,
    }
    if seed % 2:
        steps |= {analyst.step_erase: 2, analyst.step_adopt_a_stale_opinion: 2}
    for step in analyst.random.choices(list(steps), list(steps.values()), k=STEPS):
        step()
        analyst.check()
    assert analyst.made >= 5, "too few decisions were accepted for the rules to be tried"
