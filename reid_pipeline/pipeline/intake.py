"""Enter a run's files in its gallery, so that each moment of a camera is analysed once and nothing stored is lost.

What is stored stays. A file is analysed only where no recording holds its moments yet, which can leave several parts.
"""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from reid_pipeline.core.gaps import Gap, GapCause
from reid_pipeline.core.observations import Stretch
from reid_pipeline.core.records import Coverage, Recording
from reid_pipeline.core.times import later
from reid_pipeline.gallery.erased_places import has_erased_paths, has_erasures, show_erased_gap
from reid_pipeline.gallery.recordings import (
    CLOCK_ERROR,
    KEPT_UNTIL,
    OPENING,
    RecordingRow,
    drop_unreachable,
    finish_part,
    first_number,
    free_name,
    gaps_within,
    has_tracklets,
    read_gaps,
    read_rows,
    rename_rows,
    set_read_with,
    start_text,
    stored_until_s,
    tracklets_from,
    update_row,
)
from reid_pipeline.gallery.retention import keep_time_of_storing
from reid_pipeline.gallery.screening import store_screened
from reid_pipeline.gallery.source_hashes import add_source_hash
from reid_pipeline.gallery.store import REPEATED, Store
from reid_pipeline.pipeline.known_files import changed_files, on_stored_clocks, unchanged_files
from reid_pipeline.pipeline.observe import Observed
from reid_pipeline.pipeline.overlaps import CameraFootage, EarlierRecording, Shared, within, without
from reid_pipeline.pipeline.reanalysis import Reanalysis
from reid_pipeline.video.opening import Opening, read_opening
from reid_pipeline.video.sampling import LEAST_GAP_S

log = logging.getLogger(__name__)

SHORTEST_PART_S = 0.2
"""Containers disagree by a frame or two about a video's length."""
COPIES = "copies"
"""The fact that lists the files which added nothing, so that they need not be compared again."""


@dataclass(frozen=True)
class _Part:
    recording: int
    stretch: Stretch
    """What it accounts for, including what --from and --until leave out."""


