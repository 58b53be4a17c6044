"""Keep workers on the free CPUs and GPUs of every node that is fit, as nodes come and go."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

import ray
from ray._private.state import available_resources_per_node  # Part of Ray's developer API, despite the name.
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.errors import ReidError, first_line
from reid_pipeline.pipeline.cluster.weights_bundle import WeightsBundle
from reid_pipeline.pipeline.cluster.worker import QUIET_S, Message, Order, Worker
from reid_pipeline.pipeline.output_folder import Models

log = logging.getLogger(__name__)

MOST_CORES = 8
"""Of a worker without a GPU. Tracking holds the GIL, so a large node gets several processes."""
SURVEY_EVERY_S = 1.0
PATIENCE_S = 60.0
"""How long a worker may wait for its resources, and recordings for a worker."""
ANSWER_S, START_S = 60.0, 1800.0
"""How long a worker may leave a call unanswered: once ready, when it answers at once, and while it loads networks."""
MOST_FAILED_STARTS = 3
MOST_CLOCK_ERROR_S = 1.0


@dataclass(frozen=True)
class Node:
    id: str
    name: str


@dataclass(eq=False)
class Slot:
    """The driver's side of one worker. It has one call under way at a time."""

    node: Node
    cores: int
    gpus: int
    actor: Any = None
    call: Any = None
    unanswered_s: float = 0.0
    starting: Generator[Any, Any, Models] | None = None
    place_by_s: float = math.inf
    models: Models | None = None
    """Set once it is ready for work."""
    orders: dict[int, Order] = field(default_factory=dict)
    to_stop: list[int] = field(default_factory=list)
    """These two go out with the next call."""


