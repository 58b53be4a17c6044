import json
import resource
import signal
import subprocess
import sys

import pytest

import reid_pipeline
from tests.staging import WITH_STAND_INS, walk, write_video

# Dies, with no clean-up, at the given write to the store.
DIE_AT = """
import itertools, os, signal
from sqlalchemy import Engine, event
writes = itertools.count(1)
def count(connection, cursor, statement, *_):
    if any(words in statement for words in {kinds}) and next(writes) == {number}:
        os.kill(os.getpid(), signal.SIGKILL)
event.listen(Engine, "after_cursor_execute", count)
"""


def dying_at(number, kinds=("INSERT", "UPDATE", "DELETE")):
    return DIE_AT.format(number=number, kinds=kinds)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for camera in "ab":
        for part in range(3):
            crossings = [(part, 0, 0.0), (3, 1, 1.0)] if camera == "a" else [(2 - part, 1, 0.5)]
            write_video(folder / camera / f"part {'xyz'[part]}.mp4", walk(crossings, 5))
    return folder


def outcome(run):
    reid_pipeline.export(run, "json", run / "out.json")
    return json.loads((run / "out.json").read_text())


def start(site, out, prelude="", **options):
    command = [sys.executable, "-c", prelude + WITH_STAND_INS, "run", site, "--out", out]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "deaths",
    [
        [dying_at(3, ("CREATE",))],
        [dying_at(20), dying_at(45)],
        [dying_at(1, ("stored_at=?",)), dying_at(2, ("INSERT INTO pictures",)), dying_at(60)],
        [dying_at(4, ("INSERT INTO tracklets",))],
        [dying_at(1, ("INTO members", "INTO people")), dying_at(8)],
    ],
    ids=["creating", "planning", "finishing", "storing", "linking"],
)
def test_a_killed_run_resumes_to_the_same_result(stand_ins, site, tmp_path, deaths):
    reid_pipeline.run(site, out=tmp_path / "whole")
    statuses = [start(site, tmp_path / "broken", each).returncode for each in deaths]
    assert statuses[0] == -signal.SIGKILL
    reid_pipeline.run(site, out=tmp_path / "broken")
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")


@pytest.mark.slow
def test_finished_recordings_are_not_read_again_and_the_rest_are_gaps(stand_ins, site, tmp_path):
    start(site, tmp_path / "run", dying_at(5, ("INSERT INTO tracklets",)))
    missing = {gap.recording for gap in reid_pipeline.link(tmp_path / "run").results.gaps}
    assert 0 < len(missing) < 6
    reid_pipeline.run(site, out=tmp_path / "run")
    assert stand_ins.images_seen <= 25 * len(missing)


@pytest.mark.slow
def test_a_full_disk_is_one_line_and_the_run_resumes(stand_ins, site, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    failed = start(site, tmp_path / "broken", preexec_fn=limit_files)
    assert failed.returncode == 1 and failed.stderr.count("\n") == 1 and "disk" in failed.stderr
    for name in ("broken", "whole"):
        reid_pipeline.run(site, out=tmp_path / name)
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")
