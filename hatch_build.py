"""Gives the build its dependencies, with the OpenCV that can run on this machine.

OpenCV and Ultralytics each publish a plain and a headless package, which own the same folder and so break each other.
Other software installs the plain ones, and we do the same wherever they work. On a server that lacks the graphics
libraries they cannot even be imported, so nothing there uses them, and we take the headless ones.
"""

import ctypes
import sys
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

GRAPHICS_LIBRARIES = ("libGL.so.1", "libgthread-2.0.so.0", "libxcb.so.1")


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        opencv = self.config["with-graphics" if _has_graphics() else "without-graphics"]
        metadata["dependencies"] = [*self.config["dependencies"], *opencv]


def _has_graphics() -> bool:
    try:
        for library in GRAPHICS_LIBRARIES if sys.platform == "linux" else ():
            ctypes.CDLL(library)
    except OSError:
        return False
    return True
