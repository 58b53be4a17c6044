"""Where a recording's start time comes from."""

from enum import StrEnum


class ClockSource(StrEnum):
    """A gallery stores the names. The values are what reports say, and may be reworded."""

    NAME = "the file's name"
    NAME_WITHOUT_ZONE = "the file's name, in local time of an unknown zone"
    """The start is local time, held as if it were UTC."""
    METADATA = "the file's metadata"
    METADATA_END = "the file's metadata, less its length"
    SETTING = "'start' in the cameras file"
    SETTING_AND_LENGTHS = "'start' in the cameras file, and the lengths of the files before"
    MACHINE = "this machine's clock"


def lacks_zone(clock: ClockSource | None) -> bool:
    return clock is ClockSource.NAME_WITHOUT_ZONE