class Intake:
    def __init__(self, store: Store, found: Sequence[Recording]) -> None:
        self._store = store
        self.unfinished: dict[Recording, _Part] = {}
        """What is still to be observed, each limited to its part."""
        self._parts_left = Counter[int]()
        self._copies: dict[str, Any] = {}
        self._again: dict[int, Reanalysis] = {}
        erasures = has_erasures(store)
        self._footage: dict[str, CameraFootage] = defaultdict(lambda: CameraFootage(store, erasures))
        self._enter(found)
        if self._copies:
            log.info("Left out %d of the files: other recordings hold all their moments.", len(self._copies))
        if held := len(found) - len(self._copies) - len(self._parts_left):
            log.info("%s already holds %d of the %d recordings.", store.folder, held, len(found))

    def keep(self, news: Observed) -> None:
        store, part = self._store, self.unfinished[news.recording]
        first = first_number(part.stretch[0])
        tracklets = [
            replace(each, number=first + each.number, follows=None if each.follows is None else first + each.follows)
            for each in news.tracklets
        ]
        if again := self._again.get(part.recording):
            again.hold(tracklets)
            if news.coverage:
                again.endings.append((part.stretch, replace(news, tracklets=[])))
                self._conclude_if_ended(part.recording)
        else:
            if store_screened(store, part.recording, tracklets):
                store.set_turn(part.recording, news.rotate)
            if news.coverage:
                self._finish(part, news)
        store.commit()
        if news.last and not news.interrupted:
            del self.unfinished[news.recording]

    def close(self) -> None:
        for again in self._again.values():
            again.discard()

    def _finish(self, part: _Part, news: Observed) -> None:
        store, key, coverage = self._store, part.recording, news.coverage
        assert coverage is not None
        if part.stretch[0] and coverage.frames and not coverage.width and not news.interrupted:
            coverage = _without_empty_end(coverage, part.stretch[0])
        # A file that could not be opened at all is tried again by the next run.
        self._parts_left[key] -= bool(coverage.frames) and not news.interrupted
        finish_part(store, key, part.stretch, coverage, not self._parts_left[key])
        show_erased_gap(store, key)
        if coverage.frames:
            store.set_turn(key, news.rotate)
        if news.source_hash:
            add_source_hash(store, key, news.source_hash)

    def _conclude_if_ended(self, key: int) -> None:
        if len(self._again[key].endings) < self._parts_left[key]:
            return
        again = self._again.pop(key)
        if again.take_over():
            for stretch, news in again.endings:
                self._finish(_Part(key, stretch), news)
        again.discard()
        show_erased_gap(self._store, key)

    def _enter(self, found: Sequence[Recording]) -> None:
        store = self._store
        drop_unreachable(store, {each.camera for each in found})
        rows, digests = read_rows(store), store.recording_facts(OPENING)
        found = on_stored_clocks(store, rows, found)
        row_of = unchanged_files(store, rows, found)
        self._recall_copies(found, rows, {row.id for row in row_of.values()})
        found = [each for each in found if _copy_key(each) not in self._copies]
        openings = {each: read_opening(each) for each in found if each not in row_of}
        claimed = {row.id for row in row_of.values()}
        row_of |= changed_files((row for row in rows if row.id not in claimed), digests, openings)
        file_of = {row.id: recording for recording, row in row_of.items()}
        rename_rows(store, rows, {key: (each.camera, each.name) for key, each in file_of.items()})
        positions = {each: number for number, each in enumerate(found, 1 + (rows[-1].position if rows else 0))}
        clock_errors_s = store.recording_facts(CLOCK_ERROR)

        due = [each for each in found if each not in row_of]
        for row in rows:
            start, clock, camera = row.start, row.clock, row.camera
            if recording := file_of.get(row.id):
                if _is_due(store, row, recording):
                    due.append(recording)
                if recording not in openings and (_is_due(store, row, recording) or row.id not in digests):
                    openings[recording] = read_opening(recording)
                if recording in openings:
                    digests[row.id] = openings[recording].digest
                    store.set_recording_fact(OPENING, row.id, digests[row.id])
                start, clock = start_text(recording.start, clock_errors_s.get(row.id, 0)), recording.clock
                file = {"path": recording.path_text, "size": recording.size, "fingerprint": recording.fingerprint}
                update_row(
                    store,
                    row.id,
                    **file,
                    start=start,
                    clock=clock,
                    clock_doubt=recording.clock_doubt,
                    position=positions[recording],
                )
                if _is_due(store, row, recording) and not self._rewind(row, recording):
                    continue
                camera = recording.camera
            moment = datetime.fromisoformat(start) if start else None
            earlier = EarlierRecording(
                row.id, row.name, row.path, moment, clock, row.duration_s, digests.get(row.id), recording
            )
            self._footage[camera].add(earlier)

        # The earliest first, and of those the longest, which cuts the fewest sightings in two.
        due.sort(key=lambda each: (each.start.timestamp() if each.start else math.inf, -round(openings[each].length_s)))
        # But a recording that has tracklets or erased places keeps its moments, even from a copy of its file.
        due.sort(key=lambda each: each not in row_of or row_of[each].id not in self._again)
        for recording in due:
            self._plan(recording, openings[recording], row_of.get(recording), positions[recording])
        for key, again in list(self._again.items()):
            again.postpone()
            self._conclude_if_ended(key)
        store.set_fact(COPIES, self._copies)

    def _recall_copies(self, found: Sequence[Recording], rows: Sequence[RecordingRow], present: set[int]) -> None:
        """A copy is looked at again once what it repeats has changed, since it may be all that is left of that."""
        known, finished = self._store.fact(COPIES, {}), {row.id for row in rows if row.finished}
        for key in known.keys() & map(_copy_key, found):
            if all(earlier in finished and (earlier in present) == had_file for earlier, had_file in known[key]):
                self._copies[key] = known[key]

    def _rewind(self, row: RecordingRow, recording: Recording) -> float:
        """Prepare the row for analysis, and give the offset up to which what it has stays."""
        store, gaps = self._store, read_gaps(self._store, row.id)
        if not (alike := _reads_alike(store, row, recording)):
            kept_s = 0.0
        else:
            kept_s = row.duration_s if row.finished else store.fact(f"{KEPT_UNTIL} {row.id}", 0.0)
        is_stored = stored_until_s(store, row) > kept_s
        if tracklets_from(store, row.id, kept_s) or (is_stored and (not alike or has_erased_paths(store, row.id))):
            self._again[row.id] = Reanalysis(store, row, recording, kept_s)
        keep_time_of_storing(store, row)
        store.set_gaps(row.id, gaps_within(gaps, 0, kept_s))
        store.set_recording_fact(KEPT_UNTIL, row.id, kept_s)
        store.set_recording_fact(REPEATED, row.id, within(store.fact(f"{REPEATED} {row.id}", []), 0, kept_s))
        blank = {} if kept_s else {"frames": 0, "width": 0, "height": 0, "notes": []}
        update_row(store, row.id, reading=recording.reading, finished=False, duration_s=kept_s, **blank)
        return kept_s

    def _plan(self, recording: Recording, opening: Opening, row: RecordingRow | None, position: int) -> None:
        store = self._store
        kept_s = store.fact(f"{KEPT_UNTIL} {row.id}", 0.0) if row else 0.0
        shared = self._footage[recording.camera].shared_with(recording, opening, kept_s, row.id if row else None)
        held_elsewhere = self._again[row.id].repeated if row and row.id in self._again else []
        shared.stretches += held_elsewhere
        parts = _parts(recording, kept_s, shared)
        if not parts and not row:
            self._copies[_copy_key(recording)] = [[each.id, bool(each.source)] for each in shared.earlier_ones]
            return
        if row:
            key = row.id
        else:
            name = free_name(store, recording.camera, recording.name)
            key = store.add_recording(replace(recording, name=name), position)
            store.set_recording_fact(OPENING, key, opening.digest)
        set_read_with(store, key, recording)
        if not kept_s and not held_elsewhere and (row or shared.clock_error_s):
            store.set_recording_fact(CLOCK_ERROR, key, shared.clock_error_s)
            update_row(store, key, start=start_text(recording.start, shared.clock_error_s))
        start = recording.start and later(recording.start, store.fact(f"{CLOCK_ERROR} {key}", 0))
        earlier = EarlierRecording(
            key, recording.name, recording.path_text, start, recording.clock, shared.length_s, opening.digest, recording
        )
        earlier.planned = within(parts, recording.from_s, recording.until_s)
        self._footage[recording.camera].add(earlier)

        if repeated := without([(kept_s, shared.length_s)], parts):
            store.set_recording_fact(REPEATED, key, store.fact(f"{REPEATED} {key}", []) + repeated)
            update_row(store, key, duration_s=repeated[-1][1])
        # Until a part is finished a gap covers it, so that even a crash loses nothing in silence.
        waiting = [gap for part in parts for gap in gaps_within([Gap(0.0, None, GapCause.NOT_STARTED)], *part)]
        store.set_gaps(key, (read_gaps(store, key) if kept_s else []) + waiting)
        if not parts:
            update_row(store, key, finished=True)
        show_erased_gap(store, key)
        # Stored boxes bind the rest to their turn. Where nobody was seen, no turn could be found yet.
        is_bound = kept_s and (store.turn(key) or has_tracklets(store, key) or has_erased_paths(store, key))
        for from_s, until_s in parts:
            part = replace(
                recording,
                from_s=max(from_s, recording.from_s),
                until_s=min(until_s, recording.until_s),
                rotate=store.turn(key) if is_bound else recording.rotate,
                notes=(*recording.notes, *shared.notes),
            )
            self.unfinished[part] = _Part(key, (from_s, until_s))
            self._parts_left[key] += 1


