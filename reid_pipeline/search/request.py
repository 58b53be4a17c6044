"""One search, from what the user gave to people and their sightings."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Pixels
from reid_pipeline.gallery.results import Person, Sighting, read_results
from reid_pipeline.reports.current import open_run
from reid_pipeline.reports.tables import describe_sighting
from reid_pipeline.search.choosing import Ask, Chooser, numbered_boxes, numbered_crops
from reid_pipeline.search.filters import Filters, Moment
from reid_pipeline.search.models import check_photo_count
from reid_pipeline.search.moments import best_crop, tracklets_at
from reid_pipeline.search.photos import cut, read_photo
from reid_pipeline.search.ranking import LIKELY
from reid_pipeline.search.searcher import Searcher

PathLike = str | Path


@dataclass(frozen=True)
class Found:
    person: Person
    score: float
    best: Sighting
    """The most alike of their sightings that pass the filters."""


@dataclass(frozen=True)
class Answer:
    matches: list[Found]
    """Best first."""

    @property
    def likely(self) -> bool:
        return any(match.score >= LIKELY for match in self.matches)

    def describe(self) -> dict[str, Any]:
        matches = [
            {
                "person": match.person.id,
                "name": match.person.name,
                "score": round(match.score, 4),
                "best_sighting": match.best.id,
                "sightings": [describe_sighting(sighting) for sighting in match.person.sightings],
            }
            for match in self.matches
        ]
        return {"likely_match": self.likely, "matches": matches}


def search_run(
    run: PathLike,
    *,
    images: PathLike | Sequence[PathLike] = (),
    person: int | str | None = None,
    at: tuple[str, Moment] | None = None,
    cameras: Collection[str] = (),
    since: Moment | None = None,
    until: Moment | None = None,
    limit: int = Filters.limit,
    picks: Sequence[int] = (),
    ask: Ask | None = None,
    embedder: PathLike | None = None,
    detector: PathLike | None = None,
) -> Answer:
    """Rank a run's people against photos of one person, a person's id or name, or whoever was `at` a camera and time.

    Where several people are in view, `picks` says which, counting from 1 at the left.
    """
    paths = [Path(each).expanduser() for each in ([images] if isinstance(images, str | Path) else images)]
    if bool(paths) + (person is not None) + (at is not None) != 1:
        raise ReidError("say whom to look for with one of --image, --person, and --camera with --at")
    folder = Path(run).expanduser()
    filters = Filters([cameras] if isinstance(cameras, str) else cameras, since, until, limit)
    with open_run(folder) as store:
        filters.windows(store)  # Refuses a wrong camera or time before any network is loaded.
    searcher, chooser = Searcher(folder, embedder, detector), Chooser(folder, picks, ask)
    if person is not None:
        search = partial(searcher.by_person, person)
    elif at is not None:
        search = partial(searcher.by_tracklets, [_chosen_tracklet(folder, *at, chooser)])
    else:
        check_photo_count(len(paths))
        search = partial(searcher.by_crops, [_chosen_crop(path, searcher, chooser) for path in paths])
    chooser.finish()
    hits = search(filters)
    with open_run(folder) as store:
        people = {each.id: each for each in read_results(store, people=[hit.person for hit in hits]).people}
    # A live run may have linked again since, so a hit counts only if it still holds.
    return Answer(
        [
            Found(people[hit.person], hit.score, sighting)
            for hit in hits
            if hit.person in people
            for sighting in people[hit.person].sightings
            if hit.tracklet in sighting.tracklets
        ]
    )


def _chosen_crop(path: Path, searcher: Searcher, chooser: Chooser) -> Pixels:
    photo = read_photo(path)
    if not (boxes := searcher.find_people(photo)):
        raise ReidError(f"nobody was found in {path}: crop it to the person, from head to foot")
    return cut(photo, boxes[chooser.choose(str(path), len(boxes), partial(numbered_boxes, photo, boxes))]).copy()


def _chosen_tracklet(folder: Path, camera: str, moment: Moment, chooser: Chooser) -> int:
    with open_run(folder) as store:
        if not (ids := tracklets_at(store, camera, moment)):
            raise ReidError(f"nobody was seen by {camera} at {moment}")
        crops = [best_crop(store, key) for key in ids]
    return ids[chooser.choose(f"{camera} at {moment}", len(ids), partial(numbered_crops, crops))]
