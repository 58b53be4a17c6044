import base64
import hashlib
import io
import re
import shutil
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

import reid_pipeline
from reid_pipeline.core.records import STEP
from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.store import open_store
from reid_pipeline.reports.blur import only_person
from reid_pipeline.reports.boxes import followed_box
from reid_pipeline.reports.footage import frames_of
from tests.gallery.made_up import MadeUp
from tests.reports.conftest import PERSON
from tests.staging import BLUE, GREEN, RED, YELLOW, walk, write_video


def shows(pixels, colour):
    """Whether a patch of the pure colour is left. Blurring mixes it with its surroundings."""
    return (np.abs(pixels.astype(int) - colour).max(-1) < 25).sum() > 150


def pictures_in(path):
    found = re.findall(r"data:image/jpeg;base64,([^\"]+)", path.read_text())
    return [np.array(Image.open(io.BytesIO(base64.b64decode(text)))) for text in found]


def frames_in(path):
    with av.open(f"file:{path}") as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


@pytest.fixture
def own_footage(stand_ins, two_cameras, tmp_path):
    site = shutil.copytree(two_cameras, tmp_path / "site")
    return site, reid_pipeline.run(site, out=tmp_path / "run")


@pytest.mark.slow
def test_the_case_report(reviewed, two_cameras, open_page):
    reid_pipeline.export(reviewed, "case", person=PERSON)
    page = open_page(reviewed / "exports/person-1.html")
    text = page.locator("main").inner_text()
    assert PERSON in text and "0.60 to 4.40 s" in text and "order unknown" in text
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() in text for path in two_cameras.iterdir())
    assert page.locator("#confirmed .scene").count() == 2 and page.locator("#proposed").count() == 0
    reid_pipeline.export(reviewed, "case", person=2)
    page = open_page(reviewed / "exports/person-2.html")
    assert page.locator("#proposed .scene").count() == 2 and page.locator("#confirmed img").count() == 0


def test_two_confirmed_pairs_do_not_confirm_each_other(tmp_path):
    site = MadeUp(tmp_path)
    site.crowd("abcd")
    person = next(each for each in site.link().people if len(each.sightings) == 4)
    with open_store(tmp_path, decide=True) as store:
        for pair in (person.sightings[:2], person.sightings[2:]):
            decisions.confirm(store, *(each.tracklets[0] for each in pair))
    reid_pipeline.export(tmp_path, "case", tmp_path / "case.html", person=person.id)
    text = (tmp_path / "case.html").read_text()
    assert text.count("confirmed in group 2") == 2 and "confirmed that all" not in text


def test_the_case_report_outlives_its_footage(own_footage):
    site, run = own_footage
    (site / "door.mp4").unlink()
    write_video(site / "hall.mp4", walk([(3, 0, 0)], 9))
    reid_pipeline.export(run.folder, "case", path := run.folder / "case.html", person=1)
    assert "door.mp4 is no longer there" in path.read_text() and "hall.mp4 has changed" in path.read_text()
    assert pictures_in(path) and all(shows(crop, RED) for crop in pictures_in(path))
    with pytest.raises(reid_pipeline.ReidError, match="no video to show"):
        reid_pipeline.export(run.folder, "journey", person=1)


@pytest.mark.slow
def test_a_journey_goes_on_past_a_missing_file(own_footage, command):
    site, run = own_footage
    (site / "door.mp4").unlink()
    status, _, error = command("export", run.folder, "--format", "journey", "--person", 1)
    assert status == 0 and "1 of 2 recordings have no video" in error
    assert any(shows(pixels[::2, ::2], RED) for _, pixels in frames_in(run.folder / "exports/person-1.mp4")[::10])


