"""Files that grow, move, change their container or overlap."""

import shutil
from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete

import reid_pipeline
from reid_pipeline.config.settings import Site
from reid_pipeline.core.gaps import Gap, GapCause
from reid_pipeline.core.records import Coverage, Recording
from reid_pipeline.gallery import decisions, schema
from reid_pipeline.gallery.recordings import read_gaps, read_rows
from reid_pipeline.gallery.store import open_store
from reid_pipeline.pipeline.intake import Intake
from reid_pipeline.pipeline.observe import Observed
from reid_pipeline.pipeline.overlaps import without
from reid_pipeline.reports.coverage import summarise_cameras
from tests.staging import FPS, walk, write_video

DAY = walk([(0, 0, 0.4), (1, 1, 5.4), (2, 0, 10.4)], 15)
"""Three people, one in each five seconds."""


@pytest.fixture
def run(stand_ins, tmp_path):
    return lambda: reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").results


@pytest.fixture
def clip(tmp_path):
    def write(from_s, until_s, named_s=None):
        name = f"20260314_0900{int(from_s if named_s is None else named_s):02}.mp4"
        return write_video(tmp_path / "site/door" / name, DAY[round(from_s * FPS) : round(until_s * FPS)])

    return write


def totals(results):
    """People, seconds for which they were seen, and seconds analysed."""
    assert results.complete and not results.gaps
    seen_s = sum(len(sighting.steps) / 5 for person in results.people for sighting in person.sightings)
    analysed_s = sum(camera.analysed_s for camera in summarise_cameras(results))
    return len(results.people), pytest.approx(seen_s, abs=0.45), pytest.approx(analysed_s, abs=0.15)


def remux(source, target):
    draft = target.with_name(f".draft{target.suffix}")
    with av.open(source) as old, av.open(draft, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = stream
                new.mux(packet)
    source.unlink()
    return draft.replace(target)


@pytest.mark.slow
@pytest.mark.parametrize("erased", [False, True])
def test_a_file_that_grows_and_is_renamed_is_read_from_its_former_end(run, stand_ins, tmp_path, erased):
    path = write_video(tmp_path / "site/door/x_open.ts", DAY)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert len(run().people) == 2
    with open_store(tmp_path / "run", decide=True) as store:
        decisions.name(store, 2, "Ada")
    if erased:
        reid_pipeline.erase(tmp_path / "run", person=1)
    path.unlink()
    path.with_name("x.ts").write_bytes(whole)
    results = run()
    assert totals(results) == (3 - erased, 12 - 4 * erased, 15) and stand_ins.images_seen <= 76
    assert [each.name for each in results.recordings] == ["door/x.ts"]
    assert (results.person(2).name, len(results.person(2).sightings)) == ("Ada", 1)


@pytest.mark.slow
def test_a_crash_while_reading_on_loses_and_doubles_nothing(run, tmp_path, monkeypatch):
    path = write_video(tmp_path / "site/door/x.ts", DAY)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    run()
    path.write_bytes(whole)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("reid_pipeline.pipeline.intake.finish_part", lambda *_: 1 / 0)
        run()
    results = reid_pipeline.link(tmp_path / "run").results
    assert len(results.people) >= 2 and 5 < results.gaps[0].offset_s < 10 and not results.complete
    assert totals(run()) == (3, 12, 15)


def test_an_end_with_no_new_frame_is_no_gap(tmp_path):
    file = Recording("door", tmp_path / "x.ts", "x.ts", 1, "f")
    with open_store(tmp_path / "run", create=True) as store:
        store.set_site(Site(cameras=[{"id": "door", "source": tmp_path}]))
        for size, coverage in (
            (1, Coverage(50, 5, 320, 160)),
            (2, Coverage(50, 5, gaps=[Gap(0, 5.04, GapCause.UNDECODED)])),
        ):
            intake = Intake(store, [replace(file, size=size)])
            [part] = intake.unfinished
            intake.keep(Observed(part, 5, [], coverage, last=True))
        [row] = read_rows(store)
        assert (part.from_s, row.finished, row.width, read_gaps(store, row.id)) == (5, True, 320, [])


@pytest.mark.slow
def test_a_remuxed_file_is_the_same_recording(run, tmp_path):
    path = write_video(tmp_path / "site/door/x.mp4", DAY, movflags="faststart")
    run()
    reid_pipeline.erase(tmp_path / "run", person=1)
    for name in ("x.mp4", "x.ts", "x.mp4", "other.mkv"):
        path = remux(path, path.with_name(name))
        results = run()
        assert totals(results) == (2, 8, 15) and [each.path for each in results.recordings] == [str(path)]


@pytest.mark.slow
def test_a_gallery_that_knows_no_openings_recognises_a_remuxed_file_by_its_crops(run, tmp_path):
    path = write_video(tmp_path / "site/door/x.mp4", DAY)
    run()
    with open_store(tmp_path / "run", write=True) as store:
        store.db.execute(delete(schema.facts).where(schema.facts.c.name.like("opening%")))
    remux(path, path.with_suffix(".ts"))
    assert totals(run()) == (3, 12, 15)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arrivals",
    [
        [[(0, 8), (4, 12), (5, 15), (6, 7)]],
        [[(0, 8.3), (3.7, 15)]],
        [[(0, 8), (4, 12), (7, 15)]],
        [[(0, 8), (6, 15)]],
        [[(6, 15)], [(0, 9)]],
        [[(6, 9)], [(0, 15)]],
        [[(0, 7)], [(0, 15)]],
    ],
)
def test_clips_that_overlap_count_once(run, clip, stand_ins, arrivals):
    for spans in arrivals:
        for span in spans:
            clip(*span)
        run()
    looked_at = stand_ins.images_seen
    assert totals(run()) == (3, 12, 15) and stand_ins.images_seen == looked_at


