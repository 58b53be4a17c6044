from functools import partial

import numpy as np
import pytest
from PIL import Image

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.image_files import HugeImageError, read_image
from reid_pipeline.reid.datasets.samples import read_crop
from reid_pipeline.search.photos import read_photo
from reid_pipeline.video.container import UnreadableRecording
from reid_pipeline.video.images import _decode

read_frame = partial(_decode, hashed=None)


@pytest.mark.parametrize(
    ("read", "error"), [(read_photo, ReidError), (read_crop, ReidError), (read_frame, UnreadableRecording)]
)
def test_every_reader_withstands_ultralytics_patch(monkeypatch, tmp_path, read, error):
    def patched(*_, **__):
        raise ModuleNotFoundError("No module named 'pi_heif'")

    monkeypatch.setattr(Image, "open", patched)
    (tmp_path / "junk.jpg").write_text("junk")
    with pytest.raises(error, match=r"not a .*picture"):
        read(tmp_path / "junk.jpg")


def test_sixteen_bits_are_scaled_in_every_reader(tmp_path):
    Image.fromarray(np.full((17, 9), 100 << 8, np.uint16)).save(path := tmp_path / "deep.png")
    for pixels in (read_photo(path), read_crop(path), read_frame(path).to_ndarray()):
        assert np.array_equal(pixels, np.full((17, 9, 3), 100))


def test_a_decompression_bomb_is_told_apart(monkeypatch, tmp_path):
    Image.new("RGB", (64, 64)).save(tmp_path / "large.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(HugeImageError):
        read_image(tmp_path / "large.png")
