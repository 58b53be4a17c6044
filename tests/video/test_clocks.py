from datetime import datetime

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_pipeline import ReidError
from reid_pipeline.config.settings import Site
from reid_pipeline.video.discovery import find_recordings, site_from_folder
from reid_pipeline.video.name_times import read_times
from tests.staging import walk, write_video


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def found_in(folder, timezone="Europe/Zurich"):
    return find_recordings(Site(cameras=site_from_folder(folder).cameras, timezone=timezone))


def starts(source, **camera):
    site = Site(cameras=[{"id": "a", "source": source, **camera}], timezone="Europe/Zurich")
    return [each.start and each.start.isoformat() for each in find_recordings(site)]


@pytest.mark.parametrize(
    ("name", "camera", "start"),
    [
        ("192.0.2.64_01_20240905185931898.mp4", "192.0.2.64_01", "2024-09-05T18:59:31.898+02:00"),
        ("192.0.2.64_01_20240905185931898_1.mp4", "192.0.2.64_01", "2024-09-05T18:59:31.898+02:00"),
        ("D01_20231101235950.mp4", "D01", "2023-11-01T23:59:50+01:00"),
        ("hiv00000.mp4", "hiv00000", None),
        ("NVR_ch1_main_20230131000000_20230131010000.dav", "NVR_ch1", "2023-01-31T00:00+01:00"),
        ("2025-01-10/001/dav/08/08.00.00-08.59.59[M][0@0][0].dav", "001", "2025-01-10T08:00+01:00"),
        ("20210712_14/20210712_141048_5E30.mkv", "site", "2021-07-12T14:10:48+02:00"),
        ("RecM01_20201222_075939_080140_6D28808_1A468F9.mp4", "site", "2020-12-22T07:59:39+01:00"),
        ("RecS02_DST20230426_145918_150032_2B14808_32F1DF.mp4", "site", "2023-04-26T14:59:18+02:00"),
        ("RecM02_DST20231029_023000_023100_2B14808_32F1DF.mp4", "site", "2023-10-29T02:30+02:00"),
        ("Front Door - 2-9-2020, 11.21.12pm.mp4", "Front Door", "2020-02-09T23:21:12+01:00"),
        ("Front Door - 2-9-2020, 12.21.12am.mp4", "Front Door", "2020-02-09T00:21:12+01:00"),
        ("2023-04-26/17/yard/06.56.mp4", "yard", "2023-04-26T17:06:56Z"),
        ("back_yard_20230426_100656-20230426_101000_x7k2pq.mp4", "back_yard", "2023-04-26T10:06:56+02:00"),
        ("drive.20260824_203931Z.mp4", "drive", "2026-08-24T20:39:31Z"),
        ("Front Wide 2026-08-25 05.00.00 PM.mp4", "Front Wide", "2026-08-25T17:00+02:00"),
        ("2026-08-25T17-00-00_gate.mkv", "gate", "2026-08-25T17:00+02:00"),
        ("2026-08-25_17-00-00_cam1.mkv", "cam1", "2026-08-25T17:00+02:00"),
        ("2026-08-25/door/20260825_170000.mp4", "door", "2026-08-25T17:00+02:00"),
        ("2026/08/25/20260825_170000.mp4", "site", "2026-08-25T17:00+02:00"),
        ("2001/20260825_170000.mp4", "2001", "2026-08-25T17:00+02:00"),
        ("gate/20260825170000.mp4", "gate", "2026-08-25T17:00+02:00"),
        ("serial_20261399170000.mp4", "serial_20261399170000", None),
        ("D01_20231029023000.mp4", "D01", None),  # This hour came twice,
        ("D01_20230326023000.mp4", "D01", None),  # and this one never.
    ],
)
def test_a_name_gives_its_camera_and_instant(tmp_path, name, camera, start):
    [recording] = found_in(touch(tmp_path / "site", name))
    assert recording.camera == camera
    assert (recording.start and recording.start.timestamp()) == (start and datetime.fromisoformat(start).timestamp())


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2090, 1, 1)),
    st.sampled_from(["D07_%Y%m%d%H%M%S", "a b %Y-%m-%d %I.%M.%S %p", "x - %m-%d-%Y, %I.%M.%S%p", "%Y%m%d_%H%M%S_5E30"]),
)
def test_any_time_is_read_back(tmp_path_factory, moment, form):
    path = tmp_path_factory.getbasetemp() / f"{moment.strftime(form)}.mp4"
    assert read_times([path])[0].start == moment.replace(microsecond=0)


