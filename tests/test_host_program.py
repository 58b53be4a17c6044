"""The package inside someone else's program."""

import os
import subprocess
import sys

import pytest

from reid_pipeline.runtime.environment import restrained

pytestmark = pytest.mark.slow
WATCHED = """
import logging, os, sys
import cv2
def state():
    loggers = [logging.getLogger(name) for name in (None, "ultralytics", "reid_pipeline")]
    return dict(os.environ), [(each.level, list(each.handlers), each.propagate) for each in loggers]
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os._exit(3)
sys.addaudithook(refuse)
"""


def host(script, *arguments, home, **environment):
    plain = {name: value for name, value in os.environ.items() if name in ("PATH", "SYSTEMROOT", "PYTHONPATH")}
    command = [sys.executable, "-c", WATCHED + script, *map(str, arguments)]
    finished = subprocess.run(command, env=plain | {"HOME": str(home)} | environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_importing_changes_nothing_and_openvino_reports_nothing(tmp_path):
    script = """
before = state()
import reid_pipeline, reid_pipeline.runtime.cpu
reid_pipeline.run, reid_pipeline.Embedder, reid_pipeline.search_run
assert state() == before and os.environ["YOLO_OFFLINE"] == "false"
from openvino_telemetry import Telemetry
assert not Telemetry().consent
"""
    host(script, home=tmp_path, YOLO_OFFLINE="false")
    assert not (tmp_path / "intel").exists()


def test_the_hosts_own_yolo_is_as_it_asked_after_ours_was_loaded(yolo, tmp_path):
    script = """
import pathlib, torch, torchvision, PIL.Image
from reid_pipeline.detectors.yolo_module import load_yolo
before, functions = state(), (torch.save, PIL.Image.open, cv2.getNumThreads())
network, _ = load_yolo(pathlib.Path(sys.argv[1]))
assert state() == before and functions == (torch.save, PIL.Image.open, cv2.getNumThreads())
os.environ["YOLO_OFFLINE"] = "true"
from ultralytics import utils
assert utils.VERBOSE and utils.AUTOINSTALL and not utils.SAFE_LOAD
assert network(torch.zeros(1, 3, 64, 64)).shape[2] == 5
"""
    host(script, yolo, home=tmp_path)


def test_switches_are_taken_back_after_a_failure(monkeypatch):
    monkeypatch.setenv("YOLO_OFFLINE", "false")
    before = dict(os.environ)
    with pytest.raises(KeyError), restrained():
        os.environ["SET_BY_A_LIBRARY"] = os.environ["YOLO_OFFLINE"]
        raise KeyError
    assert dict(os.environ) == before
