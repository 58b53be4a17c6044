import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from reid_pipeline.core.clock_sources import ClockSource
from reid_pipeline.core.gaps import GapCause
from reid_pipeline.gallery.database import DATABASE
from reid_pipeline.gallery.observations import read_recordings
from reid_pipeline.gallery.recordings import read_gaps
from reid_pipeline.gallery.store import open_store

START = "2026-03-14T09:00:00+00:00"
BROKEN_FILE = 3


def write_format_1(folder, change, *values):
    with closing(sqlite3.connect(folder / DATABASE)) as database, database:
        database.executescript((Path(__file__).parent / "format-1.sql").read_text("utf-8"))
        database.execute(change, values)


@pytest.mark.parametrize(
    ("sentence", "cause"),
    [
        ("not recorded", GapCause.NOT_RECORDED),
        ("not recorded: the camera sent no frames", GapCause.NOT_RECORDED),
        ("skipped on request", GapCause.SKIPPED),
        ("skipped on request: erased", GapCause.ERASED),
        ("could not be decoded: 'a: b'.jpg: not a picture", GapCause.UNDECODED),
        ("not analysed: the run stopped early", GapCause.NOT_STARTED),
        ("not analysed: the run was interrupted", GapCause.INTERRUPTED),
        ("not analysed: its worker was lost 3 times", GapCause.NOT_ANALYSED),
    ],
)
def test_a_gap_gets_its_cause_and_reads_as_before(tmp_path, sentence, cause):
    write_format_1(tmp_path, "UPDATE gaps SET cause = ?", sentence)
    with open_store(tmp_path) as store:
        assert [(gap.cause, gap.text) for gap in read_gaps(store, BROKEN_FILE)] == [(cause, sentence)]


@pytest.mark.parametrize(
    ("start", "sentence", "source"),
    [
        (START, "the file's name", ClockSource.NAME),
        (START, "the file's name (Dahua)", ClockSource.NAME),
        (START, "the file's name (Dahua), in local time of an unknown zone", ClockSource.NAME_WITHOUT_ZONE),
        (START, "the file's metadata", ClockSource.METADATA),
        (START, "the file's metadata, less its length", ClockSource.METADATA_END),
        (START, "'start' in the cameras file", ClockSource.SETTING),
        (START, "'start' in the cameras file, and the lengths of the files before", ClockSource.SETTING_AND_LENGTHS),
        (START, "this machine's clock", ClockSource.MACHINE),
        (None, "the file's metadata has no usable time", None),
        (None, None, None),
    ],
)
def test_a_clock_gets_its_source_or_keeps_its_doubt(tmp_path, start, sentence, source):
    write_format_1(tmp_path, "UPDATE recordings SET start = ?, clock = ? WHERE id = 1", start, sentence)
    with open_store(tmp_path) as store:
        [recording] = read_recordings(store, {1})
    assert recording.clock is source and recording.clock_doubt == (None if start else sentence)