def _without_empty_end(coverage: Coverage, from_s: float) -> Coverage:
    """A file that changed but did not grow has no frame after its former end, and that is no loss."""
    if coverage.duration_s >= from_s + LEAST_GAP_S:
        return coverage
    return replace(coverage, gaps=[gap for gap in coverage.gaps if from_s + LEAST_GAP_S <= gap.end_s < math.inf])


def _is_due(store: Store, row: RecordingRow, recording: Recording) -> bool:
    changed = (row.size, row.fingerprint) != (recording.size, recording.fingerprint)
    return changed or not row.finished or not _reads_alike(store, row, recording)


def _reads_alike(store: Store, row: RecordingRow, recording: Recording) -> bool:
    """A `rotate` that only confirms the turn with which it was analysed is no change."""
    if row.reading == recording.reading:
        return True
    before, now = (re.sub(r"rotate \d+", "", each.reading).split() for each in (row, recording))
    return before == now and recording.rotate == store.turn(row.id)


def _parts(recording: Recording, kept_s: float, shared: Shared) -> list[Stretch]:
    """The stretches to analyse. The last is open, unless the file's end is held elsewhere."""
    if not shared.stretches:
        return [(kept_s, math.inf)]
    end_s = min(shared.length_s, recording.until_s)
    parts = without([(kept_s, math.inf)], shared.stretches)
    return [(a, b) for a, b in parts if min(b, end_s) - max(a, recording.from_s) >= SHORTEST_PART_S]


def _copy_key(recording: Recording) -> str:
    fields = ("camera", "path_text", "size", "fingerprint", "start", "reading")
    return repr([str(getattr(recording, name)) for name in fields])
