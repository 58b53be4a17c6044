"""What the driver does about each fault, with real workers in this process, and no cluster."""

import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.errors import ReidError
from reid_pipeline.pipeline.cluster import stalls, worker
from reid_pipeline.pipeline.cluster.weights_bundle import WeightsBundle
from reid_pipeline.pipeline.observe import observe
from reid_pipeline.video.discovery import find_recordings, load_site
from tests.live.rtsp_server import free_port
from tests.staging import WITH_STAND_INS, BlockDetector, ColourEmbedder, walk, write_video

pytest.importorskip("ray")

from reid_pipeline.pipeline.cluster.dispatch import GIVEN_UP, Dispatcher
from reid_pipeline.pipeline.cluster.pool import Node, Slot, shares

ANALYSIS = Analysis(embed_frames="all")
MODELS = {"detector": BlockDetector.record, "embedder": ColourEmbedder.record}


class NearbyPool:
    """`elsewhere` maps a node to the file that it finds at every path. `fatal` tells which messages kill a worker."""

    def __init__(self, nodes, cores=1, elsewhere=(), fatal=lambda message: False):
        self.nodes, self._cores, self._elsewhere, self._fatal = set(nodes), cores, dict(elsewhere), fatal
        self.dismissed = []
        self.slots = self.ready = [self._hire(node) for node in nodes]

    def _hire(self, node):
        actor = worker.Worker(self._cores)
        actor._detector, actor._embedder, actor._analysis = BlockDetector(), ColourEmbedder(), ANALYSIS
        return Slot(Node(node, node), self._cores, 0, actor, models=MODELS)

    def poll(self, wait):
        heard = []
        for index, slot in enumerate(self.slots):
            orders, slot.orders = slot.orders, {}
            if path := self._elsewhere.get(slot.node.id):
                orders = {n: replace(o, recording=replace(o.recording, path=path)) for n, o in orders.items()}
            messages = slot.actor.exchange(orders, slot.to_stop)
            fatal = next((n for n, (_, message) in enumerate(messages) if self._fatal(message)), None)
            heard.append((slot, messages[:fatal]))
            if fatal is not None:
                heard.append((slot, None))
                self.slots[index] = self._hire(slot.node.id)
        return heard

    def dismiss(self, slot):
        self.dismissed.append(slot.node.id)
        self.slots[self.slots.index(slot)] = self._hire(slot.node.id)

    def insist_on_workers(self):
        assert self.slots

    def close(self):
        self.slots.clear()


@pytest.fixture(autouse=True)
def whole_machine(monkeypatch):
    monkeypatch.setattr(worker, "limit_cores", lambda _: None)
    monkeypatch.setattr(worker, "restrain_dependencies", lambda: None)


@pytest.fixture
def recordings(tmp_path):
    for first, camera in enumerate("ab"):
        write_video(tmp_path / f"site/{camera}.mp4", walk([(first + n, n % 2, 2.5 * n) for n in range(3)], 10))
    return find_recordings(load_site(tmp_path / "site", None)[0])


def dispatched(pool, recordings, models=MODELS):
    return list(Dispatcher(pool, models).observe(recordings, [], recordings[0].path.parent, None, threading.Event()))


def tracklets(all_news):
    return sorted((n.recording.name, t.number, t.steps.tobytes()) for n in all_news for t in n.tracklets)


def local(recordings):
    return tracklets(observe(recordings, [], BlockDetector(), ColourEmbedder(), ANALYSIS, threading.Event()))


def test_tracklets_of_a_lost_attempt_are_not_passed_on(recordings):
    deaths = [True]
    pool = NearbyPool("x", fatal=lambda message: isinstance(message, worker.Ended) and deaths and deaths.pop())
    assert tracklets(dispatched(pool, recordings)) == local(recordings) != [] and not deaths


@pytest.mark.slow
def test_a_recording_that_kills_workers_is_a_gap_and_spares_its_neighbour(recordings):
    pool = NearbyPool("x", cores=2, fatal=lambda message: getattr(message, "recording", None) == recordings[0])
    all_news = dispatched(pool, recordings)
    gaps = {news.recording.camera: [gap.detail for gap in news.coverage.gaps] for news in all_news if news.last}
    assert gaps == {"a": [GIVEN_UP], "b": []} and tracklets(all_news) == local(recordings[1:])


@pytest.fixture
def hang(monkeypatch):
    """Makes the recordings that it is told of hang, on their first so many tries. That is noticed at once."""
    over, tries, hung, work = threading.Event(), {}, set(), worker.Worker._work

    def hang_or_work(self, number, order):
        if tries.get(order.recording, 0) > 0:
            tries[order.recording] -= 1
            hung.add(number)
            over.wait()
        else:
            work(self, number, order)

    monkeypatch.setattr(worker.Worker, "_work", hang_or_work)
    monkeypatch.setattr(stalls.StallWatch, "stalled", lambda self: list(hung & self._quiet_s.keys()))
    yield tries
    over.set()


