import signal
import subprocess
import sys

import httpx
import pytest

from reid_pipeline.review import guard


def test_only_the_printed_address_is_answered(client):
    address = client.base_url
    assert address.host == "127.0.0.1" and client.get("").status_code == 200
    for path in ("/", "/api/people", "/static/review.js", "/wrong/api/people", "/é/", f"{address.path[:-1]}x/"):
        assert client.get(address.copy_with(path=path)).status_code == 403
    assert client.get("", headers={"Host": f"localhost:{address.port}"}).status_code == 200
    for host in ("example.invalid", "localhost.example.invalid"):
        assert client.get("", headers={"Host": host}).status_code == 403
    for origin in ("http://example.invalid", "null", "http://127.0.0.1:1"):
        refused = client.post("api/name", json={"person": 1, "name": "x"}, headers={"Origin": origin})
        assert refused.status_code == 403
    assert client.get("api/decisions").json() == {"decisions": []}


def test_no_file_is_served_or_cached(client):
    for path in ("gallery.db", "report.html", "static/%2e%2e/guard.py", "static/..%2fguard.py", "docs"):
        assert client.get(path).status_code == 404
    headers = client.get("people/1").headers
    assert headers["Cache-Control"] == "no-store" and "default-src 'none'" in headers["Content-Security-Policy"]


def test_request_sizes_are_limited(client, monkeypatch):
    monkeypatch.setattr(guard, "MOST_PHOTO_MB", 0.001)
    monkeypatch.setattr(guard, "MOST_JSON_BYTES", 100)
    assert client.post("api/name", json={"person": 1, "name": "x" * 100}).status_code == 413
    assert client.post("api/photos", content=bytes(1001)).status_code == 413
    assert client.post("api/photos", content=iter([b"x"])).status_code == 411


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_has_a_token_of_its_own_and_stops_on_ctrl_c(run, client):
    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    script = "import signal, reid_pipeline.cli as c; signal.signal(signal.SIGINT, signal.default_int_handler); c.main()"
    with subprocess.Popen([sys.executable, "-c", script, "review", run], stdout=subprocess.PIPE, text=True) as process:
        try:
            address = httpx.URL(process.stdout.readline().split()[1])
            assert address.path != client.base_url.path
            assert httpx.get(address.join("api/people"), trust_env=False, timeout=60).json()["total"] == 3
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


def test_the_command_says_why_it_cannot_start(command, run, client, tmp_path):
    assert "is not a run" in command("review", tmp_path)[2]
    assert "cannot serve on port" in command("review", run, "--port", client.base_url.port)[2]
