"""The error that users are meant to read."""


class ReidError(Exception):
    """Bad input or a missing resource. The message is one line that names the cause."""


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__
