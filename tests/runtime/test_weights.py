import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from reid_pipeline.reid import catalog
from reid_pipeline.runtime.weights import DownloadError, cached_download, download


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("REID_PIPELINE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "w.pt").write_bytes(b"weights")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/w.pt"
        server.shutdown()


def test_a_file_is_downloaded_once(url, tmp_path):
    path = download(url, hashlib.sha256(b"weights").hexdigest())
    (tmp_path / "w.pt").unlink()
    assert download(url, None) == path and path.read_bytes() == b"weights"


def test_a_wrong_file_is_not_kept(url):
    with pytest.raises(DownloadError, match="checksum"):
        download(url, "0" * 64)
    assert cached_download(url) is None


def test_a_refusal_is_named(url):
    with pytest.raises(DownloadError, match="404"):
        download(url + "x", None)


def test_intels_two_files_are_checked_and_kept_together(url, tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "OPEN_MODEL_ZOO", url.removesuffix("/w.pt"))
    graph = tmp_path / "person-reidentification-retail-1/FP16/person-reidentification-retail-1.xml"
    graph.parent.mkdir(parents=True)
    graph.write_bytes(b"graph")
    graph.with_suffix(".bin").write_bytes(b"other")
    model = catalog.IntelModel("1", 0, 0, *(hashlib.sha384(data).hexdigest() for data in (b"graph", b"weights")))
    with pytest.raises(DownloadError, match="checksum"):
        model.download()
    graph.with_suffix(".bin").write_bytes(b"weights")
    assert model.download().with_suffix(".bin").read_bytes() == b"weights"
