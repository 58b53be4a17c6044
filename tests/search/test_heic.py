"""Photos as phones save them."""

import io
import json
import subprocess
import sys

import numpy as np
import pillow_heif
import pytest
from PIL import Image

import reid_pipeline
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.image_files import HugeImageError, read_image
from reid_pipeline.search import photos
from tests.heic import as_heic

CORNERS = np.array([[(250, 0, 0), (0, 250, 0)], [(0, 0, 250), (250, 250, 250)]], np.uint8).repeat(48, 0).repeat(32, 1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_it_is_as_upright_as_the_same_jpeg(orientation):
    exif, jpeg = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.fromarray(CORNERS).save(jpeg, "JPEG", exif=exif)
    ours, expected = photos.decode_photo(as_heic(CORNERS, exif=exif.tobytes())), photos.decode_photo(jpeg.getvalue())
    assert ours.shape == expected.shape and np.abs(ours.astype(int) - expected).mean() < 8


def test_ten_bits_are_scaled():
    file = io.BytesIO()
    pillow_heif.from_bytes("RGB;16", (64, 64), np.full((64, 64, 3), 100 << 8, np.uint16).tobytes()).save(file)
    assert np.abs(photos.decode_photo(file.getvalue()).astype(int) - 100).max() <= 2


def test_it_finds_its_person_by_command_and_in_python(command, block_run, crop_of, tmp_path):
    (path := tmp_path / "IMG_0001.HEIC").write_bytes(as_heic(read_image(crop_of(1))))
    status, out, _ = command("search", block_run, "--image", path, "--json")
    assert status == 0 and json.loads(out)["matches"][0]["person"] == 2
    assert reid_pipeline.search_run(block_run, images=[path]).matches[0].person.id == 2


def test_the_size_limits_hold(monkeypatch):
    data = as_heic(CORNERS)
    monkeypatch.setattr(photos, "MOST_PIXELS", 1000)
    with pytest.raises(ReidError, match="megapixels"):
        photos.decode_photo(data)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(HugeImageError):
        read_image(io.BytesIO(data))


def test_one_that_is_cut_short_is_refused_in_words():
    data = as_heic(CORNERS)
    for length in range(0, len(data) - 1, 23):
        with pytest.raises(ReidError, match="not a whole"):
            photos.decode_photo(data[:length])


def test_the_host_programs_pillow_stays_as_it_was(tmp_path):
    (tmp_path / "a.heic").write_bytes(as_heic(CORNERS))
    script = """
import pathlib, sys
from PIL import Image
from reid_pipeline.core.image_files import read_image
assert "pillow_heif" not in sys.modules
assert read_image(pathlib.Path(sys.argv[1])).shape == (96, 64, 3)
assert ".heic" not in Image.registered_extensions() and "HEIF" not in Image.OPEN
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.heic"], check=True)
