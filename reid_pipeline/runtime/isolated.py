"""Call a function in a process of its own, so that its memory is given back, and it holds up no thread of ours.

multiprocessing would import the user's main script again, which breaks any that lacks a main guard.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.environment import SWITCHES

Result = TypeVar("Result")


def call_isolated(function: Callable[[], Result], **environment: str) -> Result:
    search_path = os.pathsep.join(path or os.curdir for path in sys.path)
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch) / "answer"
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__, answer],
            input=pickle.dumps(function),
            capture_output=True,
            env=os.environ | SWITCHES | {"PYTHONPATH": search_path} | environment,
            process_group=0,  # Ctrl-C is ours to answer.
        )
        if not answer.exists():
            cause = (process.stderr.decode(errors="replace").strip() or f"status {process.returncode}").splitlines()[-1]
            raise ReidError(f"a helper process failed: {cause}")
        result = pickle.loads(answer.read_bytes())  # Written by our own child, in a private folder.
    if isinstance(result, ReidError):
        raise result
    return result


if __name__ == "__main__":
    try:
        outcome = pickle.load(sys.stdin.buffer)()
    except ReidError as error:
        outcome = error
    Path(sys.argv[1]).write_bytes(pickle.dumps(outcome))
