"""Links, missing sources, video tracks and speeds, and the cameras that an earlier run found."""

import json
import os
import shutil
from datetime import datetime

import av
import pytest

import reid_pipeline
from reid_pipeline import ReidError
from reid_pipeline.config.settings import Site
from reid_pipeline.video import tracks
from reid_pipeline.video.discovery import find_recordings, load_site, site_from_folder
from tests.staging import walk, write_video
from tests.video.test_layouts import make


def cameras_and_names(site):
    return [(each.camera, each.name) for each in find_recordings(site)]


def cameras_file(path, *cameras):
    path.write_text(json.dumps({"cameras": cameras}))
    return path


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return [write_video(folder / f"{outfit}.mp4", walk([(outfit, 0, 0.0)], 3)) for outfit in range(4)]


def place(clips, folder, *names):
    for clip, name in zip(clips, names, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, folder / name)
    return folder


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("a/latest", "2026-03-14"),
        ("a/0", "2026-03-14"),
        ("a/latest.mp4", "2026-03-14/x.mp4"),
        ("a/up", ".."),
        ("a/far", "../.."),
        ("a/other", "../b"),
        ("a/other.mp4", "../b/y.mp4"),
        ("a/self", "self"),
        ("a/self.mp4", "self.mp4"),
        ("self.mp4", "self.mp4"),
        ("alias", "b"),
    ],
)
def test_each_real_file_counts_once_under_its_own_camera(tmp_path, link, target):
    folder = make(tmp_path / "site", ["a/2026-03-14/x.mp4", "b/y.mp4", "../beside/z.mp4"])
    (folder / link).symlink_to(target)
    listed = Site(cameras=[{"id": name, "source": folder / name} for name in "ab"])
    for site in (site_from_folder(folder), listed):
        assert cameras_and_names(site) == [("a", "a/2026-03-14/x.mp4"), ("b", "b/y.mp4")]


def test_links_to_elsewhere_are_followed_once(tmp_path):
    make(tmp_path, ["disk/day/x.mp4", "disk/y.mp4", "site/a/w.mp4"])
    for link, target in (("a/current", "disk/day"), ("a/day", "disk/day"), ("b.mp4", "disk/y.mp4")):
        (tmp_path / "site" / link).symlink_to(tmp_path / target)
    found = cameras_and_names(site_from_folder(tmp_path / "site"))
    assert found == [("a", "a/day/x.mp4"), ("a", "a/w.mp4"), ("b", "b.mp4")]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["hall", "hall/1.mp4"])
def test_a_missing_source_is_a_gap_and_loses_nothing(stand_ins, clips, tmp_path, source):
    place(clips, tmp_path, "door.mp4", "away/1.mp4")
    file = cameras_file(tmp_path / "c.yaml", {"id": "door", "source": "door.mp4"}, {"id": "hall", "source": source})
    for people, there in ((1, False), (2, True), (2, False), (2, True)):
        if there != (tmp_path / "hall").exists():
            os.rename(*(tmp_path / name for name in (("away", "hall") if there else ("hall", "away"))))  # noqa: PTH104
        results = reid_pipeline.run(cameras=file, out=tmp_path / "run").results
        assert len(results.people) == people and results.complete == there
        assert [(gap.camera, "No such file" in gap.cause) for gap in results.gaps] == [("hall", True)] * (not there)


def test_no_footage_at_all_is_an_error(tmp_path):
    with pytest.raises(ReidError, match=r"camera 'a': .*gone does not exist"):
        find_recordings(Site(cameras=[{"id": "a", "source": tmp_path / "gone", "channel": "D01"}]))
    (tmp_path / "a").symlink_to("gone")
    with pytest.raises(ReidError, match="does not exist"):
        find_recordings(site_from_folder(tmp_path))


def test_a_dangling_link_and_an_unreadable_folder_belong_to_their_cameras(tmp_path, monkeypatch):
    make(tmp_path, ["nvr/20260314/D01_20260314093000.mp4", "nvr/20260314/D02_20260314093000.mp4", "nvr/20260315/x"])
    (tmp_path / "nas").symlink_to("/nowhere/nas")
    scandir = os.scandir

    def refusing(path):
        if path.name == "20260315":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        found = cameras_and_names(site_from_folder(tmp_path))
    assert [each for each in found if not each[1].endswith(".mp4")] == [
        ("nas", "nas"),
        ("nvr D01", "nvr/20260315"),
        ("nvr D02", "nvr/20260315"),
    ]


