import subprocess
import sys

import pytest

import reid_pipeline
from reid_pipeline.gallery.live_pictures import picture_path
from tests.gallery.erasing_scenes import results_of
from tests.live.rtsp_server import wait_for
from tests.live.test_live import events, mjpeg_url, running, write_cameras  # noqa: F401
from tests.staging import WITH_STAND_INS

pytestmark = pytest.mark.slow


def test_erasing_works_during_a_live_run(stand_ins, mjpeg_url, tmp_path):  # noqa: F811
    with running(tmp_path, {"id": "door", "source": mjpeg_url}) as live:
        wait_for(lambda: events(tmp_path, "seen"))
        erased = reid_pipeline.erase(tmp_path / "run", camera="door")
        assert erased.tracklets and not erased.still_in_log
        [erased_s] = [gap.duration_s for gap in results_of(tmp_path / "run").gaps if "erased" in gap.cause]
        wait_for(lambda: results_of(tmp_path / "run").recordings[0].duration_s > erased_s + 3)
    results = live.result().results
    assert [gap.duration_s for gap in results.gaps if "erased" in gap.cause] == [erased_s]
    assert min(each.offset_s for person in results.people for each in person.sightings) >= erased_s


def test_a_killed_run_leaves_no_picture_and_takes_no_other_file(mjpeg_url, tmp_path):  # noqa: F811
    run, cameras = tmp_path / "run", write_cameras(tmp_path, {"id": "door", "source": mjpeg_url})
    picture = picture_path(run, "door")
    with subprocess.Popen([sys.executable, "-c", WITH_STAND_INS, "run", "--cameras", cameras, "--out", run]) as process:
        try:
            wait_for(picture.exists)
            (mine := picture.with_name("mine.jpg")).touch()
            reid_pipeline.export(run, "json")
            assert picture.exists()
        finally:
            process.kill()
    wait_for(lambda: not picture.exists())
    picture.touch()  # As after a power cut.
    reid_pipeline.export(run, "json")
    assert list(picture.parent.iterdir()) == [mine]
