"""Footage that lies on its side, holds several views or is a time-lapse, from the file to the people."""

import json
import threading
from dataclasses import replace
from io import BytesIO

import av
import numpy as np
import pytest
from PIL import Image

import reid_pipeline
from reid_pipeline.api import checking
from reid_pipeline.config.settings import Analysis, Camera
from reid_pipeline.core.records import Detections, Recording
from reid_pipeline.detectors.catalog import load_detector
from reid_pipeline.gallery.observations import read_recordings
from reid_pipeline.gallery.store import open_store
from reid_pipeline.pipeline import recorded, run
from reid_pipeline.pipeline.live import watcher
from reid_pipeline.pipeline.live.tracking import track_camera
from reid_pipeline.pipeline.recorded import track_recording
from reid_pipeline.pipeline.time_lapse import TIME_LAPSE
from reid_pipeline.pipeline.untracked import UNTRACKED
from reid_pipeline.pipeline.upright import find_turn, turn_note
from reid_pipeline.reports.footage import frames_of
from reid_pipeline.video.frame import turned
from reid_pipeline.video.reader import open_reader
from tests.staging import BACKDROP, BLUE, FPS, HEIGHT, RED, WIDTH, BlockDetector, walk, write_video

WALK = walk([(0, 0, 0.5), (0, 1, 3.0)], 8)


class UprightDetector(BlockDetector):
    """Like a real one, it is surest of someone upright: here, of red above blue."""

    def _find(self, image):
        boxes, scores = super()._find(image).boxes, []
        for x0, y0, x1, y1 in boxes.astype(int):
            top = image[(3 * y0 + y1) // 4, (x0 + x1) // 2].astype(int)
            scores.append(0.3 if y1 - y0 < x1 - x0 else 0.9 if top[0] > top[2] + 100 else 0.6)
        return Detections(boxes, np.array(scores, np.float32))


@pytest.fixture
def detector(stand_ins, monkeypatch):
    detector = UprightDetector()
    for module in (run, checking):
        monkeypatch.setattr(module, "load_detector", lambda *_: detector)
    return detector


def lying(pictures, needs):
    return [np.ascontiguousarray(turned(picture, -needs)) for picture in pictures]


def figures(*ways, seconds=6):
    """Each way gives the left, top and clockwise turn of a figure at a time, or None."""
    figure = np.repeat(np.repeat(np.array([[RED], [BLUE]], np.uint8), 24, 0), 18, 1)
    pictures = [np.full((HEIGHT, WIDTH, 3), BACKDROP, np.uint8) for _ in range(seconds * FPS)]
    for number, picture in enumerate(pictures):
        for x, y, turn in filter(None, (way(number / FPS) for way in ways)):
            height, width = turned(figure, turn).shape[:2]
            picture[round(y) : round(y) + height, round(x) : round(x) + width] = turned(figure, turn)
    return pictures


def observed(path, detector, **settings):
    news = list(track_recording(Recording("a", path, "a", 0, "", **settings), detector, Analysis(), threading.Event()))
    return [tracklet for each in news for tracklet in each.tracklets], news[-1]


def results_of(folder, *cameras):
    (folder / "cams.yaml").write_text(json.dumps({"cameras": cameras}))
    return reid_pipeline.run(cameras=folder / "cams.yaml", out=folder / "run").results


@pytest.mark.slow
@pytest.mark.parametrize("needs", [90, 180, 270])
def test_turned_footage_gives_the_tracklets_of_upright_footage(tmp_path, detector, needs):
    pictures = walk([], 3) + WALK
    expected, upright = observed(write_video(tmp_path / "a.mp4", pictures), detector)
    found, last = observed(write_video(tmp_path / "b.mp4", lying(pictures, needs)), detector)
    assert (upright.rotate, upright.coverage.notes) == (0, [])
    assert (last.rotate, last.coverage) == (needs, replace(upright.coverage, notes=[turn_note(needs)]))
    assert len(found) == len(expected) == 2
    for one, other in zip(found, expected, strict=True):
        assert one.steps["box"] == pytest.approx(other.steps["box"], abs=2)


@pytest.mark.slow
def test_a_file_that_was_empty_until_it_grew_is_still_turned(tmp_path, detector):
    path = write_video(tmp_path / "a.ts", lying(walk([], 12) + WALK, 90))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 4])
    assert not results_of(tmp_path, {"id": "a", "source": "a.ts"}).people
    path.write_bytes(whole)
    results = results_of(tmp_path, {"id": "a", "source": "a.ts"})
    assert len(results.people) == 2 and [list(each.notes) for each in results.recordings] == [[turn_note(90)]]