@pytest.mark.slow
def test_a_subfolder_that_is_gone_on_a_later_run_is_a_gap(stand_ins, clips, tmp_path):
    folder = place(clips, tmp_path / "site", "a/1.mp4", "b/1.mp4")
    reid_pipeline.run(folder, out=tmp_path / "run")
    shutil.rmtree(folder / "b")
    results = reid_pipeline.run(folder, out=tmp_path / "run").results
    assert len(results.people) == 2 and [gap.camera for gap in results.gaps] == ["b"]


def write_tracks(path, videos, cover=False):
    with av.open(str(path), "w") as target:
        sources = [av.open(str(video)) for video in videos]
        streams = [target.add_stream_from_template(source.streams.video[0]) for source in sources]
        if cover:
            picture = target.add_stream("mjpeg", width=32, height=32, pix_fmt="yuvj420p")
            picture.disposition = av.stream.Disposition.attached_pic
            target.mux(picture.encode(av.VideoFrame(32, 32, "yuvj420p")) + picture.encode())
        for source, stream in zip(sources, streams, strict=True):
            with source:
                for packet in source.demux():
                    packet.stream = stream
                    target.mux([packet] if packet.size else [])
    return path


@pytest.mark.slow
def test_each_video_track_is_a_camera_and_a_cover_is_none(stand_ins, clips, tmp_path):
    (folder := tmp_path / "site").mkdir()
    write_tracks(folder / "c0.mp4", clips[:2], cover=True)
    write_tracks(folder / "c1.mp4", clips[2:3], cover=True)
    results = reid_pipeline.run(folder, out=tmp_path / "run").results
    assert sorted(person.cameras for person in results.people) == [["c0"], ["c0 track 2"], ["c1"]] and results.complete
    written = reid_pipeline.init(folder, tmp_path / "cams.yaml")
    assert load_site(None, written)[0].cameras == site_from_folder(folder).cameras


@pytest.mark.parametrize(
    ("given", "cameras"),
    [
        ([{}], [("0", 1), ("0 track 2", 2), ("0 track 3", 3)]),
        ([{"track": 2}], [("0", 2)]),
        ([{}, {"track": 3}], [("0", 1), ("0 track 2", 2), ("1", 3)]),
        (
            [{"crop": [0, 0, 99, 99]}, {"crop": [99, 0, 199, 99]}],
            [("0", 1), ("0 track 2", 2), ("0 track 3", 3), ("1", 1)],
        ),
    ],
)
def test_a_cameras_file_loses_no_track_unless_it_picks_one(clips, tmp_path, given, cameras):
    write_tracks(tmp_path / "x.mp4", clips[:3])
    listed = [{"id": str(number), "source": "x.mp4", **each} for number, each in enumerate(given)]
    site, _ = load_site(None, cameras_file(tmp_path / "c.yaml", *listed))
    assert [(each.camera, each.track) for each in find_recordings(site)] == cameras


def test_a_file_without_the_track_is_not_that_cameras(clips, tmp_path):
    write_tracks(place(clips, tmp_path, "a/1.mp4") / "a/2.mp4", clips[:2])
    assert cameras_and_names(site_from_folder(tmp_path)) == [
        ("a", "a/1.mp4"),
        ("a", "a/2.mp4"),
        ("a track 2", "a/2.mp4"),
    ]


def test_few_files_are_opened_to_count_tracks(tmp_path, monkeypatch):
    opened, read_header = [], tracks.read_header
    monkeypatch.setattr(tracks, "read_header", lambda path: opened.append(path.name) or read_header(path))
    site_from_folder(make(tmp_path, [f"a/{number}.mp4" for number in range(100)]))
    assert len(opened) == tracks.FILES_OPENED and {"0.mp4", "99.mp4"} < set(opened)


def test_lengths_count_in_real_seconds(clips, tmp_path):
    place(clips, tmp_path, "1.mp4", "2.mp4")
    camera = {"id": "a", "source": tmp_path, "start": "2026-03-14 09:30:00Z", "continuous": True, "speed": 20}
    assert [f"{each.start:%M:%S}" for each in find_recordings(Site(cameras=[camera]))] == ["30:00", "31:00"]
    found = find_recordings(Site(cameras=[camera], analysis={"since": "2026-03-14 09:30:40Z"}))
    assert [each.from_s for each in found] == [40, 0]


def test_an_end_in_the_metadata_goes_back_by_the_real_length(clips, tmp_path):
    with av.open(str(clips[0])) as source, av.open(tmp_path / "a.mp4", "w") as copy:
        copy.metadata["creation_time"] = "2026-03-14T08:30:00Z"
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            packet.stream = stream
            copy.mux([packet] if packet.size else [])
    [found] = find_recordings(Site(cameras=[{"id": "a", "source": tmp_path, "clock": "metadata_end", "speed": 20}]))
    assert found.start == datetime.fromisoformat("2026-03-14T08:29:00Z")


