"""Galleries written straight to the store, with no video."""

from dataclasses import asdict
from datetime import UTC, datetime

import numpy as np

import reid_pipeline
from reid_pipeline.config.settings import Site
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.records import STEP, Coverage, Crop, ModelRecord, Recording, Tracklet
from reid_pipeline.gallery.adopting import adopt
from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.observations import read_observations, read_views
from reid_pipeline.gallery.people.components import Components
from reid_pipeline.gallery.people.opinion import Opinion, ProposedLink, read_inputs
from reid_pipeline.gallery.store import open_store

WIDTH = 128
START = datetime(2026, 1, 5, 9, tzinfo=UTC)


class MadeUp:
    def __init__(self, folder, clocks=True, seed=0, bias=0.0):
        self.folder, self.clocks, self.bias = folder, clocks, bias
        self.rng = np.random.default_rng(seed)
        self.tracklets, self.truth, self.batches = {}, {}, 0

    def look(self):
        return unit(self.rng.standard_normal(WIDTH))

    def see(self, camera, who, look, start_s, seconds=4.0, feet=None, noise=0.4, quality=0.9, infrared=False):
        """`feet` gives the foot points for an array of times. Without it, they cross the view from left to right."""
        times = start_s + np.arange(round(seconds * 5)) / 5
        lane = self.rng.uniform(150, 450)
        x, y = feet(times) if feet else (60 + 500 * (times - start_s) / seconds, lane + 0 * times)
        steps = np.zeros(len(times), STEP)
        steps["offset_s"], steps["frame"], steps["score"] = times, np.round(times * 25) + 1, 0.9
        steps["box"] = np.column_stack([x - 20, y - 100, x + 20, y])
        views = [unit(look + noise * self.look()) + self.bias for _ in range(3)]
        crops = [Crop(start_s, quality, np.zeros((16, 8, 3), np.uint8), view) for view in views]
        own = self.tracklets.setdefault(camera, [])
        own.append(Tracklet(len(own), None, 0.0, steps, crops, infrared=infrared, embedding=np.mean(views, 0)))
        self.truth[camera, round(start_s, 2)] = who

    def crowd(self, cameras, count=12, spacing_s=2.0, travel_s=15.0):
        """People who pass every camera in turn, so that the site has something to calibrate on."""
        for number in range(count):
            look = self.look()
            for position, camera in enumerate(cameras):
                start_s = number * spacing_s + position * travel_s + self.rng.uniform(0, 1)
                self.see(camera, f"extra{number}", look, start_s)

    def store(self, store, routes=(), two_stream=False, **camera_settings):
        """Store what was seen since the last call."""
        self.batches += 1
        cameras = [{"id": name, "source": "x", **camera_settings.get(name, {})} for name in self.tracklets]
        store.set_site(Site(cameras=cameras, routes=list(routes)))
        model = asdict(ModelRecord("none", "", "cpu", "", two_stream=two_stream))
        store.set_fact("models", {"detector": model, "embedder": model})
        start, name = START if self.clocks else None, f"{self.batches}.mp4"
        recordings = [Recording(camera, self.folder / name, name, 0, name, start) for camera in self.tracklets]
        end_s = max(each.steps["offset_s"][-1] for own in self.tracklets.values() for each in own)
        for recording, key in store.enter_recordings(recordings).items():
            for tracklet in self.tracklets[recording.camera]:
                store.add_tracklet(key, tracklet)
            store.finish_recording(key, Coverage(int(end_s * 25) + 2, end_s, 640, 480), True)
        self.tracklets = {}

    def link(self, *settings, **named_settings):
        with open_store(self.folder, create=True) as store:
            self.store(store, *settings, **named_settings)
        self.results = reid_pipeline.link(self.folder).results
        return self.results

    def who(self, sighting):
        return self.truth[sighting.camera, round(sighting.offset_s, 2)]

    def people(self):
        """For each person found, who each sighting really is. The crowd is left out."""
        found = (sorted(map(self.who, person.sightings)) for person in self.results.people)
        return sorted(names for names in found if not all(name.startswith("extra") for name in names))

    def possible(self):
        return sorted(sorted(map(self.who, (x.first, x.second))) for x in self.results.links if not x.confident)


def stored_as(folder, stays, links):
    """A gallery of these (camera, start) or (camera, start, seconds), linked as `opinion_of` says."""
    site = MadeUp(folder)
    for camera, *times in stays:
        site.see(camera, None, site.look(), *times)
    with open_store(folder, create=True) as store:
        site.store(store)
        numbers = {(camera, start_s): number for number, (camera, start_s, *_) in enumerate(stays)}
        seen = read_observations(store)
        places = zip(seen.ids.tolist(), seen.camera, seen.start_s, strict=True)
        order = sorted(places, key=lambda each: numbers[seen.cameras[each[1]], each[2]])
        store.set_fact("made up", [key for key, *_ in order])
        adopt(store, opinion_of(store, links))
    return folder


def tracklets_again(store, recording):
    """A recording's tracklets as another analysis might find them, with slightly different boxes."""
    seen, found = read_observations(store), []
    for row in range(len(seen)):
        if seen.recordings[seen.recording[row]].id == recording:
            steps, views = seen.steps_of(row).copy(), read_views(store, seen.ids[[row]])[0]
            steps["box"] += 0.37
            pixels, quality = np.zeros((16, 8, 3), np.uint8), seen.weight[row] / len(views)
            crops = [Crop(seen.start_s[row], quality, pixels, view) for view in views]
            found.append(Tracklet(len(found), None, 0.0, steps, crops, embedding=views.mean(0)))
    return found


def opinion_of(store, links):
    """A linker that joins these pairs of the stays of `stored_as`, counted from 0 and on through later tracklets."""
    seen, ids = read_observations(store), store.fact("made up")
    ids += sorted(set(seen.ids.tolist()) - set(ids))
    pairs = [(ids[a], ids[b]) for a, b in links]
    groups = list(map(Components(pairs).root, seen.ids.tolist()))
    proposed = [ProposedLink(*pair, True, 0.95, {"appearance": 3.0}) for pair in pairs]
    return Opinion(seen, [MemberKind.PERSON] * len(seen), groups, proposed, inputs=read_inputs(store.db))
