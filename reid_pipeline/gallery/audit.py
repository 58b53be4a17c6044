"""A run's audit log: who searched, decided, exported or erased, and when."""

import getpass
import json
import logging
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from reid_pipeline.gallery.database import is_read_only

log = logging.getLogger(__name__)

AUDIT_LOG = "audit.jsonl"


def record(run_folder: Path, action: str, **details: Any) -> None:
    """The log outlives erasure, so give it ids, and no names, pictures or vectors."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # An account with no name, as in some containers.
        user = None
    entry = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "user": user, "action": action, **details}
    path = run_folder / AUDIT_LOG
    if is_read_only(run_folder):
        path, entry["run"] = _own_log(platformdirs.user_state_path("reid-pipeline")), str(run_folder.resolve())
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry, default=str) + "\n")


@cache
def _own_log(folder: Path) -> Path:
    """The user's log of what they did with runs that are read-only. Cached, so that it is announced once."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    log.warning("The run is read-only, so its audit log continues in %s.", folder / AUDIT_LOG)
    return folder / AUDIT_LOG


def entries(run_folder: Path) -> list[dict[str, Any]]:
    path = run_folder / AUDIT_LOG
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    found = []
    for line in lines:
        # A crash or a full disk can cut an entry short, and the next one then follows on the same line.
        with suppress(ValueError):
            found.append(json.loads(line[max(line.rfind('{"time": '), 0) :]))
    return found
