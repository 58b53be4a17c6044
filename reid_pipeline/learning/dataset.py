"""Turn a run into an image and tracklet data set."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.gallery.questions import find_long_shots, read_questions
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.shown import Shown
from reid_pipeline.gallery.written_files import writing
from reid_pipeline.learning.dataset_files import LABELS, foreign_limits, write_files
from reid_pipeline.learning.dataset_labels import read_labelled
from reid_pipeline.learning.dataset_people import LEAST_PEOPLE, split_people, unlike_all, without_doubles
from reid_pipeline.reid.datasets.image import QUERY
from reid_pipeline.reports.current import open_run
from reid_pipeline.reports.outputs import log_export


@dataclass(frozen=True)
class WrittenDataset:
    folder: Path
    training_people: int
    test_people: int
    cameras: list[str]
    """Camera 1 first."""
    tracklets: int
    images: int
    confirmed_images: int
    """The other images' labels are proposed."""
    queries: int
    doubles: int
    """People who were left out because they may be someone who is in."""
    notes: list[str]


def write_dataset(
    run: str | Path,
    to: str | Path,
    *,
    test_share: float = 0.3,
    seed: int = 0,
    cameras: Collection[str] = (),
    most_people: int | None = None,
    confirmed_only: bool = False,
) -> WrittenDataset:
    """Write a run's crops into the new folder `to`, in Market-1501's layout and split by person.

    `test_share` is of the people seen by several cameras. `cameras` and `most_people` narrow what is written.
    """
    if not 0 <= test_share < 1:
        raise ReidError(f"the test share should be at least 0 and below 1, not {test_share}")
    if seed < 0:
        raise ReidError(f"the seed should be 0 or more, not {seed}")
    if most_people is not None and most_people < LEAST_PEOPLE:
        raise ReidError(f"a data set needs at least {LEAST_PEOPLE} people, not {most_people}")
    cameras = [cameras] if isinstance(cameras, str) else cameras
    folder = Path(to).expanduser().resolve()
    _refuse_taken(folder)
    with open_run(Path(run).expanduser()) as store:
        results = read_results(store)
        if unknown := set(cameras) - set(results.cameras):
            raise ReidError(f"this run has no footage of a camera '{min(unknown)}'")
        labelled = read_labelled(store, results, cameras or results.cameras, confirmed_only)
        if confirmed_only and not labelled:
            raise ReidError("nobody with clear crops is confirmed: confirm sightings in `review` first")
        questions = read_questions(store)
        distinct = without_doubles(labelled, questions)
        train, test = split_people(distinct[:most_people], questions, test_share, seed)
        doubles = len(labelled) - len(distinct) + len(train)
        if test:  # Long shots chain too many people to split by, but they hold most of the matches that were missed.
            train = unlike_all(train, test, read_questions(store, find_long_shots(store)))
        doubles -= len(train)
        used = {tracklet.camera for person in train + test for tracklet in person.tracklets}
        numbered = [camera for camera in results.cameras if camera in used]
        ids = [tracklet.id for person in train + test for tracklet in person.tracklets]
        with writing(store, folder, Shown.of(ids)) as draft:
            rows = write_files(store, train, test, numbered, draft.path)
            draft.shows = {draft.path / row.file: Shown.of([ids[row.tracklet - 1]]) for row in rows}
            _refuse_taken(folder)  # Again, since that took a while.
            log_export(store, folder, "dataset", draft.path / LABELS, people=sorted(each.id for each in train + test))
            if folder.exists():
                folder.rmdir()
    images = [row for row in rows if not row.file.startswith(QUERY)]
    notes = list(foreign_limits(len(train) + len(test), len(numbered), folder))
    if not all(tracklet.confirmed for person in test for tracklet in person.tracklets):
        notes.append("Proposed test labels flatter the embedder that proposed them: see --confirmed-only.")
    return WrittenDataset(
        folder,
        training_people=len(train),
        test_people=len(test),
        cameras=numbered,
        tracklets=len({row.tracklet for row in images}),
        images=len(images),
        confirmed_images=sum(row.label == "confirmed" for row in images),
        queries=len(rows) - len(images),
        doubles=doubles,
        notes=notes,
    )


def _refuse_taken(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ReidError(f"{folder} exists and is not an empty folder, so it is not overwritten")
    if folder == Path.cwd() or folder.is_mount():  # The finished folder is moved into place.
        raise ReidError(f"{folder} is in use and cannot be replaced: name a new folder inside it")