@pytest.mark.parametrize(("step_s", "cameras"), [(2, 2), (8, 1)])
def test_folders_whose_files_run_at_once_are_cameras(tmp_path, step_s, cameras):
    video = write_video(tmp_path / "x.mp4", walk([], 1)[:6], fps=1)
    place([video, video], tmp_path / "site", "a/x/20260314_093000.mp4", f"a/y/20260314_09300{step_s}.mp4")
    assert len(site_from_folder(tmp_path / "site").cameras) == cameras


@pytest.mark.parametrize(
    ("name", "step_s", "cameras"),
    [
        ("Gate {number}_{time}", 6, 1),
        ("Gate {number}_{time}", 20, 3),
        ("video{number}_{time}", 2, 3),
        ("event{number}_{time}", 2, 1),
    ],
)
def test_lengths_decide_where_a_number_could_be_either(tmp_path, name, step_s, cameras):
    video = write_video(tmp_path / "x.mp4", walk([], 1)[:6], fps=1)
    names = [name.format(number=n + 1, time=f"20260314_0930{n * step_s:02}") + ".mp4" for n in range(3)]
    assert len(site_from_folder(place([video] * 3, tmp_path / "site", *names)).cameras) == cameras


def test_a_channel_holds_when_other_files_shorten_it(tmp_path):
    make(tmp_path, ["rec_door_20260314_093000.mp4", "event_door_20260314_094000.mp4", "rec_yard_20260314_093000.mp4"])
    site = Site(cameras=[{"id": "a", "source": tmp_path, "channel": "rec_door"}])
    assert [each.path.name[:6] for each in find_recordings(site)] == ["rec_do", "event_"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "earlier"),
    [
        (["20240310_045542_0001F.MP4", "20240310_045546_0003F.MP4"], {"0001F": ("", "0001F"), "0003F": ("", "0003F")}),
        (["1710078095-1710078099.mp4", "1710078099-1710078103.mp4"], None),
        (["out000.mp4", "out001.mp4"], None),
        (["20240310/173154.mp4", "20240311/173154.mp4"], {day: (day, None) for day in ("20240310", "20240311")}),
        (
            ["RecentClips/2024-03-10_13-41-28-front.mp4", "SentryClips/2024-03-10_14-41-28-front.mp4"],
            {name: (name, None) for name in ("RecentClips", "SentryClips")},
        ),
        (["a/cam1/20240310_045542.mp4", "a/cam2/20240310_045542.mp4"], {"a": ("a", "*")}),
    ],
)
def test_a_run_keeps_the_cameras_that_it_was_begun_with(stand_ins, clips, tmp_path, monkeypatch, names, earlier):
    folder = place(clips, tmp_path / "site", *names)
    earlier = earlier or {name[:-4]: (name, None) for name in names}
    site = Site(cameras=[{"id": key, "source": folder / at, "channel": each} for key, (at, each) in earlier.items()])
    with monkeypatch.context() as patch:
        patch.setattr("reid_pipeline.video.discovery.site_from_folder", lambda _: site)
        reid_pipeline.run(folder, out=tmp_path / "run")
    place(clips[2:], folder, "new.mp4")
    for _ in range(2):
        results = reid_pipeline.run(folder, out=tmp_path / "run").results
        assert sorted(results.cameras) == sorted([*earlier, "new"]) and not results.cameras_without_footage
        assert len(results.recordings) == len(results.people) == 3


@pytest.mark.slow
@pytest.mark.parametrize(("name", "first_s"), [("x.ts", 3), ("monday.ts", 6)])
def test_a_video_that_is_a_camera_stays_it_under_a_new_name(stand_ins, tmp_path, name, first_s):
    pictures = walk([(0, 0, 0.0), (1, 1, 3.0)], 6, crossing_s=3)
    path = write_video(tmp_path / "site/x_open.ts", pictures)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * first_s // 6 // 188 * 188])
    reid_pipeline.run(path.parent, out=tmp_path / "run")
    path.rename(path.with_name(name)).write_bytes(whole)
    for _ in range(2):
        results = reid_pipeline.run(path.parent, out=tmp_path / "run").results
        assert [person.cameras for person in results.people] == [["x_open"]] * 2
        assert [len(person.sightings) for person in results.people] == [1, 1]
