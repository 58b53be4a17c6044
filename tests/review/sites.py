"""What the review tests look at."""

import io

from PIL import Image
from sqlalchemy import insert

from reid_pipeline.config.settings import Site
from reid_pipeline.gallery import schema
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.sightings import find_sighting
from reid_pipeline.gallery.store import open_store
from tests.gallery.made_up import MadeUp
from tests.staging import walk

CAMERAS = ["<script>alert(1)</script>", "../Cour arrière"]


def photo(*outfits):
    """A whole frame, with the first outfit on the left."""
    file = io.BytesIO()
    crossings = [(outfit, lane, -1 - 2 * lane) for lane, outfit in enumerate(outfits)]
    Image.fromarray(walk(crossings, 0.1)[0]).save(file, "PNG")
    return file.getvalue()


def strangers(folder, possible):
    """Twelve people who are seen once, with `possible` links between them: {(person, person): probability}."""
    site = MadeUp(folder)
    site.crowd(["door"], spacing_s=10)
    site.link()
    set_possible_links(folder, possible)
    return folder


def set_possible_links(folder, possible):
    with open_store(folder, write=True) as store:
        key = {person.id: find_sighting(store, person.sightings[0]).key for person in read_results(store).people}
        store.db.execute(schema.links.delete())
        for (first, second), score in possible.items():
            link = {"first": key[first], "second": key[second], "score": score}
            store.db.execute(insert(schema.links).values(**link, confident=False, reasons={"appearance": 1.5}))


def add_live_cameras(folder, *names):
    """Nothing connects to them."""
    with open_store(folder, write=True) as store:
        store.set_site(Site(cameras=[{"id": name, "source": "rtsp://camera.invalid/"} for name in names]))
    (folder / "live").mkdir()
