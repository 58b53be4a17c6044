"""Which tracklets' times can be compared.

A timeline is footage on one clock: all of a camera's recordings whose start is known, or a recording whose start is
not, with those that are seen to carry on from it.
"""

from dataclasses import dataclass

import numpy as np

from reid_pipeline.core.clock_sources import lacks_zone
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import grouped, starting_between
from reid_pipeline.core.records import SEAM_S, Floats, Ints
from reid_pipeline.linking.consecutive_files import carried_on


@dataclass(frozen=True)
class Timeline:
    camera: str
    name: str | None
    """The first recording's name, or None if the timeline is on the site's clock."""
    rows: Ints
    span_s: tuple[float, float]


class Timelines:
    def __init__(self, seen: Observations) -> None:
        names, origins = _lay_out(seen)
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        timeline_of_recording = np.array([numbers[name] for name in names])
        ends = origins + [recording.duration_s for recording in seen.recordings]
        self.of: Ints = timeline_of_recording[seen.recording]
        self.origin_s: Floats = origins[seen.recording]
        """What to add to a tracklet's offsets to get its timeline's time."""
        self.start_s, self.end_s = self.origin_s + seen.start_s, self.origin_s + seen.end_s
        rows = grouped(self.of)
        self.all = [
            Timeline(*name, rows.get(number, np.zeros(0, int)), (origins[parts].min(), ends[parts].max()))
            for (name, number), parts in zip(numbers.items(), grouped(timeline_of_recording).values(), strict=True)
        ]
        # Timelines one after another, so that one sorted search serves them all.
        self._shift_s = self.of * (self.end_s.max() + 1e4)

    def soon_after(self, within_s: Floats) -> tuple[Ints, Ints]:
        ends = self.end_s + self._shift_s
        return starting_between(self.start_s + self._shift_s, ends + 1e-3, ends + within_s)


def _lay_out(seen: Observations) -> tuple[list[tuple[str, str | None]], Floats]:
    """For each recording, its timeline's camera and name, and where on that timeline it starts."""
    recordings = seen.recordings
    names: list[tuple[str, str | None]] = [(each.camera, each.name) for each in recordings]
    origins = np.zeros(len(recordings))
    for index in sorted(carried_on(seen)):
        names[index], origins[index] = names[index - 1], origins[index - 1] + recordings[index - 1].duration_s
    known = sorted((each.start.timestamp(), index) for index, each in enumerate(recordings) if each.start)
    # Local times of an unknown zone can be compared with each other, but not with true times.
    mixed = len({lacks_zone(recordings[index].clock) for _, index in known}) > 1
    first_local: dict[str, tuple[str, float]] = {}
    last_end_s: dict[tuple[str, str | None], float] = {}
    for stamp, index in known:
        recording = recordings[index]
        name, zero = None, known[0][0]
        if mixed and lacks_zone(recording.clock):
            name, zero = first_local.setdefault(recording.camera, (recording.name, stamp))
        names[index] = timeline = recording.camera, name
        origin_s = stamp - zero
        if 0 < last_end_s.get(timeline, 0) - origin_s <= SEAM_S:  # Files that seem to overlap are laid end to end.
            origin_s = last_end_s[timeline]
        origins[index], last_end_s[timeline] = origin_s, origin_s + recording.duration_s
    return names, origins
