"""What Ray would ask of the outside. No Ray process is started here, and every request goes to a mock."""

import asyncio
import glob
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from reid_pipeline.core.errors import ReidError
from tests.pipeline.ray_nodes import sealed_environment

ray = pytest.importorskip("ray")

import requests  # noqa: E402
from ray._common.usage import usage_lib  # noqa: E402
from ray._private.accelerators import TPUAcceleratorManager  # noqa: E402
from ray._private.resource_and_label_spec import ResourceAndLabelSpec  # noqa: E402
from ray.dashboard.modules.usage_stats.usage_stats_head import UsageStatsHead  # noqa: E402

from reid_pipeline.pipeline.cluster.connection import connected  # noqa: E402
from reid_pipeline.pipeline.cluster.pool import Pool  # noqa: E402


def plain_environment(home):
    return {"HOME": str(home), "PATH": os.environ["PATH"], "RAY_USAGE_STATS_ENABLED": "0"}


def documented_environment(home):
    """That of the guide's first `ray start`, with stand-ins for the programs."""
    guide = (Path(__file__).parents[2] / "docs/guides/cluster.md").read_text()
    script = "pip() { :; }; ray() { env -0; exit; }\n" + re.search(r"```sh\n(.*?)```", guide, re.DOTALL)[1]
    printed = subprocess.check_output(["bash", "-c", script], env=plain_environment(home), text=True)
    return dict(entry.split("=", 1) for entry in printed.split("\0") if entry)


@pytest.fixture
def hosts_asked(monkeypatch):
    """By a starting head that has an accelerator's device file."""
    hosts = set()

    def refuse(_, method, url, **options):
        hosts.update(re.findall(r"://([^/]+)", url))
        raise requests.ConnectionError

    async def start_usage_module():
        head = SimpleNamespace(usage_stats_enabled=False, gcs_client=None, client=usage_lib.UsageReportClient())
        head._report_disabled_usage_async = lambda: asyncio.sleep(0, UsageStatsHead._report_disabled_usage_sync(head))
        await UsageStatsHead.run(head)

    def start(environment):
        monkeypatch.setattr(os, "environ", environment)
        assert not usage_lib.usage_stats_enabled()
        asyncio.run(start_usage_module())
        if manager := ResourceAndLabelSpec._get_current_node_accelerator(0, {})[0]:
            manager.get_current_node_accelerator_type()
        return hosts

    monkeypatch.setattr(requests.Session, "request", refuse)
    monkeypatch.setattr(usage_lib, "is_ray_init_cluster", lambda _: False)
    monkeypatch.setattr(glob, "glob", lambda pattern, **_: ["/dev/accel0"] * (pattern == "/dev/accel*"))
    forget = getattr(TPUAcceleratorManager.get_current_node_num_accelerators, "cache_clear", lambda: None)
    forget()
    yield start
    forget()


def test_the_mock_sees_what_a_plain_head_asks(hosts_asked, tmp_path):
    expected = {"169.254.169.254", "metadata.google.internal", "usage-stats.ray.io"}
    assert hosts_asked(plain_environment(tmp_path)) == expected


@pytest.mark.parametrize("environment", [documented_environment, sealed_environment])
def test_the_guides_head_and_the_tests_head_ask_nobody(hosts_asked, tmp_path, environment):
    assert hosts_asked(environment(tmp_path)) == set()


@pytest.fixture
def heads_started(monkeypatch):
    started = []
    monkeypatch.setattr(ray, "init", lambda *address, **_: started.append(address))
    return started


def test_rays_own_variable_does_not_make_us_start_a_head(heads_started, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(ReidError, match="RAY_ADDRESS"), connected("auto"):
        pass
    assert not heads_started


def test_nor_does_a_program_that_disconnects_in_mid_run(heads_started):
    pool = Pool.__new__(Pool)
    pool.slots = [SimpleNamespace(actor=object())]
    with pytest.raises(ReidError, match="disconnected"):
        pool.poll(wait=False)
    pool.close()
    assert not heads_started
