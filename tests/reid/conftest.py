"""A miniature data set of coloured figures, and a recipe small enough to train on it in a second."""

import numpy as np
import pytest
import torch
from PIL import Image

from reid_pipeline.reid.training.config import TrainingConfig

TINY_RECIPE = {
    "start_from": "random",
    "model": {"depth": 18, "height": 32, "width": 16},
    "batch": {"people": 4, "samples": 2},
    "augmentation": {"shift_px": 1},
    "schedule": {"epochs": 2, "warmup_epochs": 0},
}


@pytest.fixture(scope="session")
def recipe():
    """Makes the tiny recipe, with any changes: `recipe(seed=1, model={"ibn": True})`."""

    def make(**changes):
        merged = {name: TINY_RECIPE.get(name, {}) | new for name, new in changes.items() if isinstance(new, dict)}
        return TrainingConfig.model_validate(TINY_RECIPE | changes | merged)

    return make


@pytest.fixture(scope="session")
def figure():
    """Makes a noisy picture of a person, who always wears the same two colours."""

    def draw(person, shot):
        top, bottom = np.random.default_rng(person).uniform(30, 225, (2, 3))
        clean = np.repeat([top, bottom], 16, axis=0)[:, None]
        noise = np.random.default_rng([person, shot]).normal(0, 12, (32, 16, 3))
        return (clean + noise).clip(0, 255).astype(np.uint8)

    return draw


@pytest.fixture(scope="session")
def market(tmp_path_factory, figure):
    root = tmp_path_factory.mktemp("market")
    parts = {"bounding_box_train": (range(1, 9), 4), "query": (range(9, 15), 1), "bounding_box_test": (range(9, 15), 4)}
    for folder, (people, shots) in parts.items():
        (root / folder).mkdir()
        for person in people:
            for shot in range(shots):
                name = f"{person:04d}_c{shot % 2 + 1}s1_{shot:06d}_00.png"
                Image.fromarray(figure(person, shot)).save(root / folder / name)
    return root


@pytest.fixture
def one_thread():
    """Networks this small gain nothing from more, and threads that wait for a busy core make them crawl."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