@pytest.mark.slow
def test_setting_the_turn_that_was_found_analyses_nothing_again(tmp_path, detector):
    write_video(tmp_path / "a.mp4", lying(WALK, 90))
    results_of(tmp_path, {"id": "a", "source": "a.mp4"})
    reid_pipeline.erase(tmp_path / "run", person=1)
    looked_at = detector.images_seen
    assert len(results_of(tmp_path, {"id": "a", "source": "a.mp4", "rotate": 90}).people) == 1
    assert detector.images_seen == looked_at
    assert results_of(tmp_path, {"id": "a", "source": "a.mp4", "rotate": 0}).recordings[0].width == HEIGHT


def test_a_light_that_comes_on_does_not_hide_the_turn(tmp_path, detector):
    dark = [picture - 30 for picture in walk([], 2)]
    assert observed(write_video(tmp_path / "a.mp4", lying(dark + WALK, 90)), detector)[1].rotate == 90


@pytest.mark.parametrize("rotate", [0, 180])
def test_the_setting_overrules(tmp_path, detector, rotate):
    _, last = observed(write_video(tmp_path / "a.mp4", lying(WALK, 90)), detector, rotate=rotate)
    assert (last.rotate, last.coverage.width) == (rotate, HEIGHT) and turn_note(90) not in last.coverage.notes


@pytest.mark.parametrize(
    "ways",
    [
        pytest.param([lambda t, y=y: (100 + 6 * (t % 1), y + 4 * (t % 1), 90) for y in (10, 50, 90, 130)], id="beds"),
        pytest.param([lambda t: (10 + 40 * t, 60, 90)], id="crawling"),
        pytest.param(
            [
                lambda t, n=n: (20 + 60 * (t % 2), 10 + 45 * (t % 2), 90 * n) if t // 2 == n % 3 else None
                for n in (1, 2, 0)
            ],
            id="from above",
        ),
    ],
)
def test_upright_footage_is_not_turned(tmp_path, detector, ways):
    assert observed(write_video(tmp_path / "a.mp4", figures(*ways)), detector)[1].rotate == 0


