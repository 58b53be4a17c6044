"""Write a large, linked gallery whose embeddings vary as those of a real run do, for timing searches.

RUN gives the mean embedding, the cameras' biases, and the covariances among people, among one person's tracklets and
among one tracklet's crops. Each made-up person also takes after a real one, so that look-alikes cluster.
It takes 10 kB a tracklet, since most get one crop and all get a blank picture.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import cv2
import numpy as np

from benchmarks.arguments import count, new_parser, run_script
from reid_pipeline.config.settings import Camera, Site
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.pairs import summed
from reid_pipeline.core.records import STEP, USABLE_WEIGHT, Coverage, Floats, Ints, Recording
from reid_pipeline.gallery.adopting import adopt
from reid_pipeline.gallery.kinds import MemberKind
from reid_pipeline.gallery.observations import read_observations, read_views
from reid_pipeline.gallery.people.opinion import Opinion, ProposedLink
from reid_pipeline.gallery.person_lookup import people_of
from reid_pipeline.gallery.store import Store, open_store

CAMERAS, RANK, HOUR_S, CHUNK = 40, 384, 3600, 5000
START = datetime(2026, 1, 5, tzinfo=UTC)
MOST_TRACKLETS_EACH, WALK_S = 8, 25
KINSHIP = 0.6
"""The share of a made-up person's variance that comes from the real one."""
CROPS, RICH_EVERY = 4, 12
"""One tracklet in twelve has four crops, from which the product learns what changes with pose."""


@dataclass(frozen=True)
class Population:
    """All but `mean` lie in the space of `basis`. Each spread turns white noise into that kind of variation."""

    mean: Floats
    basis: Floats
    people: Floats
    camera_spread: Floats
    person_spread: Floats
    tracklet_spread: Floats
    crop_spread: Floats
    strays: Floats
    """How far each real tracklet lies from its person, with a mean square of 1."""

    @classmethod
    def of(cls, views: list[Floats], person: Ints, camera: Ints) -> "Population":
        means = np.array([each.mean(0) for each in views])
        mean = means.mean(0)
        basis = np.linalg.eigh((means - mean).T @ (means - mean))[1][:, -RANK:].T
        looks = (means - mean) @ basis.T
        biases = _means(looks, camera)
        looks -= biases[camera]
        people = _means(looks, person)
        counts = np.bincount(person)[person]
        # A person's mean holds some of their tracklets' noise, and all of it if there is only one.
        known, counts = counts > 2, counts[counts > 2, None]
        deviations = (looks - people[person])[known] * np.sqrt(counts / (counts - 1), dtype=np.float32)
        strays = np.linalg.norm(deviations, axis=1, keepdims=True)
        people = people[np.unique(person[known])]
        changes = np.concatenate([each - each.mean(0) for each in views]) @ basis.T
        return cls(
            mean,
            basis,
            people,
            _spread(biases, len(biases) - 1),
            _spread(people, len(people)),
            _spread(deviations, len(deviations)),
            _spread(changes, len(changes) - len(views)),
            strays / np.sqrt(np.mean(strays**2)),
        )

    def draw_people(self, rng: np.random.Generator, size: int) -> Floats:
        real = self.people[rng.integers(len(self.people), size=size)]
        return KINSHIP**0.5 * real + (1 - KINSHIP) ** 0.5 * draw(rng, size, self.person_spread)

    def draw_tracklets(self, rng: np.random.Generator, people: Floats) -> Floats:
        return people + rng.choice(self.strays, len(people)) * draw(rng, len(people), self.tracklet_spread)

    def embeddings(self, looks: Floats) -> Floats:
        return self.mean + looks @ self.basis


def draw(rng: np.random.Generator, size: int, spread: Floats) -> Floats:
    return rng.standard_normal((size, len(spread)), np.float32) @ spread


def _means(vectors: Floats, labels: Ints) -> Floats:
    return (summed(vectors, labels) / np.bincount(labels)[:, None]).astype(np.float32)


def _spread(deviations: Floats, freedom: int) -> Floats:
    return np.linalg.qr(deviations, "r") / max(freedom, 1) ** 0.5


def read_real(run: Path) -> tuple[list[Floats], Ints, Ints]:
    """For each usable tracklet, its crops' embeddings, its person and its camera."""
    with open_store(run) as store:
        seen = read_observations(store)
        person = people_of(store, seen.ids)
        seen = seen.only((seen.weight >= USABLE_WEIGHT) & [bool(person.get(key)) for key in seen.ids.tolist()])
        views = [unit(each) for each in read_views(store, seen.ids)]
    people = np.array([person[key] for key in seen.ids.tolist()])
    return views, np.unique(people, return_inverse=True)[1], np.unique(seen.camera, return_inverse=True)[1]


