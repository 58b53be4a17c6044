"""Hide erased people in the pictures that remain: a recording's frames, and other people's crops."""

import hashlib

import numpy as np
from sqlalchemy import select, update

from reid_pipeline.core.blanking import blanked, blanked_crop, erased_pixels
from reid_pipeline.core.box_paths import BoxPaths, box_at
from reid_pipeline.core.geometry import intersections
from reid_pipeline.core.records import Pixels
from reid_pipeline.core.stored_crop import StoredCrop
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.erased_places import read_erased_places
from reid_pipeline.gallery.store import Store, jpeg_of_crop
from reid_pipeline.gallery.tracklet_steps import steps_in, steps_of_people


class Blanks:
    """For one recording's frames. It can be used after the store is closed."""

    def __init__(self, store: Store, recording: int) -> None:
        self._erased = read_erased_places(store, recording)
        self._others = BoxPaths(steps_of_people(store, recording) if self._erased.paths else {})

    def any_at(self, offset_s: float) -> bool:
        return offset_s < self._erased.until_s or bool(self._erased.paths.at(offset_s))

    def applied(self, pixels: Pixels, offset_s: float) -> Pixels:
        """To a whole frame at its full size."""
        if offset_s < self._erased.until_s:
            return blanked(pixels, np.ones(pixels.shape[:2], bool))
        view, erased = np.array([0, 0, *pixels.shape[1::-1]]), self._erased.paths.covering(offset_s)
        others = np.array(list(self._others.at(offset_s, linger=False).values())).reshape(-1, 4)
        return blanked(pixels, erased_pixels(pixels.shape, view, erased, others))


def blank_stored_crops(store: Store, recording: int) -> list[str]:
    """Other people's crops keep their embeddings, and lose the pixels in which an erased person shows.

    Gives the SHA-256 that each had, since data sets hold copies of them.
    """
    paths, tracks = read_erased_places(store, recording).paths, steps_in(store, recording)
    crops, pictures = schema.crops, schema.pictures
    own = select(crops).join(schema.tracklets).where(schema.tracklets.c.recording == recording)
    former_hashes = []
    for crop in store.db.execute(own).all():
        box, erased = box_at(tracks[crop.tracklet], crop.offset_s), paths.covering(crop.offset_s)
        if not intersections(box[None], erased).any():
            continue
        jpeg = store.db.execute(select(pictures.c.jpeg).where(pictures.c.crop == crop.id)).scalar_one()
        pixels = StoredCrop(crop.tracklet, crop.offset_s, crop.quality, jpeg).pixels()
        if (painted := blanked_crop(pixels, box, erased)) is not pixels:
            store.db.execute(update(pictures).where(pictures.c.crop == crop.id).values(jpeg=jpeg_of_crop(painted)))
            former_hashes.append(hashlib.sha256(jpeg).hexdigest())
    return former_hashes