def test_upright_and_empty_footage_costs_few_more_detections(tmp_path, detector):
    clock = walk([], 20)
    for number, picture in enumerate(clock):
        picture[2:10, 2:10] = 255 * (number // FPS % 2)
    for pictures, most in ((WALK, 5), (clock, 0)):
        path, before = write_video(tmp_path / "a.mp4", pictures), detector.images_seen + detector.turns_tried
        observed(path, detector, rotate=0, speed=1)
        plain = detector.images_seen + detector.turns_tried - before
        observed(path, detector)
        assert detector.images_seen + detector.turns_tried - before - 2 * plain <= most


def test_the_result_does_not_depend_on_batches(tmp_path, detector, monkeypatch):
    path, outcomes = write_video(tmp_path / "a.mp4", lying(WALK, 180)), set()
    for cores in (1, 4):
        monkeypatch.setattr(recorded, "core_count", lambda cores=cores: cores)
        outcomes.add(b"".join(tracklet.steps.tobytes() for tracklet in observed(path, detector)[0]))
    assert len(outcomes) == 1


def test_playback_and_check_show_the_crop_and_the_turn_that_was_found(tmp_path, detector):
    write_video(tmp_path / "a.mp4", [np.hstack([picture, 0 * picture]) for picture in lying(WALK, 90)])
    results = results_of(tmp_path, {"id": "a", "source": "a.mp4", "crop": [0, 0, HEIGHT, WIDTH]})
    assert results.recordings[0].notes == [turn_note(90)]
    with open_store(tmp_path / "run") as store:
        frame = next(frames_of(store, read_recordings(store)[0], 2.0, 3.0, FPS))
    assert np.abs(frame.full.astype(int) - WALK[20]).mean() < 3
    [checked] = reid_pipeline.check(cameras=tmp_path / "cams.yaml")
    assert checked.size == Image.open(BytesIO(checked.snapshot)).size == (WIDTH, HEIGHT)
    assert checked.notes == [turn_note(90)]


def test_each_part_of_a_picture_is_a_camera(tmp_path, stand_ins):
    views = walk([(0, 0, 0.5), (1, 1, 1.5)], 8), walk([(1, 0, 1.0), (0, 1, 2.5)], 8)
    write_video(tmp_path / "a.mp4", [np.vstack(pair) for pair in zip(*views, strict=True)])
    parts = [{"id": f"c{n}", "source": "a.mp4", "crop": [0, n * HEIGHT, WIDTH, (n + 1) * HEIGHT]} for n in (0, 1)]
    people = results_of(tmp_path, *parts).people
    assert [sorted(person.cameras) for person in people] == [["c0", "c1"]] * 2
    assert max(seen.steps["box"][:, 3].max() for person in people for seen in person.sightings) < HEIGHT


def live_news(monkeypatch, detector, pictures, **settings):
    """The last news of each stretch of a camera that sends its next picture when the last has been analysed."""
    stop, analysed = threading.Event(), threading.Semaphore(0)

    class Paced:
        pixel_aspect = 1

        def __init__(self, *_):
            pass

        def __iter__(self):
            for number, picture in enumerate(pictures):
                yield number / FPS, av.VideoFrame.from_ndarray(picture, "rgb24")
                assert analysed.acquire(timeout=60)
            stop.set()

    monkeypatch.setattr(watcher, "Connection", Paced)
    camera = Camera(id="a", source="rtsp://127.0.0.1/a", **settings)
    for news in track_camera(camera, None, detector, Analysis(fps=FPS), stop, lambda *_: analysed.release()):
        if news.coverage.gaps and not news.coverage.frames:
            stop.set()
        if news.last:
            yield news.coverage


def test_a_live_camera_is_cropped_and_turned_from_when_that_is_known(detector, monkeypatch):
    pictures = [np.hstack([picture, 0 * picture]) for picture in lying(WALK, 270)]
    before, after = live_news(monkeypatch, detector, pictures, crop=(0, 0, HEIGHT, WIDTH))
    assert (before.width, after.width, after.notes) == (HEIGHT, WIDTH, [turn_note(270)])
    assert before.frames + after.frames == len(pictures)


def test_a_live_camera_that_its_crop_does_not_fit_is_down(detector, monkeypatch):
    [outage] = live_news(monkeypatch, detector, WALK, crop=(0, 0, 640, 360))
    assert "reaches outside the picture of 320x160" in outage.gaps[0].text


@pytest.mark.parametrize("speed", [None, 25])
def test_a_time_lapse_gives_its_people(tmp_path, stand_ins, speed):
    pictures = walk([(number, number % 2, 4 * number) for number in range(4)], 20, crossing_s=6)
    write_video(tmp_path / "a.mp4", pictures[::8], fps=31)
    results = results_of(tmp_path, {"id": "a", "source": "a.mp4", "speed": speed})
    starts_s = sorted(person.sightings[0].offset_s for person in results.people)
    assert starts_s == pytest.approx(np.arange(4) * 5 / 31 * (speed or 1))
    assert results.recordings[0].notes == ([] if speed else [TIME_LAPSE])


def test_footage_at_its_true_speed_is_no_time_lapse_however_few_its_frames(tmp_path, stand_ins):
    write_video(tmp_path / "a.mp4", walk([(0, 0, 0.0), (1, 1, 2.0)], 10, crossing_s=6)[::FPS], fps=1)
    assert observed(tmp_path / "a.mp4", stand_ins)[1].coverage.notes == []


def test_detections_that_make_no_tracks_are_told_of(tmp_path, stand_ins, command):
    write_video(tmp_path / "site/a.mp4", figures(lambda t: (50 * int(t), 50, 0) if t % 2 < 0.05 else None))
    _, out, _ = command("run", tmp_path / "site", "--out", tmp_path / "run")
    assert "People: 0" in out and UNTRACKED in out
    assert "could not be followed from frame to frame" in (tmp_path / "run/report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("needs", [0, 90, 180])
def test_real_footage_of_one_distant_person(shared, yolo, needs):
    recording = Recording("a", shared / "scenes/shop/front.mp4", "a", 0, "", rotate=-needs % 360)
    assert find_turn(open_reader(recording, Analysis(), threading.Event()), load_detector(yolo)) == needs
