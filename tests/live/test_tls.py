"""Cameras with certificates of their own making, on loopback."""

import shutil
import ssl
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reid_pipeline import ReidError
from reid_pipeline.config.settings import Camera
from reid_pipeline.video.container import UnreadableRecording
from reid_pipeline.video.stream import Connection
from tests.live.rtsp_server import PASSWORD, USER, RtspServer, wait_for
from tests.staging import walk, write_video

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`own` is as cameras make them, and names no address. `authority` has signed `signed`, which does."""
    folder = tmp_path_factory.mktemp("tls")
    for name, more in {
        "own": "",
        "authority": "",
        "signed": "-CA authority.pem -CAkey authority.key -addext subjectAltName=IP:127.0.0.1",
    }.items():
        make = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} {more}"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*make.split(), *files], cwd=folder, check=True, capture_output=True)
    write_video(folder / "a.ts", walk([(0, 0, 0.0)], 2))
    return folder


@pytest.fixture
def serve(folder):
    """Gives the port of an HTTPS camera with the named certificate, or of a plain one."""
    servers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write((folder / "a.ts").read_bytes())

    def start(name):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if name:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return server.server_port

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def outcome(source, **settings):
    try:
        with closing(iter(Connection(Camera(id="a", source=source, **settings).stream_address()))) as frames:
            return f"{next(frames)[1].width} wide"
    except UnreadableRecording as error:
        return str(error)


@pytest.mark.slow
def test_an_rtsps_camera_is_refused_until_its_certificate_is_given_or_waived(folder, tmp_path):
    if not (shutil.which("mediamtx") and shutil.which("ffmpeg")):
        pytest.skip("needs mediamtx and ffmpeg")
    video = write_video(tmp_path / "door.mp4", walk([(0, 0, 0.0)], 1))
    with RtspServer(tmp_path, {"door": video}, certificate=folder / "own.pem") as server:
        source, login = server.secure_url("door"), {"username": USER, "password": PASSWORD}
        wait_for(lambda: outcome(source, verify_tls=False, **login) == "320 wide")
        assert "certificate was refused (self-signed certificate): give it as 'certificate'" in outcome(source, **login)
        assert "is its current one" in outcome(source, certificate=folder / "authority.pem", **login)
        assert outcome(source, certificate=folder / "own.pem", **login) == "320 wide"


@pytest.mark.parametrize(
    ("shown", "host", "given", "expected"),
    [
        ("own", "127.0.0.1", None, "refused (self-signed certificate)"),
        ("own", "127.0.0.1", "own", "320 wide"),
        ("own", "127.0.0.1", "authority", "is its current one"),
        ("signed", "127.0.0.1", "authority", "320 wide"),
        ("signed", "localhost", "authority", "Hostname mismatch"),
        ("signed", "localhost", "signed", "320 wide"),
        (None, "127.0.0.1", None, "does not speak TLS"),
    ],
)
def test_an_https_camera_is_verified(folder, serve, shown, host, given, expected):
    assert expected in outcome(f"https://{host}:{serve(shown)}/", certificate=given and folder / f"{given}.pem")


def test_ffmpeg_trusts_the_authorities_of_the_system(folder, serve, monkeypatch):
    source = f"https://127.0.0.1:{serve('signed')}/"
    assert "unable to get local issuer certificate" in outcome(source)
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "authority.pem"))
    assert outcome(source) == "320 wide"


def test_a_certificate_is_read_however_it_was_saved(folder, tmp_path):
    def read(data):
        (tmp_path / "c").write_bytes(data)
        return Camera(id="a", source="rtsps://127.0.0.1/", certificate=tmp_path / "c").stream_address().certificate

    pem, key = (folder / "own.pem").read_text(), (folder / "own.key").read_text()
    windows = pem.replace("\n", "\r\n")
    for data in (ssl.PEM_cert_to_DER_cert(pem), (key + pem).encode(), *map(windows.encode, ("utf-8-sig", "utf-16"))):
        assert read(data) == pem
    for data in (b"", key.encode()):
        with pytest.raises(ReidError, match="holds no certificate"):
            read(data)
