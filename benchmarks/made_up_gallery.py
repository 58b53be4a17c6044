"""Store a gallery of made-up tracklets that are not yet linked, for timing.

People walk along a ring of 40 cameras with known clocks. Their embeddings cluster as real ones do: look-alikes share
an outfit, cameras add a bias, and crops add pose and noise.
"""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from reid_pipeline.config.settings import Camera, Site
from reid_pipeline.core.geometry import unit
from reid_pipeline.core.records import STEP, Coverage, Crop, ModelRecord, Recording, Tracklet
from reid_pipeline.gallery.store import open_store

CAMERAS, WIDTH, RANK, OUTFITS = 40, 2048, 192, 60
SECONDS_PER_PERSON = 1.0


def make_gallery(folder: Path, tracklets: int, seed: int = 0) -> dict[tuple[str, float], int]:
    """Gives the true person of each sighting, by camera and offset."""
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.standard_normal((WIDTH, RANK)))[0].T.astype(np.float32)
    outfits, biases = (unit(rng.standard_normal((count, RANK))) for count in (OUTFITS, CAMERAS))
    start = datetime(2026, 1, 5, tzinfo=UTC)
    recordings = [Recording(f"c{n}", folder / f"c{n}.mp4", f"c{n}.mp4", 0, "", start) for n in range(CAMERAS)]
    truth, made, person, time_s = {}, 0, 0, 0.0
    with open_store(folder, create=True) as store:
        store.set_site(Site(cameras=[Camera(id=each.camera, source=each.path) for each in recordings]))
        store.set_fact("title", "made up")
        store.set_fact("models", dict.fromkeys(("detector", "embedder"), asdict(ModelRecord("none", "", "cpu", ""))))
        ids = store.enter_recordings(recordings)
        while made < tracklets:
            person += 1
            look = 0.5 * outfits[rng.integers(OUTFITS)] + unit(rng.standard_normal(RANK))
            time_s, camera = person * SECONDS_PER_PERSON + rng.random(), rng.integers(CAMERAS)
            for _ in range(rng.integers(1, 6)):
                camera = (camera + 1) % CAMERAS
                view = look + 0.3 * biases[camera] + 0.5 * unit(rng.standard_normal(RANK))
                truth[recordings[camera].camera, round(time_s, 3)] = person
                steps = np.zeros(20, STEP)
                steps["offset_s"] = time_s + np.arange(20) / 5
                steps["frame"], steps["score"] = steps["offset_s"] * 25 + 1, 0.9
                steps["box"] = (
                    np.outer(np.arange(20) * 25, [1, 0, 1, 0])
                    + [20, 0, 80, 150]
                    + [0, 1, 0, 1] * rng.integers(9, 200, 1)
                )
                for part, piece in enumerate(np.array_split(steps, rng.integers(1, 3))):
                    views = (view + 0.5 * unit(rng.standard_normal((2, RANK)))).astype(np.float32) @ basis
                    crops = [Crop(piece["offset_s"][0], 0.9, np.zeros((16, 8, 3), np.uint8), each) for each in views]
                    tracklet = Tracklet(made, made - 1 if part else None, 0.1, piece, crops, embedding=views.mean(0))
                    store.add_tracklet(ids[recordings[camera]], tracklet)
                    made += 1
                time_s += 4 + rng.lognormal(3, 0.3)
        for key in ids.values():
            store.finish_recording(key, Coverage(round(25 * (time_s + 300)), time_s + 300, 640, 360), True)
    return truth