def describe(name: str, vectors: Floats, person: Ints) -> None:
    cosines, same = unit(vectors) @ unit(vectors).T, person[:, None] == person
    kinds = {
        "one person": cosines[np.triu(same, 1)],
        "strangers": cosines[~same][::7],
        "nearest stranger": np.where(same, -1, cosines).max(1),
    }
    quantiles = (f"{kind} {np.quantile(each, [0.1, 0.5, 0.9]).round(2)}" for kind, each in kinds.items())
    print(f"{name}, cosines at 10, 50 and 90%: {', '.join(quantiles)}", flush=True)


def enter_hours(folder: Path, run: Path, hours: int) -> Ints:
    """The recordings' ids, by camera and hour."""
    with open_store(run) as real, open_store(folder, create=True) as store:
        store.set_site(Site(cameras=[Camera(id=f"c{n}", source=folder) for n in range(CAMERAS)]))
        store.set_fact("title", "made up")
        store.set_fact("models", real.fact("models"))
        recordings = [
            Recording(f"c{n}", folder / f"c{n}-{hour}.mp4", f"{hour}.mp4", 0, "", START + timedelta(hours=hour))
            for n in range(CAMERAS)
            for hour in range(hours)
        ]
        ids = list(store.enter_recordings(recordings).values())
        for key in ids:
            store.finish_recording(key, Coverage(25 * HOUR_S, HOUR_S, 640, 360), True)
    return np.reshape(ids, (CAMERAS, hours))


def store_people(store: Store, ids: Ints, stage: Ints) -> None:
    """Of the latest tracklets, as a linker that never errs would give them. `stage` counts within a person."""
    links = [ProposedLink(key - 1, key, True, 0.99, {}) for key in ids[stage > 0].tolist()]
    seen = read_observations(store, int(ids[0]) - 1)
    adopt(store, Opinion(seen, [MemberKind.PERSON] * len(ids), (ids - stage).tolist(), links))


def make_gallery(folder: Path, run: Path, size: int) -> None:
    """One person arrives each second, and walks on around a ring of cameras that record hourly files."""
    rng, (views, real_person, real_camera) = np.random.default_rng(0), read_real(run)
    population = Population.of(views, real_person, real_camera)
    describe("real", np.array([each.mean(0) for each in views]), real_person)
    person = np.repeat(np.arange(size), rng.integers(1, MOST_TRACKLETS_EACH + 1, size))[:size]
    stage = np.arange(size) - np.searchsorted(person, person)
    camera = (rng.integers(CAMERAS, size=size)[person] + stage) % CAMERAS
    hour, offset_s = np.divmod(person + WALK_S * stage, HOUR_S)
    recording = enter_hours(folder, run, hour.max() + 1)[camera, hour]
    people, biases = population.draw_people(rng, person[-1] + 1), draw(rng, CAMERAS, population.camera_spread)
    blank = cv2.imencode(".jpg", np.zeros((16, 8), np.uint8), [cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
    firsts = np.unique(np.searchsorted(person, person[::CHUNK]))  # So that no chunk parts a person.
    with open_store(folder, write=True) as store:
        for rows in np.split(np.arange(size), firsts[1:]):
            looks = population.draw_tracklets(rng, people[person[rows]]) + biases[camera[rows]]
            means, rich = population.embeddings(looks), rows % RICH_EVERY == 0
            if not rows[0]:
                describe("made up", means[: len(views)], person[rows][: len(views)])
            means = means.astype("<f2")
            poses = looks[rich].repeat(CROPS, 0) + draw(rng, CROPS * rich.sum(), population.crop_spread)
            several = iter(population.embeddings(poses).astype("<f2").reshape(rich.sum(), -1))
            steps = np.zeros((len(rows), 3), STEP)
            steps["offset_s"] = offset_s[rows, None] + [0, 2, 4]
            steps["frame"], steps["score"], steps["box"] = 25 * steps["offset_s"] + 1, 0.9, [20, 20, 80, 170]
            ids, cropped = (rows + 1).tolist(), rows.repeat(np.where(rich, CROPS, 1))
            tables = {
                "tracklets VALUES (?1, ?2, ?1, NULL, 0, 0, ?3)": [ids, recording[rows].tolist(), steps],
                "embeddings VALUES (?, ?, ?)": [
                    ids,
                    means,
                    [next(several) if is_rich else mean for is_rich, mean in zip(rich, means, strict=True)],
                ],
                "crops VALUES (NULL, ?, ?, 0.9)": [(cropped + 1).tolist(), offset_s[cropped].tolist()],
            }
            for table, columns in tables.items():  # `Store.add_tracklet` would take ten times as long.
                store.db.exec_driver_sql(f"INSERT INTO {table}", list(zip(*columns, strict=True)))
            store_people(store, rows + 1, stage[rows])
            store.commit()
        store.db.exec_driver_sql("INSERT INTO pictures SELECT id, ? FROM crops", (blank,))


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="a linked run of some hundreds of people")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--tracklets", type=count, default=1_000_000)
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists")
    make_gallery(arguments.out, arguments.run, arguments.tracklets)


if __name__ == "__main__":
    run_script(main)
