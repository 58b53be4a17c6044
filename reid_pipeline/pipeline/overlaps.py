"""Which stretches of a file another recording of its camera already holds."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from reid_pipeline.core.clock_sources import ClockSource, lacks_zone
from reid_pipeline.core.gaps import GapCause
from reid_pipeline.core.observations import Stretch
from reid_pipeline.core.records import SEAM_S, Recording
from reid_pipeline.gallery.recordings import crops_with_boxes, read_gaps, read_row
from reid_pipeline.gallery.store import REPEATED, Store
from reid_pipeline.pipeline.alignment import MOST_ERROR_S, Sample, align, crop_sample, view_samples
from reid_pipeline.video.opening import Opening

CROPS_COMPARED = 16
ROUNDING_S = 1.0
"""Overlaps this short come from the whole seconds in names, at every other seam, and are not worth decoding."""


@dataclass(eq=False)
class EarlierRecording:
    """A recording of the gallery."""

    id: int
    name: str
    path: str
    start: datetime | None
    clock: ClockSource | None
    length_s: float
    digest: str | None
    source: Recording | None
    """None if its file is not among this run's."""
    planned: list[Stretch] = field(default_factory=list)
    """What this run is about to analyse of it."""


@dataclass
class Shared:
    length_s: float
    """The best estimate of the file's."""
    stretches: list[Stretch] = field(default_factory=list)
    earlier_ones: list[EarlierRecording] = field(default_factory=list)
    clock_error_s: float = 0.0
    notes: list[str] = field(default_factory=list)


def without(stretches: Iterable[Stretch], holes: Iterable[Stretch]) -> list[Stretch]:
    left = list(stretches)
    for first_s, last_s in holes:
        parts = (part for a, b in left for part in ((a, min(b, first_s)), (max(a, last_s), b)))
        left = [(a, b) for a, b in parts if a < b]
    return left


def within(stretches: Iterable[Stretch], from_s: float, until_s: float) -> list[Stretch]:
    return without(stretches, [(-math.inf, from_s), (until_s, math.inf)])


