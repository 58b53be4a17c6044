"""Footage as single pictures with everyone's boxes, which any browser can show whatever the codec was."""

from dataclasses import replace
from typing import Any

from PIL import Image

from reid_pipeline.core.records import Pixels
from reid_pipeline.gallery.sightings import read_sighting
from reid_pipeline.gallery.store import Store
from reid_pipeline.gallery.tracklet_steps import people_by_tracklet, steps_of
from reid_pipeline.reports.boxes import followed_box
from reid_pipeline.reports.footage import frames_of
from reid_pipeline.reports.pictures import jpeg_address, jpeg_of
from reid_pipeline.review.footage_overview import FootageOverview
from reid_pipeline.review.photos import at_most

FPS = 10
PART_S = 3.0
MARGIN_S = 1.0
"""Shown before and after a sighting: where someone came from is evidence too."""
LONGEST_SIDE = 1280


def picture_address(pixels: Pixels) -> str:
    return jpeg_address(jpeg_of(Image.fromarray(at_most(pixels, LONGEST_SIDE))))


def read_clip(store: Store, overview: FootageOverview, tracklet: int, part: int) -> dict[str, Any]:
    """One part of the clip of a tracklet's sighting."""
    _, sighting = read_sighting(store, tracklet)
    name = sighting.camera, sighting.recording
    recording = next(each for each in overview.footage.recordings if (each.camera, each.name) == name)
    start_s = max(sighting.offset_s - MARGIN_S, 0)
    end_s = sighting.offset_s + (sighting.duration_s or 0) + MARGIN_S
    end_s = min(end_s, recording.duration_s) if recording.duration_s else end_s
    from_s = start_s + part * PART_S
    until_s = min(from_s + PART_S, end_s)
    stays = overview.stays
    near = (stays["recording"] == recording.id) & (stays["from_s"] <= until_s) & (stays["until_s"] >= from_s)
    steps_by_id = steps_of(store, stays["tracklet"][near].tolist())
    people = people_by_tracklet(store, steps_by_id)
    tracks = {
        key: replace(sighting, person=people.get(key), steps=steps)
        for key, steps in steps_by_id.items()
        if key not in sighting.tracklets
    } | {tracklet: sighting}
    analysed_fps = overview.footage.settings["analysis"]["fps"]
    frames = [
        {
            "offset_s": frame.offset_s,
            "size": frame.size,
            "picture": picture_address(frame.full),
            "boxes": [
                {"tracklet": key, "person": track.person, "box": box.round().tolist(), "subject": key == tracklet}
                for key, track in tracks.items()
                if (box := followed_box(track, frame.offset_s, analysed_fps)) is not None
            ],
        }
        for frame in (frames_of(store, recording, from_s, until_s, FPS) if from_s < end_s else ())
    ]
    return {"from_s": start_s, "until_s": end_s, "part_s": PART_S, "fps": FPS, "frames": frames}
