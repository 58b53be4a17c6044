"""Stage a scene of cameras with separate views, in which real crops of people slide across a plain background.

CROPS is a folder of pictures named <person>_c<camera>..., or a data set in Market-1501's layout, of which only the
test people are used. In each staged camera, people look as they did in the real camera of that number. Their routes,
times and movement are made up. OUT, which must be new, gets a c<camera>.mp4 and a c<camera>.gt.txt for each camera.
"""

import heapq
import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.arguments import count, new_parser, run_script
from benchmarks.market_crops import Crops, read_crops
from benchmarks.scenes import made_once, people_in, write_labels
from reid_pipeline.core.errors import ReidError
from reid_pipeline.reid.datasets.samples import read_crop

FPS = 10
VIEW_WIDTH, VIEW_HEIGHT = 640, 360
FIGURE_WIDTH, FIGURE_HEIGHT = 72, 160
LANE_TOPS = (10, 190)
CROSSING_FRAMES = 5 * FPS
FOLLOWING_FRAMES = 14
"""The least time between two people in one lane, which leaves more than a figure's width between them."""
MOST_POSES = 4


@dataclass(frozen=True)
class Traffic:
    people: int = 120
    one_camera_share: float = 0.25
    """The share of people who are seen once, for whom "no match" is the right answer."""
    arrivals_per_minute: float = 100
    travel_s: tuple[float, float] = (3, 10)
    """The shortest and longest time from one view to the next, if a lane is free there."""


@dataclass(frozen=True)
class Passage:
    """One person's way across one view."""

    person: int
    camera: int
    first_frame: int
    """From 0."""
    lane: int
    poses: tuple[Path, ...]


def choose_routes(crops: Crops, traffic: Traffic, rng: random.Random) -> dict[int, list[int]]:
    """The cameras that each person passes, in order."""
    seen_again = [person for person in sorted(crops) if len(crops[person]) > 1]
    travelling = traffic.people - round(traffic.one_camera_share * traffic.people)
    if traffic.people > len(crops) or travelling > len(seen_again):
        raise ReidError(
            f"this needs {traffic.people} people, {travelling} of them seen by several cameras, "
            f"but the crops show {len(crops)} and {len(seen_again)}"
        )
    routes = {each: rng.sample(sorted(crops[each]), len(crops[each])) for each in rng.sample(seen_again, travelling)}
    for person in rng.sample(sorted(crops.keys() - routes.keys()), traffic.people - travelling):
        routes[person] = [rng.choice(sorted(crops[person]))]
    return routes


def plan_passages(crops: Crops, routes: dict[int, list[int]], traffic: Traffic, rng: random.Random) -> list[Passage]:
    """People are let into each view in the order in which they reach it, and wait if no lane is free."""
    arriving_frames = 60 * FPS * len(routes) / traffic.arrivals_per_minute
    due = sorted((round(rng.uniform(0, arriving_frames)), person, 0) for person in routes)
    free_from: dict[int, list[int]] = defaultdict(lambda: [0] * len(LANE_TOPS))
    passages = []
    while due:
        frame, person, leg = heapq.heappop(due)
        camera = routes[person][leg]
        frame = max(frame, min(free_from[camera]))
        lane = rng.choice([lane for lane, free in enumerate(free_from[camera]) if free <= frame])
        free_from[camera][lane] = frame + FOLLOWING_FRAMES
        own = crops[person][camera]
        passages.append(Passage(person, camera, frame, lane, tuple(rng.sample(own, min(len(own), MOST_POSES)))))
        if leg + 1 < len(routes[person]):
            travel_frames = round(FPS * rng.uniform(*traffic.travel_s))
            heapq.heappush(due, (frame + CROSSING_FRAMES + travel_frames, person, leg + 1))
    return passages


def film_camera(passages: list[Passage], frames: int, video: Path) -> None:
    size = FIGURE_WIDTH, FIGURE_HEIGHT
    figures = {path: cv2.resize(read_crop(path), size) for each in passages for path in each.poses}
    # The colour of the crops' sides, so that their outlines stand out little.
    background = np.empty((VIEW_HEIGHT, VIEW_WIDTH, 3), np.uint8)
    background[:] = np.mean([figure[:, [0, -1]] for figure in figures.values()], (0, 1, 2))
    in_view = defaultdict(list)
    for passage in passages:
        for step, left in enumerate(np.linspace(0, VIEW_WIDTH - FIGURE_WIDTH, CROSSING_FRAMES, dtype=int)):
            pose = passage.poses[len(passage.poses) * step // CROSSING_FRAMES]
            in_view[passage.first_frame + step].append((passage.person, left, LANE_TOPS[passage.lane], pose))
    rows = []
    with av.open(video, "w") as container:
        # One thread, because the encoder's output depends on their number.
        stream = container.add_stream("libx264", FPS, {"crf": "20", "preset": "veryfast", "threads": "1"})
        stream.codec_context.width, stream.codec_context.height = VIEW_WIDTH, VIEW_HEIGHT
        for frame in range(frames):
            picture = background.copy()
            for person, left, top, pose in in_view[frame]:
                picture[top : top + FIGURE_HEIGHT, left : left + FIGURE_WIDTH] = figures[pose]
                rows.append((frame + 1, person, left, top, *size))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    write_labels(np.array(rows), video)


def film_site(passages: list[Passage], folder: Path) -> None:
    frames = max(each.first_frame for each in passages) + CROSSING_FRAMES
    for camera in sorted({each.camera for each in passages}):
        film_camera([each for each in passages if each.camera == camera], frames, folder / f"c{camera}.mp4")


def main() -> None:
    parser, usual = new_parser(__doc__), Traffic()
    parser.add_argument("crops", type=Path, metavar="CROPS")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--people", type=count, default=usual.people)
    parser.add_argument("--one-camera-share", type=float, default=usual.one_camera_share, help="who are seen once")
    parser.add_argument("--arrivals-per-minute", type=count, default=usual.arrivals_per_minute)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--not-in", type=Path, metavar="SCENE", help="leave out the people of this staged scene")
    arguments = parser.parse_args()
    if not 0 <= arguments.one_camera_share <= 1:
        parser.error("--one-camera-share should be from 0 to 1")
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists")
    traffic = Traffic(arguments.people, arguments.one_camera_share, arguments.arrivals_per_minute)
    taken = people_in(arguments.not_in) if arguments.not_in else set()
    crops = {person: own for person, own in read_crops(arguments.crops).items() if person not in taken}
    rng = random.Random(arguments.seed)
    passages = plan_passages(crops, choose_routes(crops, traffic, rng), traffic, rng)
    made_once(arguments.out, lambda folder: film_site(passages, folder))


if __name__ == "__main__":
    run_script(main)
