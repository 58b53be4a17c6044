"""Galleries on read-only mounts and on network file systems."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

import reid_pipeline
from reid_pipeline.gallery import database, decisions
from reid_pipeline.gallery.store import open_store

USE_READ_ONLY_RUNS = """
import json, sys, httpx, pathlib, reid_pipeline
from reid_pipeline.review.served_run import ServedRun
from reid_pipeline.review.server import serving

def refusal(action, *arguments, **options):
    try:
        action(*arguments, **options)
    except reid_pipeline.ReidError as error:
        return str(error)

for run in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    people = reid_pipeline.export(run, "json", pathlib.Path(sys.argv[2], "people.json")).people
    reid_pipeline.search_run(run, person=1)
    with serving(ServedRun(run)) as address, httpx.Client(base_url=address, trust_env=False) as client:
        pages = [client.get(page, follow_redirects=True).status_code for page in ("", "queue", "decisions")]
        naming = client.post("api/name", json={"person": 1, "name": "x"}).text
    refusals = [refusal(reid_pipeline.link, run), refusal(reid_pipeline.erase, run, person=1), naming]
    print(json.dumps([[each.name for each in people], pages, [*refusals, refusal(reid_pipeline.export, run, "csv")]]))
"""


@pytest.mark.slow
def test_a_run_on_a_read_only_mount_opens_whole(stand_ins, two_cameras, tmp_path):
    mounted = tmp_path / "read only?#%41"
    mounted.mkdir()
    mounting = ["unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', mounted]
    if not shutil.which("unshare") or subprocess.run([*mounting, "true"], capture_output=True).returncode:
        pytest.skip("cannot make a read-only mount")
    run = reid_pipeline.run(two_cameras, out=mounted / "closed").folder
    with open_store(run, write=True) as store:
        decisions.name(store, 1, "Ada")
        store.commit()
        shutil.copytree(run, mounted / "with a wal")
        shutil.copytree(run, mounted / "with a wal and no shm", ignore=shutil.ignore_patterns("*-shm"))
    assert b"Ada" not in (mounted / "with a wal/gallery.db").read_bytes()
    used = subprocess.run(
        [*mounting, sys.executable, "-c", USE_READ_ONLY_RUNS, mounted, tmp_path],
        env=os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")},
        capture_output=True,
        text=True,
    )
    assert len(used.stdout.splitlines()) == 3, used.stderr
    for names, pages, refusals in map(json.loads, used.stdout.splitlines()):
        assert names == ["Ada", None, None] and pages == [200] * 3
        assert all("is read-only" in each for each in refusals), refusals
    logged = (tmp_path / "state/reid-pipeline/audit.jsonl").read_text().splitlines()
    assert [json.loads(line)["action"] for line in logged] == ["export", "search"] * 3


def mount_as(monkeypatch, types):
    mounts = [SimpleNamespace(mountpoint=str(place), fstype=kind, opts="rw") for place, kind in types.items()]
    monkeypatch.setattr(database.psutil, "disk_partitions", lambda all: mounts)
    database.is_on_network.cache_clear()


def test_the_nearest_mount_decides(monkeypatch):
    mount_as(monkeypatch, {"/": "ext4", "/nas": "nfs4", "/nas/disk": "xfs", "/far": "fuse.sshfs"})
    places = ("/nas/run", "/far", "/nas/disk/run", "/nasty")
    assert [database.is_on_network(Path(each)) for each in places] == [True, True, False, False]


def test_a_gallery_on_a_network_keeps_no_wal(stand_ins, two_cameras, monkeypatch, tmp_path):
    run = reid_pipeline.run(two_cameras, out=tmp_path / "run").folder
    mount_as(monkeypatch, {tmp_path: "cifs"})
    with open_store(run, decide=True) as store:
        decisions.name(store, 1, "Ada")
    with open_store(run, decide=True) as store:
        assert decisions.undo(store)
        assert not list(run.glob("gallery.db-[ws]*"))
    reid_pipeline.erase(run, person=3)
    assert len(reid_pipeline.run(two_cameras, out=run).results.people) == 2
    with closing(sqlite3.connect(run / "gallery.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
