"""Where each stretch of footage lies along a drawn timeline."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from reid_pipeline.core.gaps import GapKind
from reid_pipeline.gallery.results import Results, Span, timestamp

_STYLES = {GapKind.NOT_RECORDED: "unrecorded", GapKind.SKIPPED: "skipped"}


@dataclass(frozen=True)
class Bar:
    left: float
    width: float
    """In percent."""


class TimeAxis:
    """One axis of clock time if every clock is known. Otherwise each camera's recordings lie end to end."""

    def __init__(self, results: Results) -> None:
        lengths = {(recording.camera, recording.name): recording.duration_s for recording in results.recordings}
        self.gaps: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
        """By camera, then by the style in which they are drawn."""
        for gap in results.gaps:
            key = gap.camera, gap.recording
            lengths[key] = max(lengths[key], gap.offset_s + (gap.duration_s or 0))
            self.gaps[gap.camera][_STYLES.get(gap.kind, "gap")].append(gap)
        starts = [start for recording in results.recordings if (start := results.start_of(recording))]
        comparable = len(starts) == len(results.recordings) and len({not start.tzinfo for start in starts}) == 1
        self.start: datetime | None = min(starts, key=timestamp) if comparable else None
        self.origin_s: dict[tuple[str, str], float] = {}
        self._footage: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for recording in results.recordings:
            earlier = self._footage[recording.camera]
            origin_s = sum(earlier[-1]) if earlier else 0.0
            if self.start and recording.start:
                origin_s = recording.start.timestamp() - timestamp(self.start)
            self.origin_s[recording.camera, recording.name] = origin_s
            earlier.append((origin_s, lengths[recording.camera, recording.name]))
        self.length_s = max([sum(part) for parts in self._footage.values() for part in parts] + [1e-3])
        self.footage = {camera: self._bars(parts) for camera, parts in self._footage.items()}

    def bars(self, spans: Iterable[Span], camera: str) -> list[Bar]:
        return self._bars(
            (self.origin_s[camera, span.recording] + span.offset_s, span.duration_s or 0)
            for span in spans
            if span.camera == camera
        )

    def _bars(self, parts: Iterable[tuple[float, float]]) -> list[Bar]:
        """Parts too close to tell apart become one bar, so that a day of short files stays a small page."""
        merged: list[list[float]] = []
        for start_s, duration_s in sorted(parts):
            if merged and start_s - merged[-1][1] < self.length_s / 1000:
                merged[-1][1] = max(merged[-1][1], start_s + duration_s)
            else:
                merged.append([start_s, start_s + duration_s])
        scale = 100 / self.length_s
        return [Bar(round(start * scale, 2), round((end - start) * scale, 2)) for start, end in merged]
