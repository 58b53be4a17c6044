"""A gallery's stills: figures that never move, such as posters."""

from functools import partial

from reid_pipeline.core.observations import Observations
from reid_pipeline.core.records import Ints
from reid_pipeline.gallery.crops import read_crops
from reid_pipeline.gallery.rulings import DIFFERENT, SAME, read_rulings
from reid_pipeline.gallery.store import Store
from reid_pipeline.linking.stills import still_rows


def find_stills(store: Store, seen: Observations) -> list[Ints]:
    """The rows of each still. Whoever an analyst has named or ruled on is a person."""
    found = still_rows(seen, partial(read_crops, store))
    rulings = read_rulings(store, (*SAME, *DIFFERENT, "name")) if found else []
    ruled_on = {key for ruling in rulings for side in ruling.sides for key in side}
    return [rows for rows in found if ruled_on.isdisjoint(seen.ids[rows].tolist())]
