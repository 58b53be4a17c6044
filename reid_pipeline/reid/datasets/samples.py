"""What every data-set reader returns, and the helpers that they share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reid_pipeline.core.errors import ReidError, first_line
from reid_pipeline.core.image_files import IMAGE_SUFFIXES, UnreadableImageError, read_image

CropSource = Path | Callable[[], NDArray[np.uint8]]
"""An image file, or a function that returns RGB pixels (h, w, 3)."""


@dataclass(frozen=True)
class Sample:
    """One image of a person, or the crops of one tracklet in time order."""

    crops: tuple[CropSource, ...]
    person: int
    camera: int
    infrared: bool = False
    site: int = 0
    """Which of several data sets it is from. People and cameras are numbered within a site."""
    outline: NDArray[np.uint8] | None = field(default=None, compare=False, repr=False)
    """Of a training image, where a recipe needs it: how surely each place shows the person, from 0 to 255."""


@dataclass(frozen=True)
class Trial:
    """One retrieval test. A query ignores gallery samples that share both its person and its camera."""

    queries: Sequence[Sample]
    gallery: Sequence[Sample]
    ignored_camera: Mapping[int, int] = field(default_factory=dict)
    """For a query's camera, a camera whose samples it ignores altogether."""
    rank_people: bool = False
    """Whether rank-k counts distinct people rather than samples."""


def read_crop(crop: CropSource) -> NDArray[np.uint8]:
    """RGB pixels (h, w, 3)."""
    if callable(crop):
        return crop()
    try:
        return read_image(crop)
    except UnreadableImageError as error:
        raise ReidError(f"cannot read the image {crop}: {error}") from error


def locate(root: Path, *relative: str) -> Path:
    """The first of the `relative` paths that exists in `root`, or in a folder that an archive unpacked there."""
    if not root.is_dir():
        raise ReidError(f"{root} is not a folder")
    for candidate in relative:
        if (root / candidate).exists():
            return root / candidate
    for candidate in relative:
        if len(found := sorted(root.glob(f"*/{candidate}"))) > 1:
            raise ReidError(f"{root} holds both {found[0]} and {found[1]}: name one data set's folder")
        if found:
            return found[0]
    raise ReidError(f"{root} has no {' or '.join(relative)}")


def images_in(folder: Path) -> list[Path]:
    """Sorted by name. Hidden files and the likes of Thumbs.db are left out; an empty folder is an error."""
    paths = [path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in IMAGE_SUFFIXES]
    if not paths:
        raise ReidError(f"there are no images in {folder}")
    return paths


def folders_in(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*")) if path.is_dir()]


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Blame `path` for whatever goes wrong while its name or content is taken apart."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise ReidError(f"{path} is not in the published format: {first_line(error)}") from error


def listed_images(list_file: Path, folder: Path) -> list[tuple[Path, int]]:
    """Parse lines of a path relative to `folder` and a label."""
    with parsing(list_file):
        rows = [line.rsplit(maxsplit=1) for line in list_file.read_text().splitlines() if line.strip()]
        return [(folder / name, int(label)) for name, label in rows]


def read_mat(path: Path) -> dict[str, np.ndarray]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        return loadmat(str(path))
    except (MatReadError, NotImplementedError) as error:
        raise ValueError(first_line(error)) from error
