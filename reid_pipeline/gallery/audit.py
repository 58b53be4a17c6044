"""A run's audit log: who searched, decided, exported or erased, and when."""

import getpass
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

AUDIT_LOG = "audit.jsonl"


def record(run_folder: Path, action: str, **details: Any) -> None:
    """The log outlives erasure, so give it ids, and no names, pictures or vectors."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # An account with no name, as in some containers.
        user = None
    entry = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "user": user, "action": action, **details}
    with (run_folder / AUDIT_LOG).open("a", encoding="utf-8") as log:
        log.write(json.dumps(entry, default=str) + "\n")


def entries(run_folder: Path) -> list[dict[str, Any]]:
    path = run_folder / AUDIT_LOG
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]  # A crash can cut one.
