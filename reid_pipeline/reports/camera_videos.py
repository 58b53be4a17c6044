"""Annotated videos: a camera's recordings end to end, with a box and a number on everyone."""

import colorsys
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reid_pipeline.core.gaps import GapKind
from reid_pipeline.core.observations import StoredRecording
from reid_pipeline.gallery.results import Results, Span
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.boxes import followed_box
from reid_pipeline.reports.captioned_video import (
    AMBER,
    MOST_FPS,
    WHITE,
    CaptionedVideo,
    Colour,
    open_captioned_video,
    time_and_file,
)
from reid_pipeline.reports.footage import frames_of

GREY = (190, 190, 190)


def write_camera_video(store: Store, results: Results, usable: Sequence[StoredRecording], path: Path) -> None:
    """`usable` are those of one camera's recordings whose files are still there."""
    with open_captioned_video(path, "video", usable) as video:
        for recording in results.recordings:
            if recording in usable:
                _add_recording(video, store, results, recording)
            elif recording.camera == usable[0].camera:
                video.card([(f"No video: {recording.name} is not available", AMBER)], 1)


def _add_recording(video: CaptionedVideo, store: Store, results: Results, recording: StoredRecording) -> None:
    def is_here(span: Span) -> bool:
        return (span.camera, span.recording) == (recording.camera, recording.name)

    seen = [(glimpse, "glimpse", GREY) for glimpse in filter(is_here, results.glimpses)]
    for still in results.stills:
        seen += [(sighting, "never moves", GREY) for sighting in filter(is_here, still.sightings)]
    for person in results.people:
        # No names: most of these sightings are only the machine's guess.
        seen += [(sighting, str(person.id), _colour(person.id)) for sighting in filter(is_here, person.sightings)]
    starts_s, ends_s = np.array([each.steps["offset_s"][[0, -1]] for each, _, _ in seen]).reshape(-1, 2).T
    gaps = list(filter(is_here, results.gaps))
    skipped = [gap for gap in gaps if gap.kind is GapKind.SKIPPED]  # What was erased is among them.
    from_s = max((gap.duration_s or 0 for gap in skipped if not gap.offset_s), default=0)
    until_s = min((gap.offset_s for gap in skipped if gap.offset_s), default=recording.duration_s)
    shift_s, fps = video.end_s - from_s, results.settings["analysis"]["fps"]
    for frame in frames_of(store, recording, from_s, until_s, MOST_FPS):
        now_s = frame.offset_s
        if any(start_s <= now_s < end_s for start_s, end_s in recording.repeated):
            continue  # Another recording shows these moments, with their boxes.
        left_out_s = sum(end_s - start_s for start_s, end_s in recording.repeated if end_s <= now_s)
        pixels, zoom = video.fit(frame.full)
        present = (seen[row] for row in np.flatnonzero((starts_s <= now_s + 1e-3) & (now_s - 1e-3 <= ends_s)))
        boxes = [(followed_box(sighting, now_s, fps), text, colour) for sighting, text, colour in present]
        gap = next((gap for gap in gaps if 0 <= now_s - gap.offset_s < (gap.duration_s or math.inf)), None)
        remark = (gap.kind, AMBER) if gap else ("numbers are leads, not proof of identity", WHITE)
        video.show(
            shift_s + now_s - left_out_s,
            pixels,
            [(box * zoom, text, colour) for box, text, colour in boxes if box is not None],
            [(f"{recording.camera} · {remark[0]}", remark[1]), (time_and_file(results, recording, now_s), WHITE)],
        )


def _colour(person: int) -> Colour:
    """The same in every camera. The golden ratio keeps neighbouring ids apart."""
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(person * 0.618034 % 1, 0.65, 1))
    return red, green, blue
