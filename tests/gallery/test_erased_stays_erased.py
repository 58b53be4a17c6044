"""No later analysis, playback or export brings back what was erased, and bystanders stay."""

import base64
import io
import shutil
import threading

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import reid_pipeline
from reid_pipeline.core.blanking import erased_pixels
from reid_pipeline.core.records import STEP
from reid_pipeline.gallery.blanking import Blanks
from reid_pipeline.gallery.crops import read_crops
from reid_pipeline.gallery.lost_places import lost_in
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.screening import store_screened
from reid_pipeline.gallery.shown import Shown
from reid_pipeline.gallery.store import open_store
from reid_pipeline.gallery.tracklets import tracklet_ids
from reid_pipeline.gallery.written_files import writing
from reid_pipeline.pipeline.intake import Intake
from reid_pipeline.reports.boxes import Crowd
from reid_pipeline.reports.footage import frames_of
from reid_pipeline.review.clips import read_clip
from reid_pipeline.review.footage_overview import read_overview
from reid_pipeline.video.reframing import Reading, reframed
from tests.gallery.erasing_scenes import PAIR, analyse, pixels_in, results_of, stored_outfits
from tests.gallery.made_up import MadeUp
from tests.staging import BLUE, FPS, GREEN, RED, YELLOW, walk, write_video

pytestmark = pytest.mark.usefixtures("stand_ins")


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def erased(stand_ins, tmp_path, run):
    """Outfit 0 is erased from `PAIR`. Gives the video."""
    video = write_video(tmp_path / "door/a.mp4", PAIR)
    assert len(analyse(tmp_path).people) == 2 and stored_outfits(run) == {0, 1}
    reid_pipeline.erase(run, person=1)
    return video


def seconds_seen(results):
    return [round(sum(each.duration_s for each in person.sightings), 1) for person in results.people]


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.99, 0.5], ids=["by 1%", "while they are in view"])
@pytest.mark.parametrize("name", ["a.ts", "renamed.ts"])
def test_a_file_that_grows_brings_nobody_back(tmp_path, run, share, name):
    path = write_video(tmp_path / "door/a.ts", PAIR)
    whole = path.read_bytes()
    path.write_bytes(whole[: round(len(whole) * share)])
    analyse(tmp_path)
    reid_pipeline.erase(run, person=1)
    path.unlink()
    path.with_name(name).write_bytes(whole)
    assert seconds_seen(analyse(tmp_path)) == [pytest.approx(3.8, abs=0.3)] and stored_outfits(run) == {1}


@pytest.mark.slow
@pytest.mark.parametrize("second_from_s", [3, 2], ids=["adjoining", "overlapping"])
def test_a_stay_that_goes_on_in_the_next_file_stays_erased(tmp_path, run, second_from_s):
    write_video(tmp_path / "door/20260314_090000.mp4", PAIR[:30])
    analyse(tmp_path)
    reid_pipeline.erase(run, person=1)
    write_video(tmp_path / f"door/20260314_09000{second_from_s}.mp4", PAIR[second_from_s * FPS :])
    assert len(analyse(tmp_path).people) == 1 and stored_outfits(run) == {1}


@pytest.mark.slow
@pytest.mark.parametrize("what", [{"person": 1}, {"camera": "door"}], ids=str)
def test_resuming_an_interrupted_run_brings_nobody_back(tmp_path, run, stand_ins, monkeypatch, what):
    write_video(tmp_path / "door/a.mp4", walk([(0, 0, 0.4), (1, 1, 1.0)], 40, crossing_s=30))
    (tmp_path / "cams.yaml").write_text("cameras: [{id: door, source: door, rotate: 0, speed: 1}]")
    stop, detect = threading.Event(), stand_ins.detect
    with monkeypatch.context() as patch:
        patch.setattr(
            stand_ins, "detect", lambda images: (stand_ins.images_seen > 20 and stop.set(), detect(images))[1]
        )
        assert reid_pipeline.run(cameras=tmp_path / "cams.yaml", out=run, stop=stop).interrupted
    assert stored_outfits(run) == {0, 1} and max(seconds_seen(results_of(run))) < 25
    reid_pipeline.erase(run, **what)
    results = reid_pipeline.run(cameras=tmp_path / "cams.yaml", out=run).results
    if "person" in what:
        assert stored_outfits(run) == {1} and seconds_seen(results) == [pytest.approx(29.8, abs=0.3)]
    else:
        assert stored_outfits(run) == set() and [gap.duration_s for gap in results.gaps] == [pytest.approx(40)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{"aspect": 1.5}, {"crop": [40, 0, 300, 160]}, {"rotate": 180}, {"speed": 1.5}], ids=str
)
def test_other_camera_settings_bring_nobody_back_and_neither_does_undoing_them(tmp_path, run, erased, settings):
    for each in (settings, {}):
        results = analyse(tmp_path, **each)
        assert stored_outfits(run) == {1} and len(results.people) == 1 and results.complete
    assert seconds_seen(results) == [3.8]


