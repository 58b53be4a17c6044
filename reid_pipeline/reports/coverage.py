"""For each camera: how much was analysed, on what clock, and under what assumptions."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from reid_pipeline.gallery.observations import StoredRecording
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
    read_s = {}
    for recording in results.recordings:
        recordings[recording.camera].append(recording)
        read_s[recording.camera, recording.name] = recording.duration_s
        analysed_s[recording.camera] += recording.duration_s
    for gap in results.gaps:
        analysed_s[gap.camera] -= min(max(read_s[gap.camera, gap.recording] - gap.offset_s, 0), gap.duration_s or 0)
    summaries = []
    for camera, own in recordings.items():
        notes = _counted([note for recording in own for note in recording.notes], len(own))
        if dropped := sum(recording.dropped for recording in own):
            notes.append(f"frames dropped to keep up: {dropped:,}")
        clocks = _counted([_clock(recording) for recording in own], len(own))
        summaries.append(CameraSummary(camera, max(analysed_s[camera], 0), clocks, notes))
    return summaries + [CameraSummary(camera, 0, [], ["no footage"]) for camera in results.cameras_without_footage]


def _clock(recording: StoredRecording) -> str:
    if recording.start:
        return recording.clock or "known"
    return f"unknown: {recording.clock}" if recording.clock else "unknown"


def _counted(remarks: list[str], recordings: int) -> list[str]:
    commonest = Counter(remarks).most_common(REMARKS_LISTED)
    return [text if count == recordings else f"{text} ({count} of {recordings})" for text, count in commonest]
