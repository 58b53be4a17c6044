import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import select

import reid_pipeline
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.observations import read_observations
from reid_pipeline.gallery.store import open_store
from tests.staging import ColourEmbedder, walk, write_video


def routes(finished):
    return [[(s.camera, round(s.offset_s)) for s in person.sightings] for person in finished.results.people]


def test_people_are_linked_and_someone_seen_once_stays_alone(stand_ins, two_cameras, tmp_path):
    finished = reid_pipeline.run(two_cameras, out=tmp_path / "run")
    assert routes(finished) == [[("door", 1), ("hall", 3)], [("door", 2), ("hall", 1)], [("door", 3)]]
    assert finished.report.is_file()
    assert routes(reid_pipeline.link(finished.folder)) == routes(finished)


def test_twins_seen_at_once_are_two_people(stand_ins, tmp_path):
    write_video(tmp_path / "site/a.mp4", walk([(0, 0, 0.0), (0, 1, 1.0)], 6))
    assert len(reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results.people) == 2


def test_a_still_empty_view_is_looked_at_once(stand_ins, tmp_path):
    write_video(tmp_path / "site/a.mp4", walk([], 20))
    assert reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results.people == []
    assert stand_ins.images_seen == 1


def test_someone_who_stands_still_is_followed_and_stored_in_pieces(stand_ins, tmp_path):
    walking_in = walk([(0, 0, 0.0)], 2)
    write_video(tmp_path / "site/a.mp4", walking_in + walking_in[-1:] * 480)
    [person] = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results.people
    assert [round(sighting.duration_s) for sighting in person.sightings] == [50]
    with open_store(tmp_path / "run") as store:
        assert len(read_observations(store)) == 3


