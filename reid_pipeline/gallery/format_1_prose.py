"""Format 1 stored the causes of gaps and the sources of clocks as sentences. Turn those into their enums."""

from sqlalchemy import Connection

from reid_pipeline.core.clock_sources import ClockSource
from reid_pipeline.core.gaps import GapCause

# Spelled out, since the enums' own words may change and those of format 1 cannot.
_WHOLE_CAUSES = {
    "skipped on request: erased": GapCause.ERASED,
    "not analysed: the run stopped early": GapCause.NOT_STARTED,
    "not analysed: the run was interrupted": GapCause.INTERRUPTED,
}
_CAUSES_WITH_DETAIL = {
    "not recorded": GapCause.NOT_RECORDED,
    "skipped on request": GapCause.SKIPPED,
    "could not be decoded": GapCause.UNDECODED,
    "not analysed": GapCause.NOT_ANALYSED,
}
_SOURCES = {
    "the file's metadata": ClockSource.METADATA,
    "the file's metadata, less its length": ClockSource.METADATA_END,
    "'start' in the cameras file": ClockSource.SETTING,
    "'start' in the cameras file, and the lengths of the files before": ClockSource.SETTING_AND_LENGTHS,
    "this machine's clock": ClockSource.MACHINE,
}


def replace_prose(db: Connection) -> None:
    db.exec_driver_sql("ALTER TABLE gaps ADD COLUMN detail TEXT NOT NULL DEFAULT ''")
    db.exec_driver_sql("ALTER TABLE recordings ADD COLUMN clock_doubt TEXT")
    for key, sentence in db.exec_driver_sql("SELECT rowid, cause FROM gaps").all():
        cause, detail = _gap_cause(sentence)
        db.exec_driver_sql("UPDATE gaps SET cause = ?, detail = ? WHERE rowid = ?", (cause.name, detail, key))
    for key, start, sentence in db.exec_driver_sql("SELECT id, start, clock FROM recordings").all():
        source, doubt = _clock_source(start, sentence)
        values = source and source.name, doubt, key
        db.exec_driver_sql("UPDATE recordings SET clock = ?, clock_doubt = ? WHERE id = ?", values)


def _gap_cause(sentence: str) -> tuple[GapCause, str]:
    """The cause and its detail."""
    if sentence in _WHOLE_CAUSES:
        return _WHOLE_CAUSES[sentence], ""
    kind, _, detail = sentence.partition(": ")
    return (_CAUSES_WITH_DETAIL[kind], detail) if kind in _CAUSES_WITH_DETAIL else (GapCause.NOT_ANALYSED, sentence)


def _clock_source(start: str | None, sentence: str | None) -> tuple[ClockSource | None, str | None]:
    """Where the start came from, and why there is none."""
    if not start:
        return None, sentence
    if sentence and sentence.startswith("the file's name"):  # The recorder's maker may follow.
        lacks_zone = sentence.endswith(", in local time of an unknown zone")
        return ClockSource.NAME_WITHOUT_ZONE if lacks_zone else ClockSource.NAME, None
    return _SOURCES.get(sentence or ""), None
