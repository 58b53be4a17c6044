"""Who was in a camera's view at a moment."""

import numpy as np
from sqlalchemy import select

from reid_pipeline.core.records import STEP, Pixels
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import Store, among
from reid_pipeline.search.filters import Filters, Moment
from reid_pipeline.search.photos import decode_photo

SLACK_S = 0.5
"""Times are typed in whole seconds, and only a few frames of each are analysed."""


def tracklets_at(store: Store, camera: str, moment: Moment) -> list[int]:
    """One for each person in view, from left to right. An offset applies to each of the camera's recordings."""
    windows = Filters([camera], moment, moment).windows(store)
    tracklets, members = schema.tracklets, schema.members
    stored = select(tracklets.c.id, tracklets.c.recording, tracklets.c.steps, members.c.person, members.c.glimpse)
    nearest: dict[tuple[int | None, int | None], tuple[float, float, int]] = {}
    for row in store.db.execute(stored.join(members).where(among(tracklets.c.recording, windows))):
        steps, offset_s = np.frombuffer(row.steps, STEP), windows[row.recording][0]
        times = steps["offset_s"]
        if (away_s := max(times[0] - offset_s, offset_s - times[-1], 0)) <= SLACK_S:
            x0, _, x1, _ = steps["box"][np.abs(times - offset_s).argmin()]
            found, who = (away_s, x0 + x1, row.id), (row.person, row.glimpse)
            nearest[who] = min(found, nearest.get(who, found))
    return [key for _, _, key in sorted(nearest.values(), key=lambda found: found[1:])]


def best_crop(store: Store, tracklet: int) -> Pixels:
    crops = schema.crops
    best = select(schema.pictures.c.jpeg).join(crops).where(crops.c.tracklet == tracklet)
    return decode_photo(store.db.scalars(best.order_by(crops.c.quality.desc()).limit(1)).one(), least_side=1)
