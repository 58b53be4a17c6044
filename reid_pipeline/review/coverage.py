"""A run's recordings and gaps, without the cost of reading its people."""

from collections import defaultdict
from dataclasses import replace

from sqlalchemy import select

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.observations import read_recordings
from reid_pipeline.gallery.results import Results, Unseen, _add_gaps_between, _span, _zone, read_results
from reid_pipeline.gallery.store import Store
from reid_pipeline.records import Gap


def read_coverage(store: Store) -> Results:
    nobody, recordings = read_results(store, []), read_recordings(store)
    gaps_of = defaultdict(list)
    for row in store.db.execute(select(schema.gaps).order_by(schema.gaps.c.offset_s)):
        gaps_of[row.recording].append(Gap(row.offset_s, row.duration_s, row.cause))
    _add_gaps_between(recordings, gaps_of)
    zone = _zone(nobody.settings)
    gaps = [
        Unseen(*_span(recording, gap.offset_s, gap.duration_s, zone), gap.cause)
        for recording in recordings
        for gap in gaps_of[recording.id]
    ]
    return replace(nobody, recordings=recordings, gaps=gaps)