@pytest.mark.parametrize(("frames", "counts"), [("chosen", range(2, 6)), ("all", [20])])
def test_the_embedding_is_the_mean_over_frames(stand_ins, monkeypatch, tmp_path, frames, counts):
    given = []

    def embed(_, crops, infrared, cameras):
        given.extend(np.random.default_rng(0).normal(size=(len(crops), 8)))
        return np.array(given[len(given) - len(crops) :])

    monkeypatch.setattr(ColourEmbedder, "embed", embed)
    write_video(tmp_path / "site/a.mp4", walk([(0, 0, 0.0)], 4))
    reid_pipeline.run(tmp_path / "site", out=tmp_path / "run", embed_frames=frames)
    with open_store(tmp_path / "run") as store:
        stored = np.frombuffer(store.db.scalar(select(schema.embeddings.c.mean)), "<f2")
    assert len(given) in counts
    assert stored == pytest.approx(np.mean(given, 0), abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "stage",
    [
        "tests.staging.BlockDetector.detect",
        "tests.staging.ColourEmbedder.embed",
        "reid_pipeline.trackers.tracker.Tracker.update",
        "reid_pipeline.gallery.store.Store.add_tracklet",
    ],
)
def test_a_failing_stage_ends_the_run(stand_ins, two_cameras, monkeypatch, tmp_path, stage):
    monkeypatch.setattr(stage, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        reid_pipeline.run(two_cameras, out=tmp_path / "run")


def test_ctrl_c_keeps_what_was_done(stand_ins, command, monkeypatch, tmp_path):
    write_video(tmp_path / "site/a.mp4", walk([(0, 0, 0.0)], 60, crossing_s=60))
    detect, sent = stand_ins.detect, []

    def interrupt_once(images):
        if stand_ins.images_seen > 20 and not sent:
            sent.append(os.kill(os.getpid(), signal.SIGINT))
        return detect(images)

    monkeypatch.setattr(stand_ins, "detect", interrupt_once)
    assert command("run", tmp_path / "site", "--out", tmp_path / "run")[0] == 130
    results = reid_pipeline.link(tmp_path / "run").results
    [gap], [person] = results.gaps, results.people
    assert "interrupted" in gap.cause and gap.offset_s + gap.duration_s == pytest.approx(60)
    assert person.sightings[0].duration_s == pytest.approx(gap.offset_s, abs=0.6)


def test_a_broken_file_is_named_and_the_rest_finish(stand_ins, command, tmp_path):
    write_video(tmp_path / "site/a.mp4", walk([(0, 0, 0.0)], 4))
    (tmp_path / "site/b.mp4").touch()
    status, out, _ = command("run", tmp_path / "site", "--out", tmp_path / "run")
    assert status == 3 and "b.mp4" in out and "empty" in out and "People: 1" in out


def test_a_run_overwrites_nothing(stand_ins, command, two_cameras, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other/site/a.mp4", walk([], 1))
    assert command("run", two_cameras)[0] == 0
    report = (tmp_path / "runs/site/report.html").read_bytes()
    assert "runs/site-2" in command("run", "other/site")[1]
    assert command("run", "other/site", "--out", "runs/site")[0] == 1
    assert (tmp_path / "runs/site/report.html").read_bytes() == report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either a folder"),
        (["nowhere"], "nowhere does not exist"),
        (["--cameras", "none.yaml"], "none.yaml"),
        (["SITE", "--device", "gpu"], "device: should be"),
        (["SITE", "--fps", "0"], "fps: should be greater than 0"),
        (["SITE", "--embedder", "none.safetensors"], "none.safetensors"),
        (["SITE", "--embedder", "junk.safetensors"], "junk.safetensors"),
        (["SITE", "--embedder", "junk.onnx"], "junk.onnx"),
    ],
)
def test_bad_input_gives_one_line_and_no_run(command, two_cameras, monkeypatch, tmp_path, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("junk.safetensors", "junk.onnx"):
        (tmp_path / name).write_text("junk")
    status, _, errors = command("run", *(two_cameras if each == "SITE" else each for each in arguments))
    assert status == 1 and cause in errors and "\n" not in errors
    assert not (tmp_path / "runs").exists()


def test_help_loads_no_heavy_library():
    script = "import sys, reid_pipeline.cli; print({'torch', 'numpy', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_repeated_run_does_only_what_is_new(stand_ins, tmp_path):
    write_video(tmp_path / "site/a/1.mp4", walk([(0, 0, 0.0)], 4))
    reid_pipeline.run(tmp_path / "site", out=tmp_path / "run")
    write_video(tmp_path / "site/a/2.mp4", walk([(1, 0, 0.0)], 4))
    assert len(reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results.people) == 2
    assert stand_ins.images_seen == 40


def test_added_footage_with_a_taken_name_replaces_nothing(stand_ins, tmp_path):
    for day, outfit in (("monday", 0), ("tuesday", 1)):
        write_video(tmp_path / day / "a.mp4", walk([(outfit, 0, 0.0), (2, 1, 0.5)], 5))
        finished = reid_pipeline.run(tmp_path / day, out=tmp_path / "run", add=day == "tuesday")
    assert [recording.name for recording in finished.results.recordings] == ["a.mp4", "a.mp4 (2)"]
    assert sum(len(person.sightings) for person in finished.results.people) == 4


def test_a_gallery_refuses_another_embedder_and_other_settings(stand_ins, two_cameras, monkeypatch, tmp_path):
    reid_pipeline.run(two_cameras, out=tmp_path / "run")
    with pytest.raises(reid_pipeline.ReidError, match="made with fps 5"):
        reid_pipeline.run(two_cameras, out=tmp_path / "run", fps=2)
    monkeypatch.setattr(ColourEmbedder, "record", replace(ColourEmbedder.record, fingerprint="1"))
    with pytest.raises(reid_pipeline.ReidError, match="another embedder"):
        reid_pipeline.run(two_cameras, out=tmp_path / "run")


def test_a_two_stream_embedder_is_told_which_crops_are_infrared(stand_ins, monkeypatch, tmp_path):
    told, embed = set(), ColourEmbedder.embed

    def spy(self, crops, infrared, cameras):
        told.update((infrared, bool(np.ptp(crop, axis=-1).max() < 8)) for crop in crops)
        return embed(self, crops)

    monkeypatch.setattr(ColourEmbedder, "embed", spy)
    day = walk([(0, 0, 0.0)], 4)
    write_video(tmp_path / "site/day.mp4", day)
    write_video(tmp_path / "site/night.mp4", [picture[..., [0, 0, 0]] for picture in day])
    reid_pipeline.run(tmp_path / "site", out=tmp_path / "run")
    assert told == {(False, False), (True, True)}


def test_a_renamed_file_or_camera_is_not_counted_twice(stand_ins, tmp_path):
    video = write_video(tmp_path / "site/a/1.mp4", walk([(0, 0, 0.0)], 4))
    reid_pipeline.run(tmp_path / "site", out=tmp_path / "run")
    video.rename(video.with_name("monday.mp4"))
    [recording] = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results.recordings
    assert recording.name == "a/monday.mp4"
    video.parent.rename(tmp_path / "site/b")
    with pytest.raises(reid_pipeline.ReidError, match="has the camera 'a'"):
        reid_pipeline.run(tmp_path / "site", out=tmp_path / "run")


def test_a_run_is_private_even_in_a_folder_that_was_not(stand_ins, two_cameras, tmp_path):
    tmp_path.chmod(0o755)
    reid_pipeline.run(two_cameras, out=tmp_path)
    assert tmp_path.stat().st_mode & 0o077 == 0


def test_a_folder_takes_back_nothing_that_a_cameras_file_said(stand_ins, two_cameras, tmp_path):
    reid_pipeline.run(two_cameras, out=tmp_path / "run")
    (tmp_path / "cams.yaml").write_text("cameras:\n- {id: door, source: x, ignore: [[[0,0], [999,0], [0,999]]]}")
    reid_pipeline.link(tmp_path / "run", cameras=tmp_path / "cams.yaml")
    people = reid_pipeline.run(two_cameras, out=tmp_path / "run").results.people
    assert [person.cameras for person in people] == [["hall"], ["hall"]]


def test_added_footage_that_the_run_has_under_another_camera_is_refused(stand_ins, tmp_path):
    write_video(tmp_path / "site/monday/a.mp4", walk([(0, 0, 0.0)], 2))
    reid_pipeline.run(tmp_path / "site/monday", out=tmp_path / "run")
    with pytest.raises(reid_pipeline.ReidError, match="as part of the camera 'a'"):
        reid_pipeline.run(tmp_path / "site", out=tmp_path / "run", add=True)


@pytest.mark.slow
def test_a_file_made_in_zeros_is_read_again_as_it_fills(stand_ins, tmp_path):
    noise = list(np.random.default_rng(0).integers(110, 146, (60, 160, 320, 3), np.uint8))
    path = write_video(tmp_path / "site/a.ts", noise)
    whole, lengths = path.read_bytes(), []
    for written in (len(whole) // 2, len(whole)):
        path.write_bytes(whole[:written].ljust(2 * len(whole), b"\0"))
        [recording] = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results.recordings
        lengths.append(round(recording.duration_s))
    assert lengths == [3, 6]
