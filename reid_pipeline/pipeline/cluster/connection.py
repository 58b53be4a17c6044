"""Join a running Ray cluster, or say promptly why not."""

import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from reid_pipeline.core.errors import ReidError, first_line

REACH_TIMEOUT_S = 5.0
JOIN_TIMEOUT_S = 30.0
_ADDRESS = re.compile(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]+)):([0-9]{1,5})")


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Never starts a cluster. A connection that the caller's program already has is used, and left open."""
    try:
        import ray
    except ImportError as error:
        raise ReidError("--ray needs Ray, which is an extra: in your clone, pip install '.[ray]'") from error
    if ray.is_initialized():
        if address != "auto":
            raise ReidError("this program is already connected to Ray: give the address 'auto' to use that cluster")
        yield
        return
    if address == "auto":  # Ray would read this itself, and start a head if it says "local".
        address = os.environ.get("RAY_ADDRESS") or address
    if address != "auto":
        _reach(address)
    try:
        with _keeping_sigterm():
            _join(address)
        yield
    finally:
        with _keeping_sigterm():
            ray.shutdown()


@contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray's native code replaces the handler, with one that reports a crash."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _reach(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    parts = _ADDRESS.fullmatch(address)
    if not parts or int(parts[3]) > 65535:
        raise ReidError(
            "--ray and RAY_ADDRESS take the HOST:PORT that `ray start --head` printed, or 'auto', on one of its nodes"
        )
    try:
        socket.create_connection((parts[1] or parts[2], int(parts[3])), REACH_TIMEOUT_S).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise ReidError(f"cannot reach a Ray cluster at {address}: {cause}") from error


def _join(address: str) -> None:
    import ray
    from ray.exceptions import AuthenticationError

    joined: Future[object] = Future()

    def join() -> None:
        try:
            joined.set_result(ray.init(address, log_to_driver=False, logging_level=logging.ERROR))
        except Exception as error:
            joined.set_exception(error)

    threading.Thread(target=join, daemon=True).start()  # `init` has no time limit of its own.
    try:
        joined.result(JOIN_TIMEOUT_S)
    except AuthenticationError as error:
        raise ReidError("the Ray cluster's token is missing or wrong: set RAY_AUTH_MODE and RAY_AUTH_TOKEN") from error
    except Exception as error:
        cause = first_line(error) if joined.done() else f"no answer in {JOIN_TIMEOUT_S:.0f} s"
        raise ReidError(
            f"cannot join the Ray cluster ({address}): {cause.rstrip('.')}. "
            "This machine has to be one of its nodes: see `ray start --address`"
        ) from error