@pytest.mark.slow
def test_a_view_that_hides_the_erased_for_a_time_does_not_forget_them(tmp_path, run, erased):
    analyse(tmp_path, crop=[0, 80, 320, 160])
    assert len(analyse(tmp_path).people) == 1 and stored_outfits(run) == {1}


@pytest.mark.slow
@pytest.mark.parametrize("crop", [[0, 80, 320, 160], [0, 0, 130, 160]], ids=["wholly", "in part"])
def test_someone_whom_a_narrower_view_has_lost_is_erased_there_too(tmp_path, run, crop):
    write_video(tmp_path / "door/a.mp4", PAIR)
    analyse(tmp_path)
    reid_pipeline.export(run, "case", run / "theirs.html", person=1)
    for settings in ({"crop": crop}, {"crop": crop, "rotate": 180}):
        analyse(tmp_path, **settings)
    assert reid_pipeline.erase(run, person=1).removed_files == (run / "theirs.html",)
    results = analyse(tmp_path, rotate=0)
    assert seconds_seen(results) == [3.8] and stored_outfits(run) == {1}
    with open_store(run) as store:
        assert not any(pixels_in(each.full, RED) for each in frames_of(store, results.recordings[0], 0, 6, 10))


@pytest.mark.slow
def test_an_export_is_found_although_its_subject_was_lost_and_found_again(tmp_path, run):
    write_video(tmp_path / "door/a.mp4", PAIR)
    analyse(tmp_path)
    reid_pipeline.export(run, "case", run / "theirs.html", person=1)
    analyse(tmp_path, crop=[0, 80, 320, 160])
    first = min(analyse(tmp_path).people, key=lambda each: each.sightings[0].offset_s)
    with open_store(run) as store:
        assert not lost_in(store, [1])
    assert reid_pipeline.erase(run, person=first.id).removed_files == (run / "theirs.html",)


def test_the_end_of_a_stay_that_had_no_crop_of_its_own_is_blanked_with_its_person(tmp_path):
    site = MadeUp(tmp_path / "run")
    site.see("a", "first", site.look(), 0)  # All its crops are from second 0.
    [recording] = site.link().recordings
    reid_pipeline.erase(site.folder, before="2026-01-05 09:00:02Z")
    reid_pipeline.erase(site.folder, person=1)
    with open_store(site.folder) as store:
        assert Blanks(store, recording.id).any_at(3) and not lost_in(store, [recording.id])


@pytest.mark.slow
@pytest.mark.parametrize("fps", [5, 20])
def test_erased_places_follow_a_changed_frame_rate(tmp_path, run, fps):
    write_video(tmp_path / "door/a.h264", PAIR)
    analyse(tmp_path, fps=FPS)
    reid_pipeline.erase(run, person=1)
    results = analyse(tmp_path, fps=fps)
    assert seconds_seen(results) == [pytest.approx(3.8 * FPS / fps, abs=0.3)] and stored_outfits(run) == {1}
    with open_store(run) as store:
        frames = [each.full for each in frames_of(store, results.recordings[0], 0, 12, 20)]
    assert len(frames) == len(PAIR) and not any(pixels_in(each, RED) for each in frames)


@pytest.mark.slow
def test_a_wider_view_does_not_bring_back_the_rest_of_a_stay(tmp_path, run):
    write_video(tmp_path / "door/a.mp4", PAIR)
    analyse(tmp_path, crop=[0, 0, 170, 160])
    reid_pipeline.erase(run, person=1)
    results = analyse(tmp_path)
    assert seconds_seen(results) == [3.8] and stored_outfits(run) == {1}
    with open_store(run) as store:  # Also while the edge of the narrower view cut their box short.
        assert not any(pixels_in(each.full, RED) for each in frames_of(store, results.recordings[0], 0, 6, 10))


@pytest.mark.slow
@pytest.mark.parametrize("keep_original", [True, False])
def test_a_copy_that_is_read_with_other_settings_brings_nobody_back(tmp_path, run, erased, keep_original):
    (shutil.copy if keep_original else shutil.move)(erased, erased.with_name("0 saved.mp4"))
    results = analyse(tmp_path, aspect=1.5, channel="*")
    assert stored_outfits(run) == {1} and len(results.people) == 1


