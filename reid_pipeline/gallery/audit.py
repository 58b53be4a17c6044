"""A run's audit log: who searched, decided, exported or erased, and when."""

import getpass
import json
import logging
import os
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
    with path.open("a+b") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        is_cut_short = file.read(1) not in (b"", b"\n")  # By a crash or a full disk.
        file.write(b"\n" * is_cut_short + json.dumps(entry, default=str).encode() + b"\n")


def record_if_possible(run_folder: Path, action: str, **details: Any) -> None:
    """For erasures, which a log that cannot be written must not stop."""
    try:
        record(run_folder, action, **details)
    except OSError as error:
        log.warning("The audit log of %s could not be written: %s", run_folder, error.strerror)


@cache
def _own_log(folder: Path) -> Path:
    """The user's log of what they did with runs that are read-only. Cached, so that it is announced once."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    log.warning("The run is read-only, so its audit log continues in %s.", folder / AUDIT_LOG)
    return folder / AUDIT_LOG


def entries(run_folder: Path) -> list[dict[str, Any]]:
    path = run_folder / AUDIT_LOG
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else []
    found = []
    for line in lines:
        # Earlier releases put the entry that followed one that was cut short on the same line.
        with suppress(ValueError):
            found.append(json.loads(line[max(line.rfind('{"time": '), 0) :]))
    return [entry for entry in found if isinstance(entry, dict) and "action" in entry]
