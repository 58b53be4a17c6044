"""The tables of a gallery. A change here needs a migration and a new FORMAT_VERSION."""

import time

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Enum,
    Float,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

from reid_pipeline.core.clock_sources import ClockSource
from reid_pipeline.core.gaps import GapCause

FORMAT_VERSION = 2

metadata = MetaData()

facts = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

recordings = Table(
    "recordings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("camera", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("position", Integer, nullable=False, index=True),
    Column("start", Text),  # ISO 8601 with an offset; null where the clock is unknown.
    Column("clock", Enum(ClockSource)),
    Column("clock_doubt", Text),
    Column("reading", Text, nullable=False),
    Column("notes", JSON, nullable=False, default=[]),
    Column("dropped", Integer, nullable=False, default=0),
    Column("stored_at", Float, nullable=False, default=time.time),  # Seconds since 1970. Retention counts from it.
    Column("finished", Boolean, nullable=False, default=False),
    Column("frames", Integer, nullable=False, default=0),
    Column("duration_s", Float, nullable=False, default=0),
    Column("width", Integer, nullable=False, default=0),
    Column("height", Integer, nullable=False, default=0),
    UniqueConstraint("camera", "name"),
)

gaps = Table(
    "gaps",
    metadata,
    Column("recording", ForeignKey("recordings.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("offset_s", Float, nullable=False),
    Column("duration_s", Float),
    Column("cause", Enum(GapCause), nullable=False),
    Column("detail", Text, nullable=False, server_default=""),
)

tracklets = Table(
    "tracklets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("recording", ForeignKey("recordings.id", ondelete="CASCADE"), nullable=False),
    Column("number", Integer, nullable=False),
    Column("follows", Integer),
    Column("doubt", Float, nullable=False),
    Column("infrared", Boolean, nullable=False),
    Column("steps", LargeBinary, nullable=False),  # records.STEP.
    UniqueConstraint("recording", "number"),
    sqlite_autoincrement=True,
)

# Vectors (little-endian float16) and pictures have tables of their own, so that scans of the rest stay quick.
embeddings = Table(
    "embeddings",
    metadata,
    Column("tracklet", ForeignKey("tracklets.id", ondelete="CASCADE"), primary_key=True),
    Column("mean", LargeBinary, nullable=False),
    Column("views", LargeBinary, nullable=False),  # One for each crop, in the order of their offsets.
)

crops = Table(
    "crops",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("tracklet", ForeignKey("tracklets.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("offset_s", Float, nullable=False),
    Column("quality", Float, nullable=False),
)

pictures = Table(
    "pictures",
    metadata,
    Column("crop", ForeignKey("crops.id", ondelete="CASCADE"), primary_key=True),
    Column("jpeg", LargeBinary, nullable=False),
)

# Every id ever given, and the detection that it is pinned to. Never deleted, so that no id is used twice.
people = Table(
    "people",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("recording", ForeignKey("recordings.id", ondelete="SET NULL"), index=True),
    Column("step", LargeBinary),
    Column("leader", Integer, index=True),  # The id that this one was merged into.
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("name", Text),
    sqlite_autoincrement=True,
)

# The first detection of each tracklet that a decision is about, on one of its two sides.
decision_pins = Table(
    "decision_pins",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("decision", ForeignKey("decisions.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("side", Integer, nullable=False),
    Column("recording", ForeignKey("recordings.id", ondelete="CASCADE"), nullable=False),
    Column("step", LargeBinary, nullable=False),
)

# The rest is the linker's opinion, replaced whenever it runs.
members = Table(
    "members",
    metadata,
    Column("tracklet", ForeignKey("tracklets.id", ondelete="CASCADE"), primary_key=True),
    Column("person", Integer, index=True),
    # Set instead of `person`. Tracklets with the same number are one glimpse or, if it is negative, one still figure.
    Column("glimpse", Integer),
)

links = Table(
    "links",
    metadata,
    Column("first", ForeignKey("tracklets.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("second", ForeignKey("tracklets.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("confident", Boolean, nullable=False),
    Column("score", Float, nullable=False),
    Column("reasons", JSON, nullable=False),
    Column("decided", Boolean, nullable=False, default=False),  # By an analyst.
)