@pytest.mark.slow
@pytest.mark.parametrize("erased", [False, True])
def test_a_longer_clip_that_follows_a_deleted_one_brings_nobody_back(run, clip, tmp_path, erased):
    short = clip(5, 10)
    run()
    if erased:
        reid_pipeline.erase(tmp_path / "run", person=1)
    short.unlink()
    clip(0, 15)
    assert totals(run()) == (3 - erased, 12 - 4 * erased, 15)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["20260314_090000.mp4", "x.mp4"])
def test_a_copy_adds_nothing_and_stands_in_for_a_deleted_file(run, tmp_path, name):
    original = write_video(tmp_path / "site/door/events" / name, DAY[:50])
    shutil.copytree(original.parent, tmp_path / "site/door/saved")
    (tmp_path / "cams.yaml").write_text("cameras: [{id: door, source: site/door, channel: '*'}]")
    for turn, folder in enumerate(("events", "events", "saved")):
        if turn == 2:
            original.unlink()
        results = reid_pipeline.run(cameras=tmp_path / "cams.yaml", out=tmp_path / "run").results
        assert totals(results) == (1, 4, 5) and [each.name for each in results.recordings] == [f"door/{folder}/{name}"]


@pytest.mark.slow
def test_segments_whose_names_are_rounded_lose_no_frame(run, clip):
    for from_s, until_s, named_s in ((0, 3.9, 0), (3.9, 7.9, 3), (7.9, 8.4, 7), (8.4, 15, 8)):
        clip(from_s, until_s, named_s)
    results = run()
    assert not any(each.repeated for each in results.recordings)
    assert sum(each.frames for each in results.recordings) == len(DAY)


@pytest.mark.slow
@pytest.mark.parametrize("deleted", [False, True])
def test_other_moments_under_a_wrong_clock_are_kept(run, clip, deleted):
    first = clip(0, 5)
    run()
    if deleted:
        first.unlink()
    clip(5, 10, named_s=1)
    results = run()
    assert totals(results) == (2, 8, 10) and "other moments" in results.recordings[-1].notes[0]


@pytest.mark.slow
def test_a_video_that_takes_the_place_of_an_empty_one_is_analysed(run, clip, tmp_path):
    write_video(tmp_path / "site/door/20260314_090000.mp4", walk([], 5))
    assert not run().people
    clip(0, 5)
    assert totals(run()) == (1, 4, 10)


@pytest.mark.slow
def test_a_file_that_is_encoded_again_brings_no_erased_person_back(run, clip, tmp_path):
    path = clip(0, 5)
    run()
    reid_pipeline.erase(tmp_path / "run", person=1)
    write_video(path, [picture + 3 for picture in DAY[:50]])
    assert totals(run()) == (0, 0, 5)


@pytest.mark.slow
def test_a_ring_buffer_that_uses_its_names_again_loses_nothing(run, tmp_path):
    for turn in range(3):
        if turn:
            (tmp_path / "site/door/new.mp4").replace(tmp_path / "site/door/old.mp4")
        write_video(tmp_path / "site/door/new.mp4", DAY[50 * turn : 50 * turn + 50])
        assert totals(run()) == (turn + 1, 4 * turn + 4, 5 * turn + 5)


@pytest.mark.slow
def test_what_a_cut_clip_lacks_is_taken_from_the_next(run, clip, tmp_path):
    path = write_video(tmp_path / "site/door/20260314_090000.mp4", DAY, movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    clip(3, 15)
    results = run()
    assert len(results.people) == 3 and summarise_cameras(results)[0].analysed_s == pytest.approx(15, abs=0.3)


stretches = st.lists(st.tuples(st.integers(0, 20), st.integers(1, 9)).map(lambda each: (each[0], sum(each))))


@given(stretches)
def test_taking_stretches_out_leaves_exactly_the_rest(holes):
    covered = np.zeros(30, int)
    for first, last in without([(0, 30)], holes):
        covered[first:last] += 1
    assert covered.tolist() == [not any(a <= second < b for a, b in holes) for second in range(30)]


def test_continuous_files_keep_their_times_when_the_oldest_is_deleted(stand_ins, tmp_path):
    def starts(start):
        cameras = tmp_path / "cams.yaml"
        cameras.write_text(f"cameras: [{{id: door, source: site, continuous: true, start: '2026-03-14T{start}Z'}}]")
        results = reid_pipeline.run(cameras=cameras, out=tmp_path / "run").results
        return [f"{each.start:%H:%M:%S}" for each in sorted(results.recordings, key=lambda each: each.name)]

    files = [write_video(tmp_path / f"site/part{n}.mp4", DAY[5 * n * FPS : 5 * (n + 1) * FPS]) for n in range(3)]
    last = files[2].rename(tmp_path / "later.mp4")
    assert starts("08:00:00") == ["08:00:00", "08:00:05"]
    assert starts("09:00:00") == ["09:00:00", "09:00:05"]
    files[0].unlink()
    last.rename(files[2])
    assert starts("09:00:00") == ["09:00:00", "09:00:05", "09:00:10"]
