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
from reid_pipeline.gallery.kinds import DecisionKind, MemberKind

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

# The rest is people. gallery.people explains how these tables work together.
sightings = Table(
    "sightings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("label", Text, unique=True),  # The id that users see. Null once the sighting is erased.
    Column("first_kind", Enum(MemberKind), nullable=False),  # What it was taken for when it got its label.
    Column("anchor", Integer),  # The tracklet that it stays with, should the linker part it.
    Column("proposed", Integer, index=True),  # The linker's person. Null if a link adds it to a held person.
    Column("person", Integer, index=True),  # After decisions.
    sqlite_autoincrement=True,
)

# How many labels have begun with "12." or "glimpse ", so that none is given twice.
label_counts = Table(
    "label_counts",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("count", Integer, nullable=False),
)

members = Table(
    "members",
    metadata,
    Column("tracklet", ForeignKey("tracklets.id", ondelete="CASCADE"), primary_key=True),
    Column("sighting", ForeignKey("sightings.id"), nullable=False, index=True),
    Column("kind", Enum(MemberKind), nullable=False),
    Column("person", Integer, index=True),  # Its sighting's, if the kind is PERSON.
    Column("figure", Integer),  # Shared by the tracklets of one glimpse or still.
)

links = Table(
    "links",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("first", ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("second", ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("confident", Boolean, nullable=False),
    Column("score", Float, nullable=False),
    Column("reasons", JSON, nullable=False),
    Column("after_decision", Integer),  # Where it adds a sighting to a held person: the latest decision by then.
)

# Every id ever given. Never deleted, so that no id is used twice.
people = Table(
    "people",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("home", ForeignKey("sightings.id", ondelete="SET NULL"), index=True),  # The sighting that it stays with.
    Column("parted_by", Integer),  # The decision that made this person. Null for an id that the linker gave.
    Column("leader", Integer, index=True),  # The id that this one was merged into.
    Column("names", JSON(none_as_null=True), index=True),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Text, nullable=False),
    Column("kind", Enum(DecisionKind), nullable=False),
    Column("person", Integer),  # The id that the person had then.
    Column("name", Text),
    Column("replaces", JSON(none_as_null=True)),  # The decisions whose names this one replaces.
    Column("parted", Integer),  # This and the next: a sighting of each of the two people whom it keeps apart now.
    Column("parted_from", Integer),
    sqlite_autoincrement=True,
)

# A name has its person's sightings on side 0. Other decisions have one sighting there, and on side 1 those that it was
# compared with.
decision_sightings = Table(
    "decision_sightings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("decision", ForeignKey("decisions.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("side", Integer, nullable=False),
    Column("sighting", ForeignKey("sightings.id"), nullable=False, index=True),
)

# Sightings that taking a decision back would have put into one person, although one view showed them at once.
seen_together = Table(
    "seen_together",
    metadata,
    Column("first", ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
    Column("second", ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True, index=True),
)
