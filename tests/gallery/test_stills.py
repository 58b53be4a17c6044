"""Posters and mannequins, and people who stand as still as they can."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reid_pipeline
from reid_pipeline.core.stored_crop import StoredCrop
from reid_pipeline.gallery import decisions, relinking
from reid_pipeline.gallery.store import open_store
from reid_pipeline.linking.same_picture import Picture, sameness
from reid_pipeline.reports.tables import mot_tables
from tests.staging import BACKDROP, FPS, HEIGHT, OUTFITS, WIDTH, write_video

pytestmark = pytest.mark.usefixtures("stand_ins")


def figure(outfit):
    """A block of `staging`, with a pattern."""
    pattern = cv2.resize(np.random.default_rng(outfit).uniform(0.45, 1, (16, 6)), (24, 64))
    return (np.repeat(OUTFITS[outfit], 32, 0)[:, None] * pattern[..., None]).astype(np.uint8)


def film(seconds, *figures, noise=0):
    """Each figure is an outfit and a function from a time to its left side, or to None. Later ones are in front."""
    rng = np.random.default_rng(0)
    for time_s in np.arange(seconds * FPS) / FPS:
        picture = np.full((HEIGHT, WIDTH, 3), BACKDROP, np.uint8)
        for row, (outfit, place) in enumerate(figures):
            if (x := place(time_s)) is not None and 0 <= (x := round(x)) < WIDTH - 24:
                picture[40 + 20 * row : 104 + 20 * row, x : x + 24] = figure(outfit)
        if noise:
            lit = picture * (1 + 0.15 * np.sin(time_s)) + rng.normal(0, noise, (HEIGHT, WIDTH, 1))
            picture = lit.clip(0, 255).astype(np.uint8)
        yield picture


POSTER = 0, lambda _: 150


def run(folder, **cameras):
    for name, pictures in cameras.items():
        write_video(folder / "site" / f"{name}.mp4", list(pictures))
    return reid_pipeline.run(folder / "site", out=folder / "run").results


@pytest.mark.slow
def test_a_poster_in_two_views_is_shown_and_neither_counted_nor_linked(tmp_path):
    results = run(tmp_path, door=film(4, POSTER), hall=film(12, POSTER, (1, lambda t: 50 * (t - 3)), noise=3))
    # The stand-in detector also makes one brief box of the two as they overlap.
    [walker] = (person for person in results.people if person.sightings[0].duration_s > 1)
    assert walker.sightings[0].offset_s == 3 and all(person.cameras == ["hall"] for person in results.people)
    assert [still.camera for still in results.stills] == ["door", "hall"]
    tables = mot_tables(results)
    assert not len(tables["door"]) and tables["hall"][:, 0].min() == 31
    reid_pipeline.export(tmp_path / "run", "json", tmp_path / "run.json")
    for still in json.loads((tmp_path / "run.json").read_text())["stills"]:
        assert still["box"] == pytest.approx([150, 40, 174, 104], abs=2) and still["sightings"][0]["offset_s"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "place",
    [
        pytest.param(lambda t: min(40 + 50 * t, 150), id="walks in"),
        pytest.param(lambda t: max(150, 150 + 50 * (t - 22)), id="walks off"),
        pytest.param(lambda t: None if 2 < t < 4.5 else min(40 + 50 * t, 150), id="is lost on the way"),
        pytest.param(lambda t: 150 + 2 * np.sin(1.3 * t), id="sways"),
    ],
)
def test_someone_who_stands_is_a_person(tmp_path, place):
    results = run(tmp_path, door=film(25, (0, place)))
    assert len(results.people) == 1 and not results.stills


@pytest.mark.slow
def test_someone_who_walked_in_during_an_earlier_file_is_a_person(tmp_path):
    pictures = list(film(24, (0, lambda t: min(40 + 50 * t, 150)), noise=1))  # Or two files would be copies.
    results = run(tmp_path, **{f"door/{n}": pictures[80 * n : 80 * (n + 1)] for n in range(3)})
    assert [len(person.sightings) for person in results.people] == [3] and not results.stills


@pytest.mark.slow
def test_someone_whom_an_analyst_named_stays_a_person(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(relinking, "still_rows", lambda *_: [])
        assert len(run(tmp_path, door=film(4, POSTER, (1, lambda _: 50))).people) == 2
    with open_store(tmp_path / "run", write=True) as store:
        decisions.name(store, 1, "The guard")
        relinking.link_gallery(store, afresh=True)
    results = reid_pipeline.link(tmp_path / "run").results
    assert [person.name for person in results.people] == ["The guard"] and len(results.stills) == 1


@given(st.floats(0.5, 1.1), st.lists(st.integers(-3, 3), min_size=4, max_size=4))
def test_a_picture_is_the_same_in_any_light_and_box_but_not_once_it_shifts(light, jitter):
    def cut(frame, box):
        x0, y0, x1, y1 = box
        return Picture(
            0, np.array(box, float), StoredCrop(0, 0, 1, cv2.imencode(".jpg", frame[y0:y1, x0:x1])[1].tobytes())
        )

    frame, box = next(film(1, POSTER)), np.array([150, 40, 174, 104])
    lit = (frame * light).astype(np.uint8)
    assert sameness(cut(frame, box), cut(lit, box + jitter)).min() > 0.9
    assert sameness(cut(frame, box), cut(np.roll(lit, 2, 1), box + jitter)).min() < 0.9
