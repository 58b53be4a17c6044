"""Which tracklets' times can be compared.

A reel is footage on one clock: all of a camera's recordings whose start is known, or one recording whose start is not.
"""

from dataclasses import dataclass

import numpy as np

from reid_pipeline.gallery.observations import Observations
from reid_pipeline.pairs import distinct, grouped, keys_of, overlapping, starting_between
from reid_pipeline.records import Floats, Ints

MOST_SEAM_OVERLAP_S = 2.0
"""Recorders' names give whole seconds, so adjoining files can seem to overlap. Such files are laid end to end."""


@dataclass(frozen=True)
class Reel:
    camera: str
    name: str | None
    """The recording's name, or None if the reel is on the site's clock."""
    rows: Ints
    span_s: tuple[float, float]


class Reels:
    def __init__(self, seen: Observations) -> None:
        names = [(each.camera, None if each.start else each.name) for each in seen.recordings]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        reel_of_recording = np.array([numbers[name] for name in names])
        origins = _origins_s(seen)
        ends = origins + [recording.duration_s for recording in seen.recordings]
        self.of: Ints = reel_of_recording[seen.recording]
        self.origin_s: Floats = origins[seen.recording]
        """What to add to a tracklet's offsets to get its reel's time."""
        self.start_s, self.end_s = self.origin_s + seen.start_s, self.origin_s + seen.end_s
        rows = grouped(self.of)
        self.all = [
            Reel(*name, rows.get(number, np.zeros(0, int)), (origins[parts].min(), ends[parts].max()))
            for (name, number), parts in zip(numbers.items(), grouped(reel_of_recording).values(), strict=True)
        ]
        # Reels one after another, so that one sorted search serves them all.
        self._shift_s = self.of * (self.end_s.max() + 1e4)

    def seen_together(self) -> Ints:
        """Keys of the pairs that one camera saw at once."""
        spans = (self.start_s + self._shift_s, self.end_s + self._shift_s)
        first, second = overlapping(spans, spans)
        return distinct(keys_of(first, second)[first < second])

    def soon_after(self, within_s: float) -> tuple[Ints, Ints]:
        ends = self.end_s + self._shift_s
        return starting_between(self.start_s + self._shift_s, ends + 1e-3, ends + within_s)


def _origins_s(seen: Observations) -> Floats:
    known = sorted((each.start.timestamp(), index) for index, each in enumerate(seen.recordings) if each.start)
    origins = np.zeros(len(seen.recordings))
    last_end_s: dict[str, float] = {}
    for stamp, index in known:
        recording, origin_s = seen.recordings[index], stamp - known[0][0]
        if 0 < last_end_s.get(recording.camera, 0) - origin_s <= MOST_SEAM_OVERLAP_S:
            origin_s = last_end_s[recording.camera]
        origins[index], last_end_s[recording.camera] = origin_s, origin_s + recording.duration_s
    return origins