@pytest.mark.slow
def test_overlapping_clips_keep_their_shares_when_they_are_analysed_again(tmp_path, run):
    day = walk([(0, 0, 3.2), (1, 1, 4)], 10)
    write_video(tmp_path / "door/20260314_090003.mp4", day[30:])
    analyse(tmp_path)
    reid_pipeline.erase(run, person=1)
    write_video(tmp_path / "door/20260314_090000.mp4", day[:80])
    for settings in ({}, {"aspect": 1.5}):
        assert seconds_seen(analyse(tmp_path, **settings)) == [3.8] and stored_outfits(run) == {1}


@pytest.mark.slow
def test_erased_time_follows_a_changed_speed(tmp_path, run):
    write_video(tmp_path / "door/a.mp4", walk([(0, 0, 0.4), (1, 1, 5)], 10))
    clock = {"start": "2026-03-14 09:00:00+00:00"}
    analyse(tmp_path, **clock)
    reid_pipeline.erase(run, before="2026-03-14 09:00:05+00:00")
    results = analyse(tmp_path, speed=2, **clock)
    assert stored_outfits(run) == {1} and [gap.duration_s for gap in results.gaps] == [10]


@pytest.mark.slow
def test_an_erasure_reaches_what_a_running_analysis_has_not_stored_yet(tmp_path, run, monkeypatch):
    """A cluster's workers send their tracklets the same way."""
    write_video(tmp_path / "door/a.mp4", PAIR)
    analyse(tmp_path)
    keep, erasures = Intake.keep, []

    def erase_meanwhile(intake, news):
        if news.last:
            erasures.append(reid_pipeline.erase(run, person=1))
        keep(intake, news)

    monkeypatch.setattr(Intake, "keep", erase_meanwhile)
    assert len(analyse(tmp_path, aspect=1.5).people) == 1 and stored_outfits(run) == {1}
    assert [each.tracklets for each in erasures] == [1]


@pytest.mark.slow
def test_playback_and_exported_video_blank_the_erased_and_keep_the_bystander(run, erased, tmp_path):
    with open_store(run) as store:
        [tracklet] = tracklet_ids(store).tolist()
        frames = read_clip(store, read_overview(store), tracklet, 0)["frames"]
    played = [np.asarray(Image.open(io.BytesIO(base64.b64decode(x["picture"].split(",")[1])))) for x in frames]
    reid_pipeline.export(run, "video", tmp_path / "out")
    with av.open(tmp_path / "out/door.mp4") as video:
        exported = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert (len(played), len(exported)) == (30, 60)
    for pictures in (played, exported):
        assert not any(pixels_in(each, colour) for each in pictures for colour in (RED, BLUE))
        assert all(pixels_in(each, colour) > 500 for each in pictures[10:30] for colour in (GREEN, YELLOW))


@pytest.mark.slow
def test_no_part_of_a_frame_shows_the_erased_and_stills_blur_where_they_were(run, erased):
    """`adapt` cuts its extra crops this way."""
    results = results_of(run)
    with open_store(run) as store:
        [frame] = frames_of(store, results.recordings[0], 2, 2.05, 10)
        assert len(Crowd(store, results.recordings[0].id).around(results.people[0].sightings[0], 2)) == 1
    for pixels in (frame.full, frame.image, frame.cut(np.array([0, 0, 320, 160]), 1000)):
        assert not pixels_in(pixels, RED) and pixels_in(pixels, GREEN) > 500


@pytest.mark.slow
def test_frames_of_an_erased_time_are_blank(tmp_path, run):
    write_video(tmp_path / "door/a.mp4", PAIR)
    [recording] = analyse(tmp_path, start="2026-03-14 09:00:00+00:00").recordings
    reid_pipeline.erase(run, before="2026-03-14 09:00:02+00:00")
    with open_store(run) as store:
        assert [bool(np.ptp(frame.full)) for frame in frames_of(store, recording, 1.8, 2.2, 10)] == [0, 0, 1, 1]


def test_whoever_stands_in_front_of_the_erased_is_spared_and_whoever_stands_behind_is_not():
    view, erased = np.array([0, 0, 200, 200]), np.array([[80.0, 40, 120, 140]])
    in_front, behind = (erased_pixels((200, 200), view, erased, erased + np.tile([10, y], 2)) for y in (30, -30))
    assert behind[40:140, 80:120].all() and not behind[:30].any()
    assert in_front[40:70, 80:120].all() and not in_front[95:170, 95:125].any()