@pytest.mark.slow
def test_a_recording_that_hangs_is_tried_on_another_node(recordings, hang):
    hang[recordings[0]] = 2
    pool = NearbyPool("xy")
    assert tracklets(dispatched(pool, recordings[:1])) == local(recordings[:1]) != []
    assert pool.dismissed == ["x", "y"]


@pytest.mark.slow
def test_a_recording_that_always_hangs_is_a_gap_and_spares_its_neighbour(recordings, hang):
    hang[recordings[0]] = 99
    all_news = dispatched(NearbyPool("x", cores=2), recordings)
    gaps = {news.recording.camera: [gap.detail for gap in news.coverage.gaps] for news in all_news if news.last}
    assert gaps == {"a": [GIVEN_UP], "b": []} and tracklets(all_news) == local(recordings[1:])


@pytest.mark.slow
@pytest.mark.parametrize("found", ["nothing.mp4", "other.mp4"])
def test_a_node_without_the_footage_leaves_it_to_others_or_is_an_error(recordings, tmp_path, found):
    write_video(tmp_path / "other.mp4", walk([(3, 1, 0.0)], 30, crossing_s=25))
    elsewhere = {"x": tmp_path / found}
    assert tracklets(dispatched(NearbyPool("xy", elsewhere=elsewhere), recordings)) == local(recordings)
    with pytest.raises(ReidError, match=r"no node .* has .*a\.mp4"):
        dispatched(NearbyPool("x", elsewhere=elsewhere), recordings)


def test_a_recording_deleted_meanwhile_is_a_gap_as_in_a_local_run(recordings):
    recordings[0].path.unlink()
    [last] = [news for news in dispatched(NearbyPool("x"), recordings[:1]) if news.last]
    assert "No such file" in last.coverage.gaps[0].text


def test_other_arithmetic_than_the_reports_is_noted(recordings):
    models = MODELS | {"detector": replace(BlockDetector.record, device="cuda", precision="fp16")}
    [last] = [news for news in dispatched(NearbyPool("x"), recordings[:1], models) if news.last]
    assert [note.split(",")[0] for note in last.coverage.notes] == ["its detector ran on cpu in fp32"]


@pytest.mark.parametrize(
    ("free", "device", "expected"),
    [
        ({"CPU": 20}, "auto", [(6, 0), (7, 0), (7, 0)]),
        ({"CPU": 33, "GPU": 2}, "auto", [(16, 1), (17, 1)]),
        ({"CPU": 4, "GPU": 2}, "cpu", [(4, 0)]),
        ({"CPU": 4}, "cuda", []),
        ({"CPU": 0.5, "GPU": 1}, "auto", []),
    ],
)
def test_a_node_is_shared_out(free, device, expected):
    assert shares(free, device) == expected


def test_a_folder_of_weights_arrives_whole_or_not_at_all(monkeypatch, tmp_path):
    monkeypatch.setenv("REID_PIPELINE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "model").mkdir()
    contents = {"config.json": b"{}", "model.safetensors": b"weights"}
    for name, data in contents.items():
        (tmp_path / "model" / name).write_bytes(data)
    bundle = WeightsBundle.of(tmp_path / "model")
    with pytest.raises(ReidError, match="has changed"):
        bundle.unpack(contents | {"model.safetensors": b"retrained"})
    assert not bundle.delivered.exists()
    bundle.unpack(bundle.read())
    assert {path.name: path.read_bytes() for path in bundle.delivered.iterdir()} == contents


@pytest.mark.parametrize(
    ("address", "cause"),
    [("127.0.0.1:{}", "cannot reach"), ("ray://127.0.0.1:{}", "HOST:PORT"), ("local", "HOST:PORT")],
)
def test_a_bad_address_is_one_line(command, two_cameras, tmp_path, address, cause):
    status, _, errors = command("run", two_cameras, "--out", tmp_path / "run", "--ray", address.format(free_port()))
    assert status == 1 and cause in errors and "\n" not in errors and not (tmp_path / "run").exists()


@pytest.mark.slow
def test_only_a_cluster_run_needs_ray(two_cameras, tmp_path):
    script = "import sys; sys.modules['ray'] = None;" + WITH_STAND_INS
    command = [sys.executable, "-c", script, "run", two_cameras, "--out", tmp_path / "run"]
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert "'.[ray]'" in subprocess.run([*command, "--ray", "auto"], capture_output=True, text=True).stderr
