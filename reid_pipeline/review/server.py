"""Serve one run on loopback."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn

from reid_pipeline.core.errors import ReidError
from reid_pipeline.review.app import create_app
from reid_pipeline.review.guard import Guard
from reid_pipeline.review.served_run import ServedRun


def serve_review(
    run: str | Path,
    *,
    port: int = 0,
    browser: bool = False,
    embedder: str | Path | None = None,
    detector: str | Path | None = None,
) -> None:
    """Print the address of a run's review page, and serve it until Ctrl-C. Port 0 is any free one.

    `embedder` and `detector` say where the run's weights are, if they have moved.
    """
    served = ServedRun(Path(run).expanduser(), embedder, detector)
    with suppress(KeyboardInterrupt), serving(served, port) as address:
        print(f"Review: {address}\nKeep this address to yourself: it is the key to the run. Ctrl-C stops.", flush=True)
        if browser:
            webbrowser.open(address)
        threading.Event().wait()


@contextmanager
def serving(served: ServedRun, port: int = 0) -> Iterator[str]:
    """Gives the address, token included."""
    token = secrets.token_urlsafe(24)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise ReidError(f"cannot serve on port {port}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # No access log: every path holds the token.
    config = uvicorn.Config(
        Guard(create_app(served), token),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=3,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="review")
    with listener:
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        finally:
            server.should_exit = True
            thread.join()
