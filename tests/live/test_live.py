import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import cv2
import pytest

import reid_pipeline
from reid_pipeline.config.stream_address import StreamAddress
from reid_pipeline.video import stream
from reid_pipeline.video.container import UnreadableRecording
from tests.live.rtsp_server import PASSWORD, USER, RtspServer, free_port, wait_for
from tests.staging import WITH_STAND_INS, walk, write_video

WALK = walk([(0, 0, 0.0), (1, 1, 0.5)], 4, crossing_s=2.0)


@pytest.fixture
def server(tmp_path_factory):
    if not (shutil.which("mediamtx") and shutil.which("ffmpeg")):
        pytest.skip("needs mediamtx and ffmpeg")
    folder = tmp_path_factory.mktemp("server")
    with RtspServer(folder, {"door": write_video(folder / "door.mp4", WALK)}) as running:
        yield running


@pytest.fixture
def mjpeg_url():
    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for picture in WALK * 10:
                jpeg = cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(0.1)

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as camera:
        camera.handle_error = lambda *_: None
        threading.Thread(target=camera.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{camera.server_port}/video"
        camera.shutdown()


def write_cameras(folder, *cameras):
    (folder / "cams.yaml").write_text(json.dumps({"cameras": cameras}))
    return folder / "cams.yaml"


def events(folder, kind, camera=None):
    path = folder / "events.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    return [line for line in lines if line["event"] == kind and camera in (None, line.get("camera"))]


@contextmanager
def running(folder, *cameras, **options):
    stop = threading.Event()
    options.setdefault("cameras", write_cameras(folder, *cameras))
    options |= {"out": folder / "run", "events": folder / "events.jsonl", "stop": stop}
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(reid_pipeline.run, **options)
        finally:
            stop.set()


@pytest.mark.slow
def test_a_live_run_as_a_service(server, tmp_path):
    """With a file beside it, one camera that is down, a wrong password, an outage, and SIGTERM."""
    write_video(tmp_path / "earlier.mp4", WALK)
    cameras = write_cameras(
        tmp_path,
        {"id": "door", "source": server.url("door"), "username": USER, "password_env": "DOOR"},
        {"id": "pasted", "source": server.url("door").replace("//", f"//{USER}:{PASSWORD}@")},
        {"id": "locked", "source": server.url("door"), "username": USER, "password": PASSWORD + "!"},
        {"id": "off", "source": f"rtsp://127.0.0.1:{free_port()}/x"},
        {"id": "file", "source": "earlier.mp4"},
    )
    port = free_port()
    arguments = ["run", "--cameras", cameras, "--out", "run", "--events", "events.jsonl", "--metrics-port", str(port)]
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-c", WITH_STAND_INS, *arguments],
            cwd=tmp_path,
            env=os.environ | {"DOOR": PASSWORD},
            stdout=log,
            stderr=log,
        )
    try:
        wait_for(lambda: events(tmp_path, "seen", "door") and events(tmp_path, "seen", "pasted"))
        assert reid_pipeline.export(tmp_path / "run", "json", tmp_path / "meanwhile.json").people
        ups = len(events(tmp_path, "camera_up", "door"))
        killed_s = time.time()
        server.kill()
        time.sleep(1)
        server.start()
        wait_for(lambda: len(events(tmp_path, "camera_up", "door")) > ups)
        metrics = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    finally:
        process.kill()
    assert 'reid_camera_up{camera="door"} 1.0' in metrics and 'reid_camera_up{camera="off"} 0.0' in metrics
    results = reid_pipeline.export(tmp_path / "run", "json", tmp_path / "out.json")
    assert any(
        gap.camera == "door" and gap.start.timestamp() < killed_s + 0.5 < gap.end.timestamp() for gap in results.gaps
    )
    assert any("password" in gap.cause for gap in results.gaps if gap.camera == "locked")
    assert any("refused" in gap.cause for gap in results.gaps if gap.camera == "off")
    assert {camera for person in results.people for camera in person.cameras} == {"door", "pasted", "file"}
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path != cameras]
    for form in (PASSWORD, quote(PASSWORD, safe="")):
        assert not any(form.encode() in data for data in [*written, metrics.encode()])


