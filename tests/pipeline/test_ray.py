"""Runs on a real cluster of two nodes. The tests share it, and the last one kills a node."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import reid_pipeline
from tests import staging
from tests.gallery.erasing_scenes import PAIR, analyse, results_of, stored_outfits
from tests.live.rtsp_server import wait_for
from tests.live.test_live import events, mjpeg_url, write_cameras  # noqa: F401
from tests.pipeline.ray_nodes import Node, sealed_environment, start_head
from tests.pipeline.ray_stand_ins import SITECUSTOMIZE
from tests.pipeline.test_crashes import outcome
from tests.staging import WITH_STAND_INS, walk, write_video

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="needs ray")]


def without_ids(document):
    """Ids never change once given, so those of a run that stopped halfway depend on where it stopped."""
    seen = {
        each["id"]: json.dumps(each | {"id": None}) for person in document["people"] for each in person["sightings"]
    }
    people = sorted([seen[each["id"]] for each in person["sightings"]] for person in document["people"])
    links = sorted(([seen[each] for each in link["sightings"]], link["score"]) for link in document["links"])
    return document | {"people": people, "links": links}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
    environment = sealed_environment(folder)
    on_nodes = environment | {"PYTHONPATH": f"{folder}{os.pathsep}{Path(staging.__file__).parents[1]}"}
    with ExitStack() as stack:
        logs = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # Short enough for a socket's path.
        head, address = start_head(folder / "head", on_nodes, logs)
        stack.callback(head.kill)
        other = Node(folder / "other", on_nodes, gcs_address=address)
        stack.callback(other.kill)
        yield SimpleNamespace(address=address, environment=environment, logs=logs, nodes=[head, other])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for first, camera in enumerate("abcd"):
        write_video(folder / f"{camera}.mp4", walk([((first + n) % 4, n % 2, 2.5 * n) for n in range(7)], 20))
    return folder


@contextmanager
def driver(cluster, *arguments, prelude=""):
    for node in cluster.nodes:
        for name in ("loads", "held"):
            (node.folder / name).unlink(missing_ok=True)
    command = [sys.executable, "-c", prelude + WITH_STAND_INS, "run", *arguments, "--ray", cluster.address]
    with subprocess.Popen(command, env=cluster.environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def ending(process):
    errors = process.communicate(timeout=120)[1]
    return process.returncode, errors


@contextmanager
def held(cluster, process):
    """Gives way once both workers stand in the middle of a recording."""
    for node in cluster.nodes:
        (node.folder / "hold").touch()
    try:
        wait_for(lambda: all((node.folder / "held").exists() for node in cluster.nodes) or process.poll() is not None)
        assert process.poll() is None, ending(process)
        yield
    finally:
        for node in cluster.nodes:
            (node.folder / "hold").unlink()


def loads(node):
    return [json.loads(line) for line in (node.folder / "loads").read_text().splitlines()]


def test_another_version_on_the_nodes_is_refused(cluster, site, tmp_path):
    prelude = (
        "from reid_pipeline.pipeline.cluster.pool import Pool; survey = Pool._survey\n"
        "Pool._survey = lambda self: (setattr(self, '_edition', 'newer'), survey(self))\n"
    )
    with driver(cluster, site, "--out", tmp_path / "run", prelude=prelude) as process:
        status, errors = ending(process)
    assert status == 1 and "another version" in errors.splitlines()[-1] and not (tmp_path / "run").exists()


def test_workers_take_hashes_and_bring_no_erased_person_back(cluster, stand_ins, tmp_path):
    video = write_video(tmp_path / "door/a.ts", PAIR)
    whole = video.read_bytes()
    video.write_bytes(whole[: len(whole) // 2])
    analyse(tmp_path)
    reid_pipeline.erase(tmp_path / "run", person=1)
    video.write_bytes(whole)
    cameras = write_cameras(tmp_path, {"id": "door", "source": "door", "aspect": 1.5})
    with driver(cluster, "--cameras", cameras, "--out", tmp_path / "run") as process:
        status, errors = ending(process)
    assert status == 0 and stored_outfits(tmp_path / "run") == {1}, errors
    assert results_of(tmp_path / "run").recordings[0].sha256 == hashlib.sha256(whole).hexdigest()


def test_a_camera_outlives_its_worker_with_a_gap_and_no_logged_password(cluster, mjpeg_url, tmp_path):  # noqa: F811
    password = "Tr0ub4dor"
    cameras = [{"id": name, "source": mjpeg_url, "username": "u", "password": password} for name in ("door", "hall")]
    options = ["--cameras", write_cameras(tmp_path, *cameras), "--events", tmp_path / "events.jsonl"]
    with driver(cluster, *options, "--out", tmp_path / "run") as process:
        wait_for(lambda: all((tmp_path / f"run/live/{name}.jpg").exists() for name in ("door", "hall")))
        os.kill(loads(cluster.nodes[1])[0]["pid"], signal.SIGKILL)
        killed_s = time.time()
        # It goes to the other worker, and a camera comes back when the lost one has been replaced.
        wait_for(lambda: len(events(tmp_path, "camera_up")) == 4)
        process.send_signal(signal.SIGTERM)
        status, errors = ending(process)
    assert status in (0, 3), errors
    lost, moved = events(tmp_path, "camera_down")
    assert "worker was lost" in lost["cause"] and "moved" in moved["cause"]
    results = reid_pipeline.export(tmp_path / "run", "json", tmp_path / "out.json")
    [gap] = [gap for gap in results.gaps if "worker was lost" in gap.cause]
    parts = [each for each in results.recordings if each.camera == lost["camera"]]
    before, outage, after = parts[:3]
    assert gap.start.timestamp() == pytest.approx(before.start.timestamp() + before.duration_s, abs=0.01)
    assert gap.end.timestamp() == pytest.approx(after.start.timestamp(), abs=0.01) and gap.end.timestamp() > killed_s
    assert gap.recording == outage.name and all(a.start <= b.start for a, b in pairwise(parts))
    written = [path.read_bytes() for path in cluster.logs.glob("session_2*/logs/**/*") if path.is_file()]
    assert written and not any(password.encode() in data for data in [*written, errors.encode()])


def test_a_frozen_worker_and_a_hung_one_are_replaced(cluster, stand_ins, site, tmp_path):
    reid_pipeline.run(site, out=tmp_path / "local", embed_frames="all")
    prelude = "from reid_pipeline.pipeline.cluster import pool; pool.ANSWER_S = 3\n"
    head, other = cluster.nodes
    with driver(cluster, site, "--out", tmp_path / "run", "--embed-frames", "all", prelude=prelude) as process:
        with held(cluster, process):
            frozen = psutil.Process(loads(other)[0]["pid"])
            frozen.suspend()
            (head.folder / "impatient").touch()
            wait_for(lambda: not psutil.pid_exists(loads(head)[0]["pid"]))
            (head.folder / "impatient").unlink()
        status, errors = ending(process)
    assert status == 0 and "stopped answering" in errors and "no progress" in errors, errors
    assert outcome(tmp_path / "run") == outcome(tmp_path / "local")
    wait_for(lambda: not frozen.is_running())


def test_an_interrupted_run_that_then_loses_a_node_finds_the_same_people(cluster, stand_ins, site, tmp_path):
    reid_pipeline.run(site, out=tmp_path / "local", embed_frames="all")
    arguments = [site, "--out", tmp_path / "run", "--embed-frames", "all"]
    with driver(cluster, *arguments) as process:
        with held(cluster, process):
            process.send_signal(signal.SIGINT)
            time.sleep(0.5)  # Lets the stop reach the workers. If it is late, two recordings remain all the same.
        status, errors = ending(process)
    assert status == 130, errors
    drained = outcome(tmp_path / "run")
    assert drained["people"] and drained["gaps"]

    head, other = cluster.nodes
    with driver(cluster, *arguments) as process:
        with held(cluster, process):
            other.kill()
        status, errors = ending(process)
    assert status == 0 and "was lost" in errors, errors
    assert without_ids(outcome(tmp_path / "run")) == without_ids(outcome(tmp_path / "local"))
    [load] = loads(head)
    assert load["cores"] == 1 and Path(load["weights"]).is_relative_to(head.folder / "cache")
    assert Path(load["weights"]).read_bytes() == Path(stand_ins.source).read_bytes()
