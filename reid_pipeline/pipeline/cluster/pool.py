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
from reid_pipeline.pipeline.cluster.weights_bundle import Parcel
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
class Post:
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
    def __init__(self, parcels: dict[str, Parcel], analysis: Analysis, live: bool) -> None:
        self._parcels, self._analysis, self._live = parcels, analysis, live
        self._edition = _edition_finder()()
        self._contents: dict[str, Any] = {}
        self._unfit: dict[Node, str] = {}
        self._failed_starts: Counter[Node] = Counter()
        self._staffed_s: dict[Node, float] = {}
        """When each living node last had a worker."""
        self._surveyed_s, self._hoped_s = -math.inf, time.monotonic()
        self._polled_s = self._hoped_s
        self.posts: list[Post] = []
        self.own_node: str = ray.get_runtime_context().get_node_id()

    @property
    def ready(self) -> list[Post]:
        return [post for post in self.posts if post.models]

    @property
    def nodes(self) -> set[str]:
        """The ids of those that have a worker, or may be about to replace one."""
        lately = [node for node, then_s in self._staffed_s.items() if then_s > self._surveyed_s - PATIENCE_S]
        return {post.node.id for post in self.posts} | {node.id for node in lately if node not in self._unfit}

    def poll(self, wait: bool) -> list[tuple[Post, list[tuple[int, Message]] | None]]:
        """What workers have to tell. None stands for a worker that is lost, with all its jobs."""
        if not ray.is_initialized():  # Any call would now start a head on this machine.
            raise ReidError("this program has disconnected from the Ray cluster")
        self._survey()
        for post in self.posts:
            if post.call is None:
                post.call = post.actor.exchange.remote(post.orders, post.to_stop)
                post.orders, post.to_stop = {}, []
        calls = {post.call: post for post in self.posts}
        if not calls:
            time.sleep(QUIET_S * wait)
            return []
        ray.wait(list(calls), timeout=QUIET_S * wait)
        heard: list[tuple[Post, list[tuple[int, Message]] | None]] = []
        for call in ray.wait(list(calls), num_returns=len(calls), timeout=0)[0]:
            post = calls.pop(call)
            post.unanswered_s = 0.0
            if post.models:
                heard.append((post, self._collect(post)))
            else:
                self._carry_on_starting(post)
        return heard + [(post, None) for post in self._give_up_on_silent(list(calls.values()))]

    def insist_on_workers(self) -> None:
        if self.nodes:
            return
        if self._unfit:
            node, cause = next(iter(self._unfit.items()))
            raise ReidError(f"no node of the Ray cluster can do the work: on {node.name}, {cause}")
        if time.monotonic() - self._hoped_s > PATIENCE_S:
            needed = "a CPU and a GPU" if self._analysis.device == "cuda" else "a CPU"
            raise ReidError(f"no node of the Ray cluster has had {needed} free for {PATIENCE_S:.0f} s")

    def dismiss(self, post: Post) -> None:
        self.posts.remove(post)
        if post.actor is not None and ray.is_initialized():
            ray.kill(post.actor)

    def close(self) -> None:
        for post in list(self.posts):
            self.dismiss(post)

    def _survey(self) -> None:
        if (now_s := time.monotonic()) < self._surveyed_s + SURVEY_EVERY_S:
            return
        first, self._surveyed_s = self._surveyed_s < 0, now_s
        for post in [post for post in self.posts if now_s > post.place_by_s]:
            self.dismiss(post)  # Another program was quicker to take the resources.
        free = available_resources_per_node()
        for entry in ray.nodes():
            node = Node(entry["NodeID"], f"{entry['NodeManagerAddress']} ({entry['NodeID'][:6]})")
            if not entry["Alive"]:
                self._staffed_s.pop(node, None)
            # What a starting worker will take may still be listed as free.
            elif node not in self._unfit and all(post.models for post in self.posts if post.node == node):
                for cores, gpus in shares(free.get(node.id, {}), self._analysis.device):
                    self.posts.append(post := Post(node, cores, gpus))
                    post.starting = self._start(post)
                    post.call = next(post.starting)
        self._staffed_s |= {post.node: now_s for post in self.posts}
        if self.posts:
            self._hoped_s = now_s
        elif first:
            log.info("Waiting for the Ray cluster to have room.")

    def _start(self, post: Post) -> Generator[Any, Any, Models]:
        """Yields each call and is sent its answer, so that a slow node holds up no other."""
        there: dict[str, Any] = {"scheduling_strategy": NodeAffinitySchedulingStrategy(post.node.id, soft=False)}
        edition = yield ray.remote(num_cpus=0, **there)(_edition_finder()).remote()
        if edition != self._edition:
            found = "is not installed" if edition is None else "is another version than the one that began this run"
            raise ReidError(f"reid-pipeline {found}")
        actor_class: Any = ray.remote(num_cpus=post.cores, num_gpus=post.gpus, **there)(Worker)
        post.actor = actor_class.remote(post.cores)
        post.place_by_s = time.monotonic() + PATIENCE_S
        yield post.actor.clock.remote()
        post.place_by_s, asked_s = math.inf, time.time()
        clock_s = yield post.actor.clock.remote()
        if self._live and (error_s := max(asked_s - clock_s, clock_s - time.time())) > MOST_CLOCK_ERROR_S:
            raise ReidError(f"the clock differs from this machine's by {error_s:.0f} s, and live times come from it")
        for role, parcel in self._parcels.items():
            if not (yield post.actor.has.remote(parcel)):
                if role not in self._contents:
                    self._contents[role] = ray.put(parcel.read())
                yield post.actor.receive.remote(parcel, self._contents[role])
        # A worker can see GPUs that Ray gave to others.
        device = self._analysis.device if post.gpus or self._analysis.device == "mps" else "cpu"
        return (yield post.actor.load.remote(self._parcels, self._analysis, device))

    def _carry_on_starting(self, post: Post) -> None:
        assert post.starting is not None
        try:
            post.call = post.starting.send(ray.get(post.call))
        except StopIteration as started:
            post.models, post.call = started.value, None
            self._failed_starts.pop(post.node, None)
            cores = f"{post.cores} core{'s' * (post.cores > 1)}"
            log.info("A worker on %s is ready: %s, %s.", post.node.name, cores, started.value["detector"].device)
        except (RayTaskError, ReidError) as error:
            self._leave_out(post, error.cause if isinstance(error, RayTaskError) else error)
        except RayError as error:
            self._failed_starts[post.node] += 1
            if self._failed_starts[post.node] < MOST_FAILED_STARTS:
                self.dismiss(post)
            else:
                self._leave_out(post, ReidError(f"workers do not start: {first_line(error)}"))

    def _collect(self, post: Post) -> list[tuple[int, Message]] | None:
        call, post.call = post.call, None
        try:
            return ray.get(call)
        except RayTaskError as error:
            if isinstance(error.cause, ReidError):
                raise ReidError(f"on {post.node.name}: {error.cause}") from None
            raise
        except RayError as error:
            log.warning("A worker on %s was lost (%s). Others take its work.", post.node.name, type(error).__name__)
            self.dismiss(post)
            return None

    def _give_up_on_silent(self, posts: list[Post]) -> list[Post]:
        """Gives those that were at work. Ray notices only workers that have died, not those that are frozen."""
        before_s, self._polled_s = self._polled_s, time.monotonic()
        lost = []
        for post in posts:
            post.unanswered_s += min(self._polled_s - before_s, SURVEY_EVERY_S)  # The driver may have been suspended.
            if post.models and post.unanswered_s > ANSWER_S:
                log.warning("A worker on %s has stopped answering. Others take its work.", post.node.name)
                self.dismiss(post)
                lost.append(post)
            elif post.unanswered_s > START_S:
                self._leave_out(post, ReidError(f"a worker did not start in {START_S / 60:.0f} minutes"))
        return lost

    def _leave_out(self, post: Post, error: BaseException) -> None:
        self.dismiss(post)
        cause = str(error) if isinstance(error, ReidError) else first_line(error)
        if post.node not in self._unfit:
            log.warning("The node %s is left out: %s.", post.node.name, cause)
        self._unfit[post.node] = cause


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