@pytest.mark.slow
def test_a_stall_is_a_gap_and_the_camera_comes_back(server, stand_ins, monkeypatch, tmp_path):
    monkeypatch.setattr(stream, "STALL_TIMEOUT_S", 1.0)
    camera = {"id": "door", "source": server.url("door"), "username": USER, "password": PASSWORD}
    with running(tmp_path, camera) as run:
        wait_for(lambda: events(tmp_path, "camera_up"))
        server.stall(3)
        wait_for(lambda: len(events(tmp_path, "camera_up")) == 2)
    [gap] = [gap for gap in run.result().results.gaps if "stopped answering" in gap.cause]
    assert gap.duration_s > 2.5


@pytest.mark.slow
def test_mjpeg_frames_are_dropped_and_counted_when_analysis_is_slow(mjpeg_url, stand_ins, monkeypatch, tmp_path):
    detect = stand_ins.detect
    monkeypatch.setattr(stand_ins, "detect", lambda images: time.sleep(1) or detect(images))
    with running(tmp_path, {"id": "door", "source": mjpeg_url}, fps=10) as run:
        wait_for(lambda: stand_ins.images_seen >= 6)
    [recording] = run.result().results.recordings
    assert recording.dropped > 10 and recording.frames >= recording.dropped + stand_ins.images_seen


@pytest.mark.slow
def test_a_failing_stage_ends_a_live_run(mjpeg_url, stand_ins, monkeypatch, tmp_path):
    monkeypatch.setattr(stand_ins, "detect", lambda _: 1 / 0)
    cameras = [{"id": "door", "source": mjpeg_url}, {"id": "off", "source": f"rtsp://127.0.0.1:{free_port()}/x"}]
    with pytest.raises(ZeroDivisionError):
        reid_pipeline.run(cameras=write_cameras(tmp_path, *cameras), out=tmp_path / "run")


@pytest.mark.slow
def test_a_connection_gives_a_frame_or_a_cause(mjpeg_url):
    assert next(iter(stream.Connection(StreamAddress(mjpeg_url))))[1].width == 320
    with pytest.raises(UnreadableRecording, match="No such file") as raised:
        next(iter(stream.Connection(StreamAddress("/dev/video9999"))))
    assert raised.value.__context__ is None


@pytest.mark.slow
def test_a_missing_variable_is_named(tmp_path):
    cameras = write_cameras(tmp_path, {"id": "a", "source": "rtsp://127.0.0.1:1/a", "password_env": "NO_SUCH"})
    with pytest.raises(reid_pipeline.ReidError, match="password_env names is not set"):
        reid_pipeline.run(cameras=cameras, out=tmp_path / "run")


@pytest.mark.slow
def test_a_watch_list_raises_an_event_for_that_person_only(mjpeg_url, stand_ins, tmp_path):
    cv2.imwrite(str(tmp_path / "zoe.png"), WALK[0][8:72, 60:84, ::-1])
    site = {"cameras": [{"id": "door", "source": mjpeg_url}], "watch": [{"name": "Zoë", "photos": ["zoe.png"]}]}
    (tmp_path / "site.yaml").write_text(json.dumps(site))
    with running(tmp_path, cameras=tmp_path / "site.yaml") as run:
        wait_for(lambda: (tmp_path / "run/live/door.jpg").exists())
        wait_for(lambda: events(tmp_path, "watched") or run.done())
    people = run.result().results
    for event in events(tmp_path, "watched") or [None]:
        assert (event["name"], event["camera"]) == ("Zoë", "door")
        assert people.person(event["person"]).sightings[0].steps["box"][0, 1] < 20
    assert not (tmp_path / "run/live").exists()