class CameraFootage:
    """One camera's recordings, indexed so that a file is compared only with those that it may repeat."""

    def __init__(self, store: Store, has_erasures: bool) -> None:
        self._store, self._has_erasures = store, has_erasures
        self._by_time: list[EarlierRecording] = []
        self._longest_s = 0.0
        self._latest: dict[int, EarlierRecording] = {}
        self._by_digest: dict[tuple[str | None, bool], list[EarlierRecording]] = defaultdict(list)
        self._gone_from: dict[tuple[Path, str], EarlierRecording] = {}

    def add(self, earlier: EarlierRecording) -> None:
        """It takes the place of any earlier one with its id."""
        self._latest[earlier.id] = earlier
        if earlier.start:
            insort(self._by_time, earlier, key=_start_s)
        self._longest_s = max(self._longest_s, earlier.length_s)
        self._by_digest[earlier.digest, bool(earlier.start)].append(earlier)
        if not earlier.source:
            self._gone_from[_place(earlier.path)] = earlier

    def shared_with(self, recording: Recording, opening: Opening, from_s: float, own_id: int | None) -> Shared:
        """Of what follows `from_s`."""
        shared = Shared(opening.length_s)
        for earlier, shift_s, needs_proof in self._candidates(recording, opening) if opening.length_s else ():
            if earlier.id == own_id or self._latest[earlier.id] is not earlier:
                continue
            if earlier in shared.earlier_ones or earlier.length_s - shift_s <= from_s:
                continue
            if own_id is None and _is_copy(recording, opening, earlier):
                return Shared(shared.length_s, [(0, shared.length_s)], [earlier])
            window = max(from_s + shift_s - MOST_ERROR_S, 0), opening.length_s + shift_s + MOST_ERROR_S
            samples, held = self._contents(earlier, window, is_new=own_id is None)
            # Another video in its place inherits its clock, which then proves nothing.
            is_replaced = earlier.path == recording.path_text and earlier.digest not in (None, *opening.digests)
            if is_replaced and not samples and not self._has_erasures:
                continue
            # Stored crops are upright, while another file of the camera lies as this one does.
            turned = recording if earlier.source else replace(recording, rotate=self._store.turn(earlier.id))
            alignment = align(turned, samples, shift_s) if held else None
            if alignment and (alignment.is_proven or not needs_proof):
                if recording.start and earlier.start and not shared.earlier_ones and _on_one_clock(recording, earlier):
                    shared.clock_error_s = round(_start_s(earlier) + alignment.shift_s - recording.start.timestamp(), 3)
                shared.length_s = max(shared.length_s, alignment.read_until_s)
                shared.stretches += [(a - alignment.shift_s, b - alignment.shift_s) for a, b in held]
                shared.earlier_ones.append(earlier)
            elif held and not needs_proof and earlier.digest not in opening.digests:
                shared.notes.append(f"by its clock it overlaps {earlier.name}, but it shows other moments: both count")
        return shared

    def _candidates(self, recording: Recording, opening: Opening) -> Iterator[tuple[EarlierRecording, float, bool]]:
        """Each with the offset in it at which the file should begin, and whether only pictures can vouch for that."""
        for digest in opening.digests:
            for has_clock in (False,) if recording.start else (False, True):
                yield from ((earlier, 0.0, False) for earlier in self._by_digest.get((digest, has_clock), ()))
        if recording.start:
            start_s = recording.start.timestamp()
            first = bisect_left(self._by_time, start_s - self._longest_s, key=_start_s)
            for earlier in self._by_time[first : bisect_left(self._by_time, start_s + opening.length_s, key=_start_s)]:
                shift_s = start_s - _start_s(earlier)
                overlap_s = min(earlier.length_s - shift_s, opening.length_s + shift_s)
                if not _on_one_clock(recording, earlier):
                    continue
                if (overlap_s > SEAM_S or not shift_s) and earlier.digest in opening.digests:
                    yield earlier, 0.0, False
                elif overlap_s > ROUNDING_S:  # Up to SEAM_S the files adjoin, unless their pictures show otherwise.
                    yield earlier, shift_s, overlap_s <= SEAM_S
        # It may be the file that was here, encoded again.
        former = self._gone_from.get(_place(recording.path_text))
        if former and not (former.start and recording.start) and abs(former.length_s - opening.length_s) <= SEAM_S:
            yield former, 0.0, True

    def _contents(self, earlier: EarlierRecording, window: Stretch, is_new: bool) -> tuple[list[Sample], list[Stretch]]:
        """What it shows in this window, and the stretches of that which are accounted for there."""
        store = self._store
        row = read_row(store, earlier.id)
        # What was erased counts as held, or a second file would bring it back.
        holes = [(gap.offset_s, gap.end_s) for gap in read_gaps(store, earlier.id) if gap.cause is not GapCause.ERASED]
        # What it repeats is held by a third recording, unless that is the very one which is compared with it.
        if not (is_new and earlier.source):
            holes += store.fact(f"{REPEATED} {earlier.id}", [])
        held = without([(0, row.duration_s)], holes)
        if not earlier.source:
            size = [row.width, row.height] * 2
            crops = crops_with_boxes(store, earlier.id, window, CROPS_COMPARED) if row.width else []
            return [crop_sample(crop.offset_s, crop.pixels(), box / size) for crop, box in crops], within(held, *window)
        samples, coverage = view_samples(earlier.source, *window)
        # A header may promise more than can be read.
        unread = [(gap.offset_s, gap.end_s) for gap in coverage.gaps]
        return samples, within(held + without(within(earlier.planned, 0, coverage.duration_s), unread), *window)


def _is_copy(recording: Recording, opening: Opening, earlier: EarlierRecording) -> bool:
    if not (source := earlier.source) or not opening.digest or earlier.digest != opening.digest:
        return False
    return all(getattr(source, name) == getattr(recording, name) for name in ("size", "fingerprint", "reading"))


def _on_one_clock(recording: Recording, earlier: EarlierRecording) -> bool:
    return lacks_zone(recording.clock) == lacks_zone(earlier.clock)


def _start_s(earlier: EarlierRecording) -> float:
    assert earlier.start
    return earlier.start.timestamp()


def _place(path: str) -> tuple[Path, str]:
    return Path(path).parent, Path(path).stem
