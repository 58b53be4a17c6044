"""Real Ray nodes on loopback, which ask nothing of any other address."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil

from tests.live.rtsp_server import free_port, wait_for

SMALL = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "object_store_memory": 200_000_000}
SMALL |= {"min_worker_port": 0, "max_worker_port": 0}
# As Ray's own test clusters start a node. `ray start` joins no cluster that keeps to loopback.
NODE = """
import json, signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
options = json.loads(sys.argv[1])
node = Node(RayParams(**options), head="gcs_address" not in options)
print("node is up")
signal.pause()
"""


def sealed_environment(home):
    """For nodes and drivers alike."""
    # Without this file, a head asks the clouds' metadata services where it is, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return os.environ | {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "off",  # Or a head reports that they are off.
        "TPU_VISIBLE_CHIPS": "",  # Or a node with a /dev/accel0 asks Google's metadata service about it.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps 127.0.0.1, with no look at the route to a public address.
        "RAY_AUTH_MODE": "disabled",
        "RAY_health_check_initial_delay_ms": "0",
        "RAY_health_check_period_ms": "500",
    }


class Node:
    """Has a working folder and a cache of its own. `options` are those of `ray.cluster_utils.Cluster.add_node`."""

    def __init__(self, folder, environment, **options):
        folder.mkdir(exist_ok=True)
        self.folder, log = folder, folder / "node.log"
        command = [sys.executable, "-c", NODE, json.dumps(SMALL | options)]
        own = {"REID_PIPELINE_CACHE": str(folder / "cache"), "PYTHONUNBUFFERED": "1"}
        with log.open("w") as file:
            self._process = subprocess.Popen(
                command, cwd=folder, env=environment | own, stdout=file, stderr=file, start_new_session=True
            )
        try:
            wait_for(lambda: "node is up" in log.read_text() or self._process.poll() is not None, 120)
            assert self._process.poll() is None, log.read_text()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        """As a power cut would."""
        if self._process.poll() is None:
            root = psutil.Process(self._process.pid)
            for process in [root, *root.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._process.wait()


def start_head(folder, environment, logs):
    port = free_port()
    options = {"gcs_server_port": port, "include_dashboard": False, "no_monitor": True, "temp_dir": str(logs)}
    return Node(folder, environment, **options), f"127.0.0.1:{port}"