def shares(free: dict[str, float], device: str) -> list[tuple[int, int]]:
    """The cores and GPUs of each worker that a node's free resources allow."""
    cores, gpus = int(free.get("CPU", 0)), 0 if device == "cpu" else int(free.get("GPU", 0))
    workers = min(gpus, cores) if gpus or device == "cuda" else math.ceil(cores / MOST_CORES)
    return [((cores + index) // workers, min(gpus, 1)) for index in range(workers)]


class Pool:
    def __init__(self, bundles: dict[str, WeightsBundle], analysis: Analysis, live: bool) -> None:
        self._bundles, self._analysis, self._live = bundles, analysis, live
        self._edition = _edition_finder()()
        self._contents: dict[str, Any] = {}
        self._unfit: dict[Node, str] = {}
        self._failed_starts: Counter[Node] = Counter()
        self._staffed_s: dict[Node, float] = {}
        """When each living node last had a worker."""
        self._surveyed_s, self._hoped_s = -math.inf, time.monotonic()
        self._polled_s = self._hoped_s
        self.slots: list[Slot] = []
        self.own_node: str = ray.get_runtime_context().get_node_id()

    @property
    def ready(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.models]

    @property
    def nodes(self) -> set[str]:
        """The ids of those that have a worker, or may be about to replace one."""
        lately = [node for node, then_s in self._staffed_s.items() if then_s > self._surveyed_s - PATIENCE_S]
        return {slot.node.id for slot in self.slots} | {node.id for node in lately if node not in self._unfit}

    def poll(self, wait: bool) -> list[tuple[Slot, list[tuple[int, Message]] | None]]:
        """What workers have to tell. None stands for a worker that is lost, with all its jobs."""
        if not ray.is_initialized():  # Any call would now start a head on this machine.
            raise ReidError("this program has disconnected from the Ray cluster")
        self._survey()
        for slot in self.slots:
            if slot.call is None:
                slot.call = slot.actor.exchange.remote(slot.orders, slot.to_stop)
                slot.orders, slot.to_stop = {}, []
        calls = {slot.call: slot for slot in self.slots}
        if not calls:
            time.sleep(QUIET_S * wait)
            return []
        ray.wait(list(calls), timeout=QUIET_S * wait)
        heard: list[tuple[Slot, list[tuple[int, Message]] | None]] = []
        for call in ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
            slot = calls.pop(call)
            slot.unanswered_s = 0.0
            if slot.models:
                heard.append((slot, self._collect(slot)))
            else:
                self._carry_on_starting(slot)
        return heard + [(slot, None) for slot in self._give_up_on_silent(list(calls.values()))]

    def insist_on_workers(self) -> None:
        if self.nodes:
            return
        if self._unfit:
            node, cause = next(iter(self._unfit.items()))
            raise ReidError(f"no node of the Ray cluster can do the work: on {node.name}, {cause}")
        if time.monotonic() - self._hoped_s > PATIENCE_S:
            needed = "a CPU and a GPU" if self._analysis.device == "cuda" else "a CPU"
            raise ReidError(f"no node of the Ray cluster has had {needed} free for {PATIENCE_S:.0f} s")

    def dismiss(self, slot: Slot) -> None:
        self.slots.remove(slot)
        if slot.actor is not None and ray.is_initialized():
            ray.kill(slot.actor)

    def close(self) -> None:
        for slot in list(self.slots):
            self.dismiss(slot)

    def _survey(self) -> None:
        if (now_s := time.monotonic()) < self._surveyed_s + SURVEY_EVERY_S:
            return
        first, self._surveyed_s = self._surveyed_s < 0, now_s
        for slot in [slot for slot in self.slots if now_s > slot.place_by_s]:
            self.dismiss(slot)  # Another program was quicker to take the resources.
        free = available_resources_per_node()
        for entry in ray.nodes():
            node = Node(entry["NodeID"], f"{entry['NodeManagerAddress']} ({entry['NodeID'][:6]})")
            if not entry["Alive"]:
                self._staffed_s.pop(node, None)
            # What a starting worker will take may still be listed as free.
            elif node not in self._unfit and all(slot.models for slot in self.slots if slot.node == node):
                for cores, gpus in shares(free.get(node.id, {}), self._analysis.device):
                    self.slots.append(slot := Slot(node, cores, gpus))
                    slot.starting = self._start(slot)
                    slot.call = next(slot.starting)
        self._staffed_s |= {slot.node: now_s for slot in self.slots}
        if self.slots:
            self._hoped_s = now_s
        elif first:
            log.info("Waiting for the Ray cluster to have room.")

    def _start(self, slot: Slot) -> Generator[Any, Any, Models]:
        """Yields each call and is sent its answer, so that a slow node holds up no other."""
        there: dict[str, Any] = {"scheduling_strategy": NodeAffinitySchedulingStrategy(slot.node.id, soft=False)}
        edition = yield ray.remote(num_cpus=0, **there)(_edition_finder()).remote()
        if edition != self._edition:
            found = "is not installed" if edition is None else "is another version than the one that began this run"
            raise ReidError(f"reid-pipeline {found}")
        actor_class: Any = ray.remote(num_cpus=slot.cores, num_gpus=slot.gpus, **there)(Worker)
        slot.actor = actor_class.remote(slot.cores)
        slot.place_by_s = time.monotonic() + PATIENCE_S
        yield slot.actor.clock.remote()
        slot.place_by_s, asked_s = math.inf, time.time()
        clock_s = yield slot.actor.clock.remote()
        if self._live and (error_s := max(asked_s - clock_s, clock_s - time.time())) > MOST_CLOCK_ERROR_S:
            raise ReidError(f"the clock differs from this machine's by {error_s:.0f} s, and live times come from it")
        for role, bundle in self._bundles.items():
            if not (yield slot.actor.has.remote(bundle)):
                if role not in self._contents:
                    self._contents[role] = ray.put(bundle.read())
                yield slot.actor.receive.remote(bundle, self._contents[role])
        # A worker can see GPUs that Ray gave to others.
        device = self._analysis.device if slot.gpus or self._analysis.device == "mps" else "cpu"
        return (yield slot.actor.load.remote(self._bundles, self._analysis, device))

    def _carry_on_starting(self, slot: Slot) -> None:
        assert slot.starting is not None
        try:
            slot.call = slot.starting.send(ray.get(slot.call))
        except StopIteration as started:
            slot.models, slot.call = started.value, None
            self._failed_starts.pop(slot.node, None)
            cores = f"{slot.cores} core{'s' * (slot.cores > 1)}"
            log.info("A worker on %s is ready: %s, %s.", slot.node.name, cores, started.value["detector"].device)
        except (RayTaskError, ReidError) as error:
            self._leave_out(slot, error.cause if isinstance(error, RayTaskError) else error)
        except RayError as error:
            self._failed_starts[slot.node] += 1
            if self._failed_starts[slot.node] < MOST_FAILED_STARTS:
                self.dismiss(slot)
            else:
                self._leave_out(slot, ReidError(f"workers do not start: {first_line(error)}"))

    def _collect(self, slot: Slot) -> list[tuple[int, Message]] | None:
        call, slot.call = slot.call, None
        try:
            return ray.get(call)
        except RayTaskError as error:
            if isinstance(error.cause, ReidError):
                raise ReidError(f"on {slot.node.name}: {error.cause}") from None
            raise
        except RayError as error:
            log.warning("A worker on %s was lost (%s). Others take its work.", slot.node.name, type(error).__name__)
            self.dismiss(slot)
            return None

    def _give_up_on_silent(self, slots: list[Slot]) -> list[Slot]:
        """Gives those that were at work. Ray notices only workers that have died, not those that are frozen."""
        before_s, self._polled_s = self._polled_s, time.monotonic()
        lost = []
        for slot in slots:
            slot.unanswered_s += min(self._polled_s - before_s, SURVEY_EVERY_S)  # The driver may have been suspended.
            if slot.models and slot.unanswered_s > ANSWER_S:
                log.warning("A worker on %s has stopped answering. Others take its work.", slot.node.name)
                self.dismiss(slot)
                lost.append(slot)
            elif slot.unanswered_s > START_S:
                self._leave_out(slot, ReidError(f"a worker did not start in {START_S / 60:.0f} minutes"))
        return lost

    def _leave_out(self, slot: Slot, error: BaseException) -> None:
        self.dismiss(slot)
        cause = str(error) if isinstance(error, ReidError) else first_line(error)
        if slot.node not in self._unfit:
            log.warning("The node %s is left out: %s.", slot.node.name, cause)
        self._unfit[slot.node] = cause


def _edition_finder() -> Callable[[], str | None]:
    """The function is nested so that Ray sends its code, which then runs whatever a node has installed."""

    def reid_pipeline_edition() -> str | None:
        import hashlib
        import importlib.util
        import pathlib

        spec = importlib.util.find_spec("reid_pipeline")
        if spec is None or spec.origin is None:
            return None
        # The source, because clones of different commits share a version number.
        files = sorted(pathlib.Path(spec.origin).parent.rglob("*.py"), key=pathlib.Path.as_posix)
        return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()

    return reid_pipeline_edition