def crossing(site):
    """Two people who pass each other at second 2, the first nearer to the camera."""
    site.see("a", "first", site.look(), 0, feet=lambda t: (100 + 50 * t, 310 + 0 * t))
    site.see("a", "second", site.look(), 0, feet=lambda t: (300 - 50 * t, 300 + 0 * t))
    return site.tracklets["a"]


def test_an_erased_person_is_blanked_in_the_crop_of_someone_whom_they_cover(tmp_path):
    site = MadeUp(tmp_path / "run")
    second = crossing(site)[1]
    second.crops[1].offset_s = 1.8
    first_id = next(each.id for each in site.link().people if each.sightings[0].steps["box"][0, 0] < 200)
    with open_store(site.folder) as store:
        own = [crop for crop in read_crops(store, tracklet_ids(store)) if crop.offset_s == 1.8]
        with writing(store, copy := site.folder / "as in a data set.jpg", Shown.of([own[0].tracklet])) as draft:
            draft.path.write_bytes(own[0].jpeg)
    assert reid_pipeline.erase(site.folder, person=first_id).removed_files == (copy,)
    with open_store(site.folder) as store:
        shares = [(crop.pixels() > 48).mean() for crop in read_crops(store, tracklet_ids(store))]
    assert shares[:2] == [0, 0] and 0.3 < shares[2] < 0.9


def test_a_live_run_stores_whoever_crosses_an_erased_path_and_not_whoever_carries_it_on(tmp_path):
    site = MadeUp(tmp_path / "run")
    first, second = crossing(site)
    site.tracklets["a"] = [first]
    [recording] = site.link().recordings
    reid_pipeline.erase(site.folder, person=1)
    for start_s in (4, 8):
        site.see("a", "first", site.look(), start_s, feet=lambda t: (100 + 50 * t, 310 + 0 * t))
    with open_store(site.folder, write=True) as store:
        kept = store_screened(store, recording.id, [second, *site.tracklets["a"]])
        assert [bool(key) for key in kept] == [True, False, False]
        assert np.array_equal(read_observations(store).steps, second.steps)


def test_erasing_takes_the_end_of_a_stay_that_a_live_run_has_not_linked_yet(tmp_path):
    site = MadeUp(tmp_path / "run")
    site.see("a", "first", site.look(), 0, feet=lambda t: (100 + 50 * t, 310 + 0 * t))
    [recording] = site.link().recordings
    site.see("a", "first", site.look(), 4, feet=lambda t: (100 + 50 * t, 310 + 0 * t))
    site.see("a", "other", site.look(), 4, feet=lambda t: (500 - 50 * t, 200 + 0 * t))
    with open_store(site.folder, write=True) as store:
        for number, tracklet in enumerate(site.tracklets["a"], 1):
            tracklet.number = number
            other = store.add_tracklet(recording.id, tracklet)
        store.commit()
        assert reid_pipeline.erase(site.folder, person=1).tracklets == 2
        assert tracklet_ids(store).tolist() == [other]


@given(st.sampled_from([0, 90, 180, 270]), st.sampled_from([0, 90, 180, 270]), st.integers(0, 30), st.integers(1, 3))
def test_a_box_keeps_its_pixels_under_other_settings(old_turn, new_turn, left, stretch):
    def view(reading, turn):
        whole = np.zeros((60, 80), bool)
        whole[20:45, 40:50] = True
        x0, y0, x1, y1 = reading.crop
        ys, xs = np.nonzero(np.rot90(whole.repeat(reading.whole_size[0] // 80, 1)[y0:y1, x0:x1], -turn // 90))
        return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]

    old, new = (
        Reading((80, 60), (left, 5, 70, 60), 0.1),
        Reading((80 * stretch, 60), (3, left // 2, 75 * stretch, 50), 0.3),
    )
    [step] = reframed(np.array([(1, 2.0, view(old, old_turn), 1)], STEP), old, old_turn, new, new_turn)
    assert step["box"].tolist() == view(new, new_turn) and step["offset_s"] == pytest.approx(6)


@pytest.mark.slow
def test_a_stay_in_a_zone_that_was_ignored_from_the_start_is_erased_too(tmp_path, run):
    write_video(tmp_path / "door/a.mp4", walk([(0, 1, 0.4), (0, 0, 6), (1, 1, 6)], 11))
    upper_lane = [[0, 0], [320, 0], [320, 80], [0, 80]]
    assert seconds_seen(analyse(tmp_path, ignore=[upper_lane])) == [3.8, 3.8]
    assert reid_pipeline.erase(run, person=1).tracklets == 2
    assert len(analyse(tmp_path).people) == 1 and stored_outfits(run) == {1}
