"""What the cameras file says about a site, in the linker's terms."""

from dataclasses import dataclass

import cv2
import numpy as np

from reid_pipeline.config.settings import Route, Site
from reid_pipeline.core.geometry import feet, inside
from reid_pipeline.core.observations import Observations
from reid_pipeline.core.pairs import keys_of, overlapping, rows_of
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.linking.timelines import Timeline, Timelines
from reid_pipeline.linking.traffic import Passages, usual_time_evidence


def ignored(seen: Observations, site: Site) -> np.ndarray:
    """Which tracklets stood in a zone to ignore for nearly all of their time."""
    in_zone = np.zeros(len(seen.steps), bool)
    step_camera = np.repeat(seen.camera, np.diff(seen.bounds))
    for camera in site.cameras:
        for zone in camera.ignore if camera.id in seen.cameras else ():
            steps = step_camera == seen.cameras.index(camera.id)
            # Half a pixel up, so that feet on the frame's lower edge lie in a zone drawn to that edge.
            in_zone[steps] |= inside(feet(seen.steps["box"][steps]) - [0, 0.5], np.array(zone))
    return np.add.reduceat(in_zone.astype(int), seen.bounds[:-1]) >= 0.8 * np.diff(seen.bounds)


@dataclass(frozen=True)
class Neighbours:
    """What is known of two cameras' shared ground."""

    overlap: bool | None
    homography: Floats | None


class SiteKnowledge:
    def __init__(self, site: Site, timelines: Timelines) -> None:
        self._timelines = timelines
        self._routes = {frozenset(route.between): route for route in site.routes}
        self._to_ground = {
            camera.id: cv2.findHomography(
                *np.array([(p.pixel, p.ground) for p in camera.ground_points]).swapaxes(0, 1)
            )[0]
            for camera in site.cameras
            if camera.ground_points
        }
        on_clock = {timeline.camera: number for number, timeline in enumerate(timelines.all) if timeline.name is None}
        # Travel times mean nothing between cameras whose clocks are not both known.
        self._timed: list[tuple[Route, int, int]] = [
            (route, on_clock[route.between[0]], on_clock[route.between[1]])
            for route in site.routes
            if on_clock.keys() >= set(route.between)
        ]

    def neighbours(self, first: Timeline, second: Timeline) -> Neighbours:
        route = self._routes.get(frozenset((first.camera, second.camera)))
        here, there = self._to_ground.get(first.camera), self._to_ground.get(second.camera)
        homography = None if here is None or there is None else np.linalg.inv(there) @ here
        return Neighbours(route.overlaps if route else None, homography)

    def too_quick(self) -> Ints:
        """Keys of the pairs that lie closer in time than the way between their cameras takes."""
        timelines = self._timelines
        keys: list[Ints] = [np.zeros(0, np.int64)]
        for route, *pair in self._timed:
            if route.overlaps is False:
                a, b = (timelines.all[number].rows for number in pair)
                least_s = route.least_s or 0
                widened = (timelines.start_s[a] - least_s, timelines.end_s[a] + least_s)
                i, j = overlapping(widened, (timelines.start_s[b], timelines.end_s[b]))
                keys.append(keys_of(a[i], b[j]))
        return np.concatenate(keys)

    def with_usual_times(self, learned: Floats, passages: Passages, keys: Ints) -> Floats:
        """The time evidence for these pairs. A declared usual time replaces what was learned."""
        first, second = rows_of(keys)
        timeline_pairs, evidence = keys_of(self._timelines.of[first], self._timelines.of[second]), learned.copy()
        for route, a, b in self._timed:
            if route.usual_s:
                rows = np.flatnonzero(timeline_pairs == keys_of(np.array(a), np.array(b)))
                x, y = first[rows], second[rows]
                away_s = np.maximum(passages.start_s[x] - passages.end_s[y], passages.start_s[y] - passages.end_s[x])
                evidence[rows] = usual_time_evidence(
                    away_s, route.usual_s, [self._timelines.all[n].span_s for n in (a, b)]
                )
        return evidence
