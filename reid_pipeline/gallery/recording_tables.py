"""The tables that remember a recording's past: its hashes, and what was erased from it or replaced in it.

What was erased is remembered as places and times, with nothing of how anyone looked.
"""

from sqlalchemy import Column, Float, ForeignKey, Integer, LargeBinary, Table, Text, UniqueConstraint

from reid_pipeline.gallery.schema import metadata

READ_WITH = "read with"
"""A recording fact: those of its camera's settings that its stored boxes and offsets depend on."""

source_hashes = Table(
    "source_hashes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("recording", ForeignKey("recordings.id", ondelete="CASCADE"), nullable=False),
    Column("sha256", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("pictures", Integer, nullable=False),
    UniqueConstraint("recording", "sha256"),
)

# One row for each stay of an erased person, in the pixels and offsets of the recording's tracklets.
erased_paths = Table(
    "erased_paths",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("recording", ForeignKey("recordings.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("steps", LargeBinary, nullable=False),  # records.STEP.
)

# Where someone was seen before a new analysis, or the erasure of a stay's beginning, left no tracklet there.
lost_places = Table(
    "lost_places",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("recording", ForeignKey("recordings.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("tracklet", Integer, nullable=False),
    Column("successor", Integer),  # While this tracklet has a person, the place is that person's.
    Column("person", Integer),  # Otherwise it is this one's.
    Column("steps", LargeBinary, nullable=False),  # records.STEP.
    # Set if the whole tracklet is missing. Its sighting waits for it, with id, person and decisions.
    Column("sighting", ForeignKey("sightings.id"), index=True),
)

erased_times = Table(
    "erased_times",
    metadata,
    Column("recording", ForeignKey("recordings.id", ondelete="CASCADE"), primary_key=True),
    # Everything before this offset was erased. For an unfinished recording it can be infinite, until its end is known.
    Column("until_s", Float, nullable=False, default=0),
    # Before this offset someone may have been erased under format 1, which did not note where they were.
    Column("unplaced_until_s", Float, nullable=False, default=0),
)

# A file that has grown keeps the times at which its earlier parts were stored, so that growing never delays expiry.
earlier_parts = Table(
    "earlier_parts",
    metadata,
    Column("recording", ForeignKey("recordings.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("until_s", Float, nullable=False),
    Column("stored_at", Float, nullable=False, index=True),
)

# Exports know tracklets by id, so an erasure has to find the ids that they had before.
replaced_tracklets = Table(
    "replaced_tracklets",
    metadata,
    Column("tracklet", Integer, nullable=False, index=True),
    Column("successor", Integer, index=True),
    Column("recording", ForeignKey("recordings.id", ondelete="CASCADE"), index=True),
    Column("start_s", Float),
)
