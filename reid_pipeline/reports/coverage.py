"""For each camera: how much was analysed, on what clock, and under what assumptions."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from reid_pipeline.core.observations import StoredRecording
from reid_pipeline.gallery.results import Results

REMARKS_LISTED = 5


@dataclass(frozen=True)
class CameraSummary:
    id: str
    analysed_s: float
    clocks: list[str]
    notes: list[str]


def summarise_cameras(results: Results) -> list[CameraSummary]:
    recordings, analysed_s = defaultdict(list), defaultdict[str, float](float)
    for recording in results.recordings:
        recordings[recording.camera].append(recording)
    for recording, _, duration_s in analysed_stretches(results):
        analysed_s[recording.camera] += duration_s
    summaries = []
    for camera, own in recordings.items():
        notes = _counted([note for recording in own for note in recording.notes], len(own))
        if dropped := sum(recording.dropped for recording in own):
            notes.append(f"frames dropped to keep up: {dropped:,}")
        clocks = _counted([_clock(recording) for recording in own], len(own))
        summaries.append(CameraSummary(camera, analysed_s[camera], clocks, notes))
    return summaries + [CameraSummary(camera, 0, [], ["no footage"]) for camera in results.cameras_without_footage]


def analysed_stretches(results: Results) -> Iterator[tuple[StoredRecording, float, float]]:
    """The offset and length of each part of a recording that lies between its gaps."""
    holes = defaultdict(list)
    for gap in results.gaps:
        end_s = math.inf if gap.duration_s is None else gap.offset_s + gap.duration_s
        holes[gap.camera, gap.recording].append((gap.offset_s, end_s))
    for recording in results.recordings:
        from_s = 0.0
        for start_s, end_s in [
            *sorted([*holes[recording.camera, recording.name], *recording.repeated]),
            (math.inf, math.inf),
        ]:
            if (duration_s := min(start_s, recording.duration_s) - from_s) > 0:
                yield recording, from_s, duration_s
            from_s = max(from_s, end_s)


def _clock(recording: StoredRecording) -> str:
    if recording.start:
        return recording.clock or "known"
    return f"unknown: {recording.clock_doubt}" if recording.clock_doubt else "unknown"


def _counted(remarks: list[str], recordings: int) -> list[str]:
    commonest = Counter(remarks).most_common(REMARKS_LISTED)
    return [text if count == recordings else f"{text} ({count} of {recordings})" for text, count in commonest]
