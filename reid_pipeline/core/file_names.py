"""File names made from users' text."""

import re

_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def file_stem(name: str) -> str:
    """A user's text as one harmless file name. Different texts give different names."""
    stem = re.sub(r'[\x00-\x1f<>:"/\\|?*%]|^\.', lambda found: f"%{ord(found[0]):02X}", name)
    return f"%{ord(stem[0]):02X}{stem[1:]}" if _WINDOWS_DEVICES.match(stem) else stem