def test_channels_in_one_folder_are_cameras_and_no_file_is_in_two(tmp_path):
    dahua = [f"NVR_ch{n}_main_202301310{h}0000_202301310{h + 1}0000.dav" for n in (1, 2) for h in (0, 1)]
    touch(tmp_path / "site", *dahua, f"annex/{dahua[0]}", "gate.mp4", "20210712_14/20210712_141048_5E30.mkv")
    cameras = sorted(each.camera for each in found_in(tmp_path / "site"))
    assert cameras == ["NVR_ch1", "NVR_ch1", "NVR_ch2", "NVR_ch2", "annex", "gate", "site"]


@pytest.mark.parametrize("below", ["", "recordings", "recordings/2023-04-26", "recordings/2023-04-26/17"])
def test_frigate_is_understood_from_any_level(tmp_path, below):
    touch(tmp_path, *(f"recordings/2023-04-26/17/{camera}/06.{s}.mp4" for camera in ("door", "yard") for s in (46, 56)))
    assert [each.camera.split()[-1] for each in found_in(tmp_path / below)] == ["door", "door", "yard", "yard"]


def test_a_camera_may_not_mix_channels_unasked(tmp_path):
    touch(tmp_path, "D01_20231101235950.mp4", "D02_20231101235951.mp4")
    for camera in ({}, {"channel": "D1"}):
        with pytest.raises(ReidError, match="channels D01, D02"):
            starts(tmp_path, **camera)
    assert starts(tmp_path, channel="D02") == ["2023-11-01T23:59:51+01:00"]
    assert len(starts(tmp_path, channel="*")) == 2


def test_the_small_copy_of_an_event_counts_only_alone(tmp_path):
    names = [
        "RecM01_20201222_075939_080140_A_B",
        "RecS01_20201222_075938_080140_A_C",
        "RecS01_20201222_090000_090100_A_D",
    ]
    found = found_in(touch(tmp_path, *(f"{name}.mp4" for name in names)))
    assert [each.path.stem for each in found] == [names[0], names[2]]


def test_a_pattern_and_a_zone_of_the_camera(tmp_path):
    touch(tmp_path, "09.02.2026/[a] x 0930.mp4", "other.mp4")
    found = starts(tmp_path, name_pattern="%d.%m.%Y/[a]* %H%M", timezone="Asia/Tokyo")
    assert found == ["2026-02-09T09:30:00+09:00", None]


def test_metadata_is_used_only_on_request(tmp_path):
    with av.open(str(write_video(tmp_path / "a.mp4", walk([], 2)))) as source, av.open(tmp_path / "b.mp4", "w") as copy:
        copy.metadata["creation_time"] = "2026-03-14T08:30:00Z"
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            packet.stream = stream
            copy.mux([packet] if packet.size else [])
    assert starts(tmp_path) == [None, None]
    assert starts(tmp_path, clock="metadata") == ["2026-03-14T08:30:00+00:00", None]
    assert starts(tmp_path / "b.mp4", clock="metadata_end") == ["2026-03-14T08:29:58+00:00"]


def test_one_start_serves_several_files_only_if_they_are_continuous(tmp_path):
    for number in (1, 2):
        write_video(tmp_path / f"{number}.mp4", walk([], 2))
    with pytest.raises(ReidError, match="continuous: true"):
        starts(tmp_path, start="2026-03-29 01:59:59")
    found = starts(tmp_path, start="2026-03-29 01:59:59", continuous=True)
    assert found == ["2026-03-29T01:59:59+01:00", "2026-03-29T03:00:01+02:00"]
