"""The journey video: one person's sightings in turn, with everything else blurred."""

from functools import cache
from pathlib import Path

import numpy as np

from reid_pipeline.gallery.results import Person, Results, Sighting, timestamp
from reid_pipeline.gallery.store import Store
from reid_pipeline.reports.blur import only_person
from reid_pipeline.reports.boxes import Crowd, followed_box
from reid_pipeline.reports.captioned_video import (
    AMBER,
    GREEN,
    MOST_FPS,
    WHITE,
    Colour,
    open_captioned_video,
    time_and_file,
)
from reid_pipeline.reports.confirmation import Confirmation, confirmations
from reid_pipeline.reports.footage import frames_of, usable_recordings
from reid_pipeline.reports.html import label, length_of_time, route

TITLE_S, CARD_S = 3.0, 1.5


def write_journey(store: Store, results: Results, person: Person, path: Path) -> None:
    usable = {(each.camera, each.name): each for each in usable_recordings(store, results.recordings)}
    confirmation, ordered = confirmations(results)[person.id], route(person)[1]
    crowd_in = cache(lambda recording: Crowd(store, recording))
    fps = results.settings["analysis"]["fps"]
    with open_captioned_video(path, "journey", list(usable.values())) as video:
        opening = [label(person), "Matches are leads, not proof of identity.", "Everything but this person is blurred."]
        video.card([(text, WHITE) for text in opening], TITLE_S)
        for number, sighting in enumerate(person.sightings):
            verdict, colour = _verdict(confirmation, sighting)
            heading = f"Sighting {sighting.id} ({number + 1} of {len(person.sightings)}) · {sighting.camera}"
            interval = _interval(person.sightings[number - 1], sighting, ordered) if number else ""
            lines = [(heading, WHITE), (interval, WHITE), (verdict, colour)]
            if not (recording := usable.get((sighting.camera, sighting.recording))):
                video.card([*lines, (f"No video: {sighting.recording} is not available", AMBER)], TITLE_S)
                continue
            video.card(lines, CARD_S)
            shift_s, end_s = video.end_s - sighting.offset_s, sighting.steps["offset_s"][-1]
            for frame in frames_of(store, recording, sighting.offset_s, end_s + 1e-3, MOST_FPS):
                pixels, zoom = video.fit(frame.full)
                box = followed_box(sighting, frame.offset_s, fps)
                others = crowd_in(recording.id).around(sighting, frame.offset_s)
                video.show(
                    shift_s + frame.offset_s,
                    only_person(pixels, np.array([0, 0, *frame.size]), box, others),
                    [] if box is None else [(box * zoom, "", colour)],
                    [
                        (f"{sighting.id} · {verdict} · {sighting.camera}", colour),
                        (time_and_file(results, recording, frame.offset_s), WHITE),
                    ],
                )


def _verdict(confirmation: Confirmation, sighting: Sighting) -> tuple[str, Colour]:
    word = confirmation.of(sighting)
    return ("proposed by the machine, not confirmed", AMBER) if word == "proposed" else (word, GREEN)


def _interval(before: Sighting, sighting: Sighting, ordered: bool) -> str:
    if (before.camera, before.recording) == (sighting.camera, sighting.recording):
        seconds = sighting.offset_s - before.steps["offset_s"][-1]
    elif ordered and before.end and sighting.start:
        seconds = timestamp(sighting.start) - timestamp(before.end)
    else:
        return "Order unknown: the files are not on one known clock"
    return f"{length_of_time(abs(seconds))} {'after' if seconds >= 0 else 'before'} the last one ended"
