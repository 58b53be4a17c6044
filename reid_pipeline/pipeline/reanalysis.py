"""Analyse a recording again, and leave what the gallery has of it untouched until all of the new is there."""

import logging
from dataclasses import replace
from functools import partial

from reid_pipeline.core.gaps import Gap
from reid_pipeline.core.observations import Stretch
from reid_pipeline.core.records import Recording, Tracklet
from reid_pipeline.gallery.erased_places import reframe_erased_places
from reid_pipeline.gallery.recordings import (
    RecordingRow,
    read_progress,
    settings_of,
    settings_read_with,
    stored_until_s,
    write_progress,
)
from reid_pipeline.gallery.replacing import replace_tracklets
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklet_steps import set_steps, steps_in
from reid_pipeline.pipeline.observed import Observed
from reid_pipeline.pipeline.spool import Spool
from reid_pipeline.video.reframing import Reading, reframed, time_scale

log = logging.getLogger(__name__)


class Reanalysis:
    """Make it before the recording's row is prepared for the new analysis, and call `postpone` after that."""

    def __init__(self, store: Store, row: RecordingRow, recording: Recording, from_s: float) -> None:
        self._store, self._key, self._recording, self._from_s = store, row.id, recording, from_s
        self._earlier = self._planned = read_progress(store, row.id)
        self._old_turn = store.turn(row.id)
        self._former = replace(recording, **settings_read_with(store, row.id))
        self._scale = 1.0
        if (self._former.fps, self._former.speed) != (recording.fps, recording.speed):
            old, new = Reading.of(self._former), Reading.of(recording)
            self._scale = time_scale(old, new) if old and new else 1.0
        self._stored_until_s = stored_until_s(store, row) * self._scale
        self._spool = Spool[Tracklet](store.folder)
        self.endings: list[tuple[Stretch, Observed]] = []
        """The last news of each part that has ended."""

    @property
    def repeated(self) -> list[Stretch]:
        """Other recordings go on holding these, since decisions and erased places belong to those."""
        return [(a * self._scale, b * self._scale) for a, b in self._earlier.repeated]

    def postpone(self) -> None:
        self._planned = read_progress(self._store, self._key)
        write_progress(self._store, self._key, self._earlier.to_be_read_on())

    def hold(self, tracklets: list[Tracklet]) -> None:
        for tracklet in tracklets:
            self._spool.add(tracklet)

    def discard(self) -> None:
        self._spool.discard()

    def take_over(self) -> bool:
        """Once every part has ended. The old stays if the new fell short of it. The caller finishes the parts."""
        store, key = self._store, self._key
        for part, news in self.endings:
            assert news.coverage is not None
            if news.interrupted and news.offset_s < min(self._stored_until_s, part[1]):
                return False
            if not news.coverage.frames:
                self._note_failure(news.coverage.gaps)
                return False
        self._reframe(self.endings[-1][1].rotate if self.endings else self._old_turn)
        write_progress(store, key, self._planned)
        replace_tracklets(store, key, self._from_s, self._spool.drain())
        return True

    def _reframe(self, turn: int) -> None:
        """Bring what is stored into the new analysis's pixels and offsets, so that the two can be compared."""
        if settings_of(self._former) == settings_of(self._recording) and turn == self._old_turn:
            return
        if (old := Reading.of(self._former)) and (new := Reading.of(self._recording)):
            reframe = partial(reframed, old=old, old_turn=self._old_turn, new=new, new_turn=turn)
            reframe_erased_places(self._store, self._key, reframe, time_scale(old, new))
            for key, steps in steps_in(self._store, self._key).items():
                set_steps(self._store, key, reframe(steps))

    def _note_failure(self, causes: list[Gap]) -> None:
        """As a gap at the end, which the next attempt replaces."""
        progress = read_progress(self._store, self._key)
        end_s = progress.columns["duration_s"]
        kept = [gap for gap in progress.gaps if gap.offset_s < end_s]
        failure = [replace(gap, offset_s=end_s, duration_s=None) for gap in causes[:1]]
        write_progress(self._store, self._key, replace(progress, gaps=kept + failure))
        log.warning("%s could not be analysed again, so it keeps its earlier tracklets.", self._recording.name)
