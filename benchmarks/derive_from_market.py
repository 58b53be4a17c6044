"""Make stand-ins for the video, infrared and partial data sets out of Market-1501, in their published layouts.

OUT/mars     a tracklet is all of one person's images in one camera
OUT/regdb    cameras 1-3 are "visible"; cameras 4-6, turned grey, are "thermal"
OUT/partial  queries keep a random half to two thirds of their height

They show that a variant learns. They say nothing about its accuracy on the real data sets.
"""

import random
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image
from scipy.io import savemat

from benchmarks.arguments import new_parser, run_script
from reid_pipeline.reid.datasets import open_dataset
from reid_pipeline.reid.datasets.samples import Sample

DISTRACTOR = 0


def write_mars(parts: dict[str, list[Sample]], out: Path) -> None:
    (out / "info").mkdir(parents=True)
    for part, samples in parts.items():
        tracklets = defaultdict(list)
        for sample in samples:
            tracklets[sample.person, sample.camera].append(_file(sample))
        names: list[str] = []
        rows = []
        for (person, camera), paths in sorted(tracklets.items()):
            rows.append((len(names) + 1, len(names) + len(paths), person, camera))
            folder = out / f"bbox_{part}" / f"{person:04d}"
            folder.mkdir(parents=True, exist_ok=True)
            names += [Path(shutil.copy(path, folder)).name for path in paths]
        (out / "info" / f"{part}_name.txt").write_text("\n".join(names))
        savemat(out / "info" / f"tracks_{part}_info.mat", {f"track_{part}_info": np.array(rows)})
        if part == "test":
            first_of_each_person = np.unique([row[2] for row in rows], return_index=True)[1]
            savemat(out / "info" / "query_IDX.mat", {"query_IDX": first_of_each_person + 1})


def write_regdb(parts: dict[str, list[Sample]], out: Path) -> None:
    for folder in ("idx", "visible", "thermal"):
        (out / folder).mkdir(parents=True)
    for part, samples in parts.items():
        lines = defaultdict(list)
        for sample in samples:
            modality = "thermal" if sample.camera > 3 else "visible"
            name = f"{modality}/{_file(sample).stem}.bmp"
            Image.open(_file(sample)).convert("L" if modality == "thermal" else "RGB").save(out / name)
            lines[modality].append(f"{name} {sample.person}\n")
        for modality, listed in lines.items():
            (out / "idx" / f"{part}_{modality}_1.txt").write_text("".join(listed))


def write_partial(queries: Sequence[Sample], gallery: Sequence[Sample], out: Path) -> None:
    rng = random.Random(0)
    for folder, samples in (("partial_body_images", queries), ("whole_body_images", gallery)):
        (out / folder).mkdir(parents=True)
        # The layout has room for one image of a person in each camera.
        for (person, camera), path in {(each.person, each.camera): _file(each) for each in samples}.items():
            image: Image.Image = Image.open(path)
            if samples is queries:
                kept = round(image.height * rng.uniform(1 / 2, 2 / 3))
                top = rng.randint(0, image.height - kept)
                image = image.crop((0, top, image.width, top + kept))
            image.save(out / folder / f"{person:04d}_{camera}.jpg", quality=95)


def _file(sample: Sample) -> Path:
    return cast(Path, sample.crops[0])


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("market", type=Path, metavar="MARKET")
    parser.add_argument("out", type=Path, metavar="OUT")
    arguments = parser.parse_args()
    market, out = open_dataset("market1501", arguments.market), arguments.out
    (trial,) = market.trials()
    gallery = [sample for sample in trial.gallery if sample.person != DISTRACTOR]
    parts = {"train": market.training_samples(), "test": gallery}
    write_mars(parts, out / "mars")
    write_regdb(parts, out / "regdb")
    write_partial(trial.queries, gallery, out / "partial")


if __name__ == "__main__":
    run_script(main)
