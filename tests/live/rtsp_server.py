"""A real RTSP server on loopback, with authentication, fed by looping videos."""

import base64
import hashlib
import json
import signal
import socket
import subprocess
import time

USER, PASSWORD = "john.doe", "p#a/s@x 7%z"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


class RtspServer:
    def __init__(self, folder, videos, certificate=None):
        """`videos` maps each stream's name to a file. A `certificate`, beside its .key file, adds RTSPS."""
        self._folder, self._videos, self._processes = folder, videos, []
        self.port, self._secure_port = free_port(), free_port()
        hashed = "sha256:" + base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": USER, "pass": hashed, "permissions": [{"action": "read"}]},
            ],
            "readTimeout": "60s",
            "writeTimeout": "60s",
            "paths": {"all_others": {}},
        }
        if certificate:
            settings |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{self._secure_port}",
                "rtspServerCert": str(certificate),
                "rtspServerKey": str(certificate.with_suffix(".key")),
            }
        (folder / "mediamtx.yml").write_text(json.dumps(settings))

    def url(self, name):
        return f"rtsp://127.0.0.1:{self.port}/{name}"

    def secure_url(self, name):
        return f"rtsps://127.0.0.1:{self._secure_port}/{name}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._spawn(["mediamtx", "mediamtx.yml"])
        wait_for(self._listening)
        for name, video in self._videos.items():
            looping = ["-re", "-stream_loop", "-1", "-i", video, "-c", "copy"]
            self._spawn(["ffmpeg", "-nostdin", *looping, "-rtsp_transport", "tcp", "-f", "rtsp", self.url(name)])

    def kill(self):
        while self._processes:
            self._processes[0].kill()
            self._processes.pop(0).wait()

    def stall(self, seconds):
        """Connections stay open, and nothing comes."""
        self._processes[0].send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self._processes[0].send_signal(signal.SIGCONT)

    def _spawn(self, command):
        with (self._folder / "server.log").open("a") as log:
            self._processes.append(subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log))

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