@pytest.mark.slow
def test_a_bystander_whom_the_detector_missed_is_blurred(stand_ins, tmp_path, monkeypatch):
    pictures = walk([(0, 0, 0)], 4)
    for picture in pictures:
        picture[100:140, 100:164] = np.where(np.arange(64)[:, None] // 4 % 2, GREEN, YELLOW)
    write_video(tmp_path / "site/door.mp4", pictures)
    find = stand_ins._find
    monkeypatch.setattr(stand_ins, "_find", lambda image: find(image[:90]))
    run = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").folder
    for format in ("case", "journey", "video"):
        reid_pipeline.export(run, format, person=None if format == "video" else 1)
    whole = frames_in(run / "exports/video/door.mp4")[10][1]
    scene, journey = pictures_in(run / "exports/person-1.html")[0], frames_in(run / "exports/person-1.mp4")[-10][1]
    assert shows(whole, GREEN) and shows(whole, YELLOW)
    for pixels in (scene, journey):
        assert shows(pixels, RED) and shows(pixels, BLUE) and not shows(pixels, GREEN) and not shows(pixels, YELLOW)


@pytest.mark.parametrize(("feet", "trunk_is_sharp"), [(150, True), (220, False)])
def test_someone_inside_the_box_is_blurred(feet, trunk_is_sharp):
    noise = np.random.default_rng(0).integers(0, 256, (200, 80, 3), np.uint8)
    box = np.array([100.0, 0, 180, 200])
    sharp = (only_person(noise, box, box, np.array([[145.0, 0, 220, feet]])) == noise).all(-1)
    assert sharp[:, :35].all() and not sharp[:30, 45:].any() and sharp[60:100, 45:55].all() == trunk_is_sharp


def test_crops_hide_a_tracked_bystander(tmp_path):
    site, noise = MadeUp(tmp_path), np.random.default_rng(0).integers(0, 256, (100, 40, 3), np.uint8)
    site.crowd("ab")
    for who, x in (("subject", 300), ("bystander", 320)):
        site.see("a", who, site.look(), 100, feet=lambda times, x=x: (x + 0 * times, 300 + 0 * times))
        for crop in site.tracklets["a"][-1].crops:
            crop.pixels = noise
    person = next(each for each in site.link().people if each.sightings[0].steps["box"][0, 0] == 280)
    reid_pipeline.export(tmp_path, "case", tmp_path / "case.html", person=person.id)
    crop = pictures_in(tmp_path / "case.html")[0]
    assert crop[:, :12].std() > 30 and crop[:, 24:].std() < 12


def test_nothing_is_sharp_while_the_person_is_lost():
    steps = np.zeros(3, STEP)
    steps["offset_s"], steps["box"] = [1, 1.2, 4], np.outer([0, 10, 20], [1, 1, 1, 1])
    sighting = SimpleNamespace(steps=steps)
    assert followed_box(sighting, 1.1, 5) == pytest.approx([5] * 4) and followed_box(sighting, 4, 5)[0] == 20
    assert all(followed_box(sighting, offset_s, 5) is None for offset_s in (0.9, 2.5, 4.1))


def test_a_camera_video_keeps_time_and_follows_people(run):
    reid_pipeline.export(run, "video", camera="=1+1")
    (path,) = (run / "exports/video").iterdir()
    frames = frames_in(path)
    assert path.name == "=1+1.mp4" and [time for time, _ in frames] == pytest.approx(np.arange(80) / 10)
    # Three seconds in, someone's head is at x = 150 to 174, y = 8, and the film is 2.4 times as large.
    beside_head = [np.abs(frames[number][1][30:60, 352:364].astype(int) - 128).max() for number in (0, 30)]
    assert beside_head[0] < 10 < beside_head[1]


def test_frames_of_a_folder_of_pictures(stand_ins, tmp_path):
    (folder := tmp_path / "site/door").mkdir(parents=True)
    pictures = walk([(0, 0, 0)], 4)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number}.png")
    run = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run")
    with open_store(run.folder) as store:
        frames = list(frames_of(store, run.results.recordings[0], 0.4, 0.5, 25))
    assert [frame.number for frame in frames] == [11, 12, 13] and (frames[0].full == pictures[10]).all()
