"""The kinds of decision and of tracklet."""

from enum import StrEnum


class DecisionKind(StrEnum):
    CONFIRM = "confirm"
    MERGE = "merge"
    REJECT = "reject"
    SPLIT = "split"
    NAME = "name"


SAME = (DecisionKind.CONFIRM, DecisionKind.MERGE)
DIFFERENT = (DecisionKind.REJECT, DecisionKind.SPLIT)


class MemberKind(StrEnum):
    """What a tracklet shows."""

    PERSON = "person"
    GLIMPSE = "glimpse"
    STILL = "still"
    IGNORED = "ignored"
    """It lies in a zone to ignore."""
