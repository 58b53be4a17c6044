"""Read a run's people as labels, each either confirmed by an analyst or proposed by the model."""

from collections.abc import Collection

from reid_pipeline.gallery.crops import crop_counts
from reid_pipeline.gallery.results import Results
from reid_pipeline.gallery.store import Store
from reid_pipeline.learning.dataset_people import LabelledPerson, LabelledTracklet
from reid_pipeline.reports.confirmation import confirmations

LEAST_QUALITY = 0.25
"""A poorer crop is mostly hidden, cut off or tiny, and may show more of someone else."""
LEAST_CROPS = 2


def read_labelled(
    store: Store, results: Results, cameras: Collection[str], confirmed_only: bool
) -> list[LabelledPerson]:
    """Those who have enough clear crops in these cameras."""
    crops_of = crop_counts(store, LEAST_QUALITY)
    confirmation, people = confirmations(results), []
    for person in results.people:
        # Only the model says that a second confirmed group is the same person as the largest.
        groups = [{key for sighting in group for key in sighting.tracklets} for group in confirmation[person.id].groups]
        confirmed = max(groups, key=len, default=set())
        tracklets = [
            LabelledTracklet(key, sighting.camera, sighting.infrared, key in confirmed, crops_of[key])
            for sighting in person.sightings
            for key in sighting.tracklets
            if sighting.camera in cameras and key in crops_of and (key in confirmed or not confirmed_only)
        ]
        if sum(each.crops for each in tracklets) >= LEAST_CROPS:
            people.append(LabelledPerson(person.id, tracklets))
    return people
